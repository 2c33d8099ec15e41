import copy
import errno
import itertools
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import gymnasium
import numpy as np
import pytest
from pettingzoo.test import render_test
from PIL import Image

from tests.support.commands import town
from tests.support.driving import GAMES, make_driver
from tests.support.sample_games import random_game, random_record
from town_envs import town66_v0, town_builders_v0
from town_envs.api.single.base import ONLY_ROW
from town_envs.core.game import Game
from town_envs.games import find_game
from town_envs.games.tiles.ui import artwork
from town_envs.pictures import raster, scenes
from town_envs.pictures.canvas import Canvas
from town_envs.records import Record

CROWDED = {
    "num_players": 5,
    "colours": 4,
    "row_slots": [4] * 8,
    "row_vp": [50] * 8,
    "characters": [{"name": f"{'W' * 18}{n}", "invest": 1, "skill": "extend"} for n in range(12)],
}


@pytest.fixture
def no_screen(monkeypatch):
    monkeypatch.setitem(sys.modules, "tkinter", None)


@pytest.mark.parametrize(("game", "options"), [("town66", {"num_players": 3}), ("town66_solo", {})])
def test_reshuffling_what_is_hidden_leaves_a_seats_picture_alone(game, options):
    spectator_noticed = False
    for turn, (states, _) in enumerate(random_game(game, 1, **options)):
        layouts = (False,) if turn % 5 else (False, True)
        for seat in range(states.ruleset.num_players):
            clone = states.copies(ONLY_ROW)
            clone.resample(ONLY_ROW, np.array([seat], np.uint64), np.array([seat]))
            seen, seen_again, whole, whole_again = (
                [
                    scenes.picture(states.ruleset, world.position(0), viewer, narrow=narrow).svg()
                    for narrow in layouts
                ]
                for viewer in (seat, None)
                for world in (states, clone)
            )
            assert seen == seen_again
            spectator_noticed |= whole != whole_again
    assert spectator_noticed


@pytest.mark.parametrize("mode", ["ansi", "svg", "rgb_array"])
@pytest.mark.parametrize("spectator", [False, True])
def test_render_hides_other_hands_from_all_but_a_spectator(mode, spectator):
    env = town66_v0.env(render_mode=mode, spectator=spectator)
    env.reset(seed=0)
    assert np.array_equal(env.render(), env.resampled(1).render()) != spectator


@pytest.mark.parametrize("game", GAMES)
def test_frames_are_not_blank_and_keep_their_size(game):
    table = make_driver(game, render_mode="rgb_array").reset(seed=0)
    first = table.env.render()
    while not table.is_over():
        table.play(table.legal_moves()[-1])
    last = table.env.render()
    assert first.shape == last.shape
    assert first.dtype == np.uint8
    assert first.std() > 15
    assert (first != last).mean() > 0.02


def test_pixels_have_lettering_without_the_systems_fonts():
    canvas = Canvas(200, 40)
    canvas.text("Town 66", 5, 20, 30, "#000000")
    assert (np.array(raster.image(canvas)) < 40).mean() > 0.02


@pytest.mark.parametrize(
    ("game", "options"),
    [
        *[("town66", {"num_players": count}) for count in (2, 3, 4)],
        *[("town66_solo", {"flips": count}) for count in (0, 6)],
        *[("town_builders", {"num_players": count}) for count in (3, 4, 5)],
        ("town_builders", CROWDED),
        ("town_builders", {"row_slots": [1], "row_vp": [0], "start_cubes": 0}),
    ],
)
def test_every_move_has_its_own_clicks_on_spots_in_the_picture(game, options):
    for turn, (states, _) in enumerate(random_game(game, **options)):
        ruleset, position, seat = states.ruleset, states.position(0), int(states.to_move[0])
        canvas, wording = scenes.picture(ruleset, position, seat), scenes.wording_of(ruleset.game)
        view, moves = scenes.view_of(ruleset, position, seat), states.legal_moves(0).values()
        choices = [wording.choice(view, ruleset.options, move) for move in moves]
        ways = [way for choice in choices for way in choice.ways]
        assert len({choice.label for choice in choices}) == len(moves)
        assert len(set(ways)) == len(ways) >= len(moves)
        assert not {way[:length] for way in ways for length in range(len(way))} & set(ways)
        assert all(click in canvas.spots or click[0].isupper() for way in ways for click in way)
        narrow = canvas if turn % 10 else scenes.picture(ruleset, position, seat, narrow=True)
        assert narrow.spots.keys() == canvas.spots.keys()
        for picture in canvas, narrow:
            for box, *_ in picture.spots.values():
                assert 0 <= box.x < box.right <= picture.width
                assert 0 <= box.y < box.bottom <= picture.height


def test_names_stay_text_in_a_picture():
    record, names = random_record("town66"), ['"><script>&', "\x00\ud800" + "long" * 250]
    svg = scenes.picture(record.ruleset, record.positions[0], 0, names).svg()
    elements = list(ElementTree.fromstring(svg.encode()).iter())
    assert not any("script" in element.tag for element in elements)
    typeset = [element.text for element in elements if element.tag.endswith("}text")]
    assert any(names[0] in text for text in typeset)
    assert any(re.match(r"\?\?long[a-z]{5,20}…", text) for text in typeset)


# What is left of linear RGB for normal sight, and without each kind of cone in turn.
SIGHTS = [
    np.eye(3),
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.147], [0.005, 0.691, 0.304]],
]


@pytest.mark.parametrize("sight", SIGHTS, ids=["normal", "protan", "deutan", "tritan"])
def test_the_six_colours_stay_apart_for_colour_blind_players(sight):
    rgb = np.array([list(bytes.fromhex(code[1:])) for _, code in artwork.COLOURS.values()]) / 255
    seen = np.clip(rgb**2.2 @ np.transpose(sight), 0, 1)
    to_xyz = [[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]]
    x, y, z = np.cbrt(to_xyz @ seen.T)
    lab = np.stack([116 * y, 500 * (x - y), 200 * (y - z)], axis=1)
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(lab, 2)) > 18


@pytest.mark.filterwarnings("ignore:render_mode='human'")
@pytest.mark.parametrize("module", [town66_v0, town_builders_v0])
def test_pettingzoos_render_test(module, no_screen):
    render_test(module.env, {"svg": lambda picture: picture.startswith("<svg")})


def test_gymnasiums_record_video(tmp_path):
    env = gymnasium.make("town_envs:Town66Solo-v0", render_mode="rgb_array")
    env = gymnasium.wrappers.RecordVideo(env, str(tmp_path / "videos"), video_length=3)
    _, info = env.reset(seed=0)
    for _ in range(3):
        *_, info = env.step(info["action_mask"].argmax())
    env.close()
    (video,) = (tmp_path / "videos").glob("*.mp4")
    assert video.stat().st_size > 5000


def test_human_mode_prints_the_game_where_there_is_no_screen(no_screen, capsys):
    env = town66_v0.env(render_mode="human")
    with pytest.warns(UserWarning, match="cannot open a window"):
        env.reset(seed=0)
    assert "seat 0:" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("DISPLAY"), reason="there is no X display")
@pytest.mark.filterwarnings("error:render_mode='human'")
def test_human_mode_shows_the_picture_in_a_window():
    env, pixels = (town66_v0.env(render_mode=mode) for mode in ("human", "rgb_array"))
    for each in env, pixels:
        each.reset(seed=0)
        each.step(min(each.legal_moves()))
    assert env._renderer._window._image.get(60, 90) == tuple(pixels.render()[90, 60])
    assert copy.deepcopy(env).position() == env.position()
    env.close()


def test_a_notebook_shows_the_picture():
    env, drawn = town66_v0.env(), town66_v0.env(render_mode="svg")
    assert env._repr_svg_() is None
    for each in env, drawn:
        each.reset(seed=0)
    assert env._repr_svg_() == drawn.render()


def test_only_render_needs_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "resvg_py", None)
    table = make_driver("town66_solo", render_mode="rgb_array").reset(seed=0)
    table.play(table.legal_moves()[0])
    with pytest.raises(ImportError, match=r"\[render\]"):
        table.env.render()


def test_a_game_without_a_drawing_says_so(monkeypatch):
    has_module = Game.has_module
    monkeypatch.setattr(
        Game, "has_module", lambda g, name: name != "drawing" and has_module(g, name)
    )
    env = town66_v0.env(render_mode="svg")
    env.reset(seed=0)
    assert env._repr_svg_() is None
    with pytest.raises(ValueError, match=r"town66 has no drawing\.py"):
        env.render()


def test_importing_the_package_imports_no_drawing_code():
    code = "import sys, town_envs; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "town_envs.api.single.rendering" in modules
    assert not re.findall(r"town_envs\.pictures|\bPIL\b|resvg|tkinter|starlette", modules)


def test_replay_writes_an_animation(tmp_path):
    actions = [action for _, action in random_game("town66_solo", flips=0)][:4]
    record = Record.from_deal(find_game("town66_solo").ruleset(flips=0), 0, actions)
    record.save(path := tmp_path / "game.json")

    def replay(*arguments):
        return town("replay", path, *arguments)

    assert replay("--gif", tmp_path / "game.gif").status == 0
    with Image.open(tmp_path / "game.gif") as animation:
        assert animation.n_frames == len(record.positions)
        true = raster.image(scenes.picture(record.ruleset, record.positions[0], None))
        error = np.abs(np.array(animation.convert("RGB"), int) - true).max(axis=2)
        assert (error <= 4).mean() > 0.9
    assert replay("--gif", tmp_path / "other.gif", "--seat", 1).status == 2
    status, _, error = replay("--gif", path)
    assert status == 2
    assert "would overwrite the record" in error


def test_an_animation_appears_whole_or_not_at_all(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "game.gif").write_bytes(b"the old one")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space left"):
        raster.save_gif([Canvas(20, 20)] * 2, path)
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"the old one")]
