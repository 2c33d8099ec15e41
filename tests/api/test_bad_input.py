"""A bad option, position, action or call gets an error that names it, and changes nothing."""

import copy
import json
import warnings

import numpy as np
import pytest
from gymnasium.error import ResetNeeded

from tests.games.test_observations import edited
from tests.naive.common import TILES
from tests.support.singles import (
    advanced,
    an_illegal_action,
    every_kind,
    future,
    legal_actions,
    make,
    multiplayer_games,
    started,
    step,
    walk,
)


def cast(**changes):
    others = [{"name": name, "invest": 1, "skill": "none"} for name in "abc"]
    return {"characters": [{"name": "d", "invest": 1, "skill": "vp"} | changes, *others]}


BAD_OPTIONS = {
    "town66": [
        *(({"num_players": bad}, "num_players") for bad in (1, 5, 2.0, "2", None, True)),
        *(({"max_exchanges": bad}, "max_exchanges") for bad in (-1, 101, 10**5000)),
        ({"draw_after_last_tile": 1}, "draw_after_last_tile must be true or false"),
        ({"reward": "score"}, "reward must be one of rank, win"),
        ({"num_player": 3}, "did you mean 'num_players'"),
        ({"on_illegal": "ignore"}, "on_illegal"),
        ({"render_mode": "oil"}, "render_mode"),
        ({"spectator": "yes"}, "spectator"),
    ],
    "town66_solo": [
        *(({"flips": bad}, "flips") for bad in (-1, 7, 1.5, float("nan"))),
        ({"reward": "win"}, "no option 'reward'"),
    ],
    "town_builders": [
        *(({"num_players": bad}, "num_players") for bad in (2, 6)),
        ({"start_cubes": 11}, "start_cubes"),
        *(({"row_slots": bad}, "row_slots") for bad in ([], [1] * 9, [5] * 5, [0] * 5, "22222", 2)),
        *(({"row_vp": bad}, "row_vp") for bad in ([1, 2], [51] * 5, [-1] * 5)),
        ({"row_slots": [2, 2]}, "row_vp"),
        ({"colours": 5}, "colours"),
        ({"colour_bonus": "none"}, "colour_bonus"),
        (cast() | {"num_players": 4}, "characters, for 4 players"),
        ({"characters": ["patron"] * 4}, "characters"),
        *((cast(name=bad), "name") for bad in ("", "two words", "é", "x" * 21, "x\n", 3, "a")),
        *((cast(invest=bad), "invest") for bad in (0, 7)),
        (cast(skill="fly"), "skill"),
        (cast(cost=1), "unknown key 'cost'"),
    ],
}


def board(*rows):
    return [*rows, *[". . . . . ."] * (6 - len(rows))]


def solo(*rows):
    rest = [tile for tile in TILES if tile not in " ".join(rows)]
    stacks = [rest[:12], rest[12:24], rest[24:]]
    return {"game": "town66_solo", "board": board(*rows), "stacks": stacks}


TOWN66 = {
    "game": "town66",
    "board": board("C4 . . . . ."),
    "hands": [["A1", "A3", "A5", "E2"], ["B2", "D4", "D6", "F1"]],
    "out": [],
    "to_move": 0,
    "phase": "place",
    "exchanges": 0,
}
SOLO = solo("C4 . . . . .")
BUILDERS = {
    "game": "town_builders",
    "towns": [{"colour": colour, "cubes": [], "extension": []} for colour in ["red", "blue"] * 3],
    "players": [
        {"character": name, "hand": 2, "stock": 18, "vp": 0}
        for name in ("planner", "patron", "broker")
    ],
    "to_move": 0,
    "phase": "invest",
    "invested": [],
}
GOOD_POSITIONS = {"town66": TOWN66, "town66_solo": SOLO, "town_builders": BUILDERS}
BAD_POSITIONS = {
    "town66": [
        (None, "must be a dict"),
        (json.dumps(TOWN66), "must be a dict"),
        (SOLO, "for the game 'town66_solo'"),
        ({key: TOWN66[key] for key in list(TOWN66)[1:]}, "lacks the key 'game'"),
        (TOWN66 | {"bag": []}, "unknown key 'bag'"),
        (TOWN66 | {"board": board()}, "first tile"),
        (TOWN66 | {"board": board()[:5]}, "board must have 6"),
        (TOWN66 | {"board": board("C4  . . . . .")}, "single spaces"),
        (TOWN66 | {"board": board("G7 . . . . .")}, "'G7', which is not a tile"),
        (TOWN66 | {"board": board("A1 . . . . .")}, "A1 appears twice"),
        (TOWN66 | {"board": board("C4 B1 C2 . . .")}, "C2 on 0,2 conflicts"),
        (TOWN66 | {"board": board("C4 . . . . .", "B4 . . . . .")}, "B4 on 1,0 conflicts"),
        (TOWN66 | {"board": board("C4 . . . . .", ". B1 . . . .")}, "B1 on 1,1 is not joined"),
        (TOWN66 | {"board": board("C4* . . . . .")}, "face down"),
        (edited(TOWN66, "hands", 1, to=["B1", "B2", "B3", "B4", "B5"]), "hand 1 must have 0 to 4"),
        (TOWN66 | {"hands": [[], [], []]}, "num_players=2"),
        (TOWN66 | {"out": [1, 1]}, "in out twice"),
        (TOWN66 | {"out": [0]}, "seat 0 is out"),
        (TOWN66 | {"to_move": 2}, "to_move"),
        (TOWN66 | {"phase": "draw"}, "phase"),
        (TOWN66 | {"exchanges": 11}, "exchanges"),
        (TOWN66 | {"phase": "over", "to_move": None, "out": [0, 1]}, "no legal move left"),
    ],
    "town66_solo": [
        (solo("C4* A1* B2* . . ."), "too many tiles lie face down"),
        (solo("C4 C1* . . . ."), "conflicts"),
        (solo(". C4 . . . ."), "not joined"),
        (edited(SOLO, "stacks", 2, to=SOLO["stacks"][2][1:]), "missing"),
        (edited(solo(), "stacks", to=[TILES[:13], TILES[13:24], TILES[24:]]), "0 to 12 entries"),
        (SOLO | {"stacks": SOLO["stacks"][:2]}, "stacks must have 3"),
    ],
    "town_builders": [
        (edited(BUILDERS, "players", 0, "hand", to=3), "must add up to 20"),
        (edited(BUILDERS, "towns", 0, "extension", to=[1]), "seat 1 must add up to 20"),
        (edited(BUILDERS, "towns", 0, "cubes", to=[0] * 11), "cubes of town 0 must have 0 to 10"),
        (edited(BUILDERS, "towns", 0, "cubes", to=[3]), "an owner"),
        (edited(BUILDERS, "towns", 0, "colour", to="yellow"), "colour of town 0"),
        (edited(BUILDERS, "players", 1, "character", to="planner"), "planner is held twice"),
        (edited(BUILDERS, "players", 1, "character", to="mayor"), "character of seat 1"),
        (edited(BUILDERS, "players", 2, "vp", to=21), "vp of seat 2"),
        (BUILDERS | {"towns": BUILDERS["towns"][1:]}, "towns, with num_players=3"),
        (BUILDERS | {"invested": [6]}, "a town in invested"),
        (BUILDERS | {"invested": [0], "phase": "take"}, "invested must be empty"),
        (BUILDERS | {"invested": [0, 1, 2]}, "no legal move left"),
        (BUILDERS | {"phase": "skill"}, "no legal move left"),
    ],
}


def each_of(table):
    return [
        pytest.param(game, bad, message, id=f"{game}: {message}")
        for game, rows in table.items()
        for bad, message in rows
    ]


@pytest.mark.parametrize(("game", "options", "message"), each_of(BAD_OPTIONS))
@pytest.mark.filterwarnings("ignore:.*not in the possible render_modes")
def test_a_bad_option_is_named(game, options, message):
    for kind in game, f"gymnasium {game}":
        with pytest.raises(ValueError, match=message):
            make(kind, **options)


def test_numpy_options_become_plain_values_that_the_caller_cannot_change():
    slots = [1, 2]
    options = {"num_players": np.int64(4), "row_vp": np.arange(2), "reward": np.str_("win")}
    env = make("town_builders", row_slots=slots, **options)
    slots.append(3)
    assert repr(env.options) == repr(json.loads(json.dumps(env.options)))
    assert env.options["row_slots"] == [1, 2]


@pytest.mark.parametrize(("game", "position", "message"), each_of(BAD_POSITIONS))
def test_a_bad_position_is_named_and_changes_nothing(game, position, message):
    for kind in game, f"gymnasium {game}":
        env = started(kind, position=GOOD_POSITIONS[game])
        untouched = copy.deepcopy(env)
        with pytest.raises(ValueError, match=message):
            env.reset(seed=5, options={"position": position})
        assert future(env) == future(untouched)


def test_a_solo_position_with_no_placement_left_is_refused():
    *_, env = walk(started("town66_solo"))
    with pytest.raises(ValueError, match="no legal move left"):
        env.reset(options={"position": env.position()})


@every_kind
@pytest.mark.parametrize("on_illegal", ["raise", "end"])
def test_what_is_not_an_action_always_raises_and_changes_nothing(kind, on_illegal):
    env = advanced(started(kind, on_illegal=on_illegal), 2)
    untouched, legal = copy.deepcopy(env), legal_actions(env)[0]
    for call in env.step, env.action_name:
        for action in -1, len(env.action_masks()), 2**70, np.uint64(2**64 - 1):
            with pytest.raises(ValueError, match="outside the action space"):
                call(action)
        for action in None, float(legal), str(legal), [legal], np.array([legal] * 2), True:
            with pytest.raises(ValueError, match="must be an integer"):
                call(action)
    for seed in -1, 1.5, "7":
        with pytest.raises(ValueError, match="seed must be"):
            env.reset(seed=seed)
    with pytest.raises(ValueError, match="options must be a dict"):
        env.reset(seed=1, options=["position"])
    assert future(env) == future(untouched)


@every_kind
def test_an_illegal_action_names_itself_the_seat_and_the_legal_moves(kind):
    env = advanced(started(kind, on_illegal="raise"), 2)
    untouched, action = copy.deepcopy(env), an_illegal_action(env)
    seat = env.position().get("to_move", 0)
    for call, move in (env.step, action), (env.action_name, action), (env.action_id, "pass"):
        with pytest.raises(ValueError, match=f"{move!r} is illegal for seat {seat}") as error:
            call(move)
        assert all(name in str(error.value) for name in env.legal_moves().values())
    assert future(env) == future(untouched)


@multiplayer_games
def test_pettingzoo_raises_by_default_and_can_end_the_game_instead(game):
    env = started(game)
    with pytest.raises(ValueError, match="illegal"):
        env.step(an_illegal_action(env))

    env = started(game, num_players=3, on_illegal="end")
    assert list(env.infos.values()) == [{"illegal": False}] * 3
    while env.agent_selection != "player_1":
        env.step(legal_actions(env)[0])
    with pytest.warns(UserWarning, match="illegal action"):
        assert step(env, an_illegal_action(env)) == [0, -1, 0]
    assert all(env.terminations.values())
    assert [info["illegal"] for info in env.infos.values()] == [False, True, False]
    assert env.ranks()[1] == 2


@pytest.mark.parametrize(
    ("game", "penalty"), [("town66", -1), ("town_builders", -1), ("town66_solo", 0)]
)
def test_gymnasium_ends_the_game_by_default_and_warns_once(game, penalty):
    env = make(f"gymnasium {game}")
    with warnings.catch_warnings(record=True, action="always") as caught:
        for seed in range(3):
            assert env.reset(seed=seed)[1]["illegal"] is False
            _, reward, terminated, truncated, info = advanced(env, 2).step(an_illegal_action(env))
            assert (reward, terminated, truncated, info["illegal"]) == (penalty, True, False, True)
            assert not info["action_mask"].any()
    assert len(caught) == 1


@every_kind
def test_every_call_before_reset_asks_for_it(kind):
    env = make(kind, render_mode="ansi")
    names = "position scores ranks state resampled render legal_moves observation action_masks"
    calls = [getattr(env, name) for name in names.split()]
    calls += [lambda: env.step(0), lambda: env.action_name(0), lambda: env.action_id("keep")]
    if kind.startswith("aec"):
        calls += [env.last, lambda: env.observe("player_0"), lambda: next(iter(env.agent_iter()))]
    for call in calls:
        with pytest.raises(ValueError, match=r"call reset\(\) first") as error:
            call()
        assert isinstance(error.value, ResetNeeded)


@every_kind
def test_a_step_after_the_end_is_refused(kind):
    *_, env = walk(started(kind))
    final = env.position()
    with pytest.raises(ValueError, match="the game is over"):
        env.step(0)
    if kind.startswith("aec"):
        for _ in env.agent_iter():
            env.step(None)
        for call in env.last, lambda: env.step(None):
            with pytest.raises(ValueError, match="the game is over"):
                call()
    assert env.position() == final


def test_a_loop_that_forgets_to_step_is_stopped():
    with pytest.raises(ValueError, match=r"call step\(\)"):
        list(started("town66").agent_iter())


def test_an_unknown_agent_is_named():
    env = started("town66")
    for call in env.observe, env.observation_space, env.action_space:
        with pytest.raises((ValueError, KeyError), match="player_2"):
            call("player_2")
