"""`symmetric`: renaming and playing commute.

The symmetry that was drawn is read off a probe, and applied here to positions as text.
"""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import town_envs
from tests.api.test_batch import fresh, run
from tests.support.singles import every_game
from tests.support.strategies import game_options, seeds
from town_envs.api.symmetry import symmetric
from town_envs.games.tiles.notation import TILE_NAMES
from town_envs.games.town_builders.options import COLOUR_NAMES


def drawn_symmetries(game, layout, seed, rows=1, **options):
    """A probe's fields under each row's symmetry. Its values tell where they came from."""
    probe = np.tile(np.arange(1.0, layout.size + 1), (rows, 1))
    if game == "town_builders":
        layout["colour"].of(probe)[:, options.get("num_players", 3) + 3 :] = 0
    renamed, _ = symmetric(game, probe, seed, **options)
    return {name: field.of(renamed).astype(int) - field.start - 1 for name, field in layout.items()}


def renamed_tile_position(position, came_from):
    new_tile = np.argsort(came_from["unseen"][0].ravel())

    def tile(name):
        return name if name == "." else TILE_NAMES[new_tile[TILE_NAMES.index(name[:2])]] + name[2:]

    board = np.array([[tile(name) for name in row.split()] for row in position["board"]])
    is_transposed = came_from["colours"][0, 0, 0, 1] % 6 == 0
    renamed = position | {"board": [" ".join(row) for row in (board.T if is_transposed else board)]}
    if "hands" in position:
        return renamed | {"hands": [list(map(tile, hand)) for hand in position["hands"]]}
    stacks = [position["stacks"][old] for old in came_from["heights"][0]]
    return renamed | {"stacks": [list(map(tile, stack)) for stack in stacks]}


def renamed_ring_position(position, came_from):
    old_towns, old_colours = np.divmod(came_from["colour"][0, : len(position["towns"])], 4)
    towns = [position["towns"][old] for old in old_towns[:, 0]]
    names = {COLOUR_NAMES[old]: COLOUR_NAMES[new] for new, old in enumerate(old_colours[0])}
    return position | {
        "towns": [town | {"colour": names[town["colour"]]} for town in towns],
        "invested": [old_towns[:, 0].tolist().index(town) for town in position["invested"]],
    }


def tiles_named(games, action):
    return [word for word in games.action_name(0, action).split() if word in TILE_NAMES]


def without_chance(position):
    """TOWN66 draws other tiles from a renamed bag, so only the number in each hand must agree."""
    return position | {"hands": [len(hand) for hand in position.get("hands", [])]}


@every_game
@settings(max_examples=10, deadline=None, derandomize=True)
@given(data=st.data(), seed=seeds)
def test_renaming_and_playing_commute(game, data, seed):
    options = data.draw(game_options(game))
    games, clones = (town_envs.batch(game, 1, seed=seed, auto_reset=False, **options) for _ in "ab")
    came_from = drawn_symmetries(game, games.observation_layout, seed, **options)
    rename = renamed_ring_position if game == "town_builders" else renamed_tile_position
    step = games.reset()
    while not step.terminated[0]:
        clone_step = clones.reset(positions=[rename(games.position(0), came_from)])
        observation, (action_map,) = symmetric(game, step.observation, seed, **options)
        assert np.array_equal(observation, clone_step.observation)
        assert sorted(action_map) == list(range(len(action_map)))
        assert np.array_equal(clone_step.action_mask[0, action_map], step.action_mask[0])

        actions = games.sample_actions()
        if game == "town66":
            tiles = tiles_named(games, actions[0])
            (renamed_tiles,) = rename({"board": [], "hands": [tiles]}, came_from)["hands"]
            assert set(tiles_named(clones, action_map[actions[0]])) == set(renamed_tiles)
        step, clone_step = games.step(actions), clones.step(action_map[actions])
        expected = rename(games.position(0), came_from)
        assert without_chance(clones.position(0)) == without_chance(expected)
        assert np.array_equal(step.rewards, clone_step.rewards)


@pytest.mark.parametrize(
    ("game", "part", "count"),
    [
        ("town66", lambda row: row["colours"][0, 0, 1], 6 * 2),
        ("town66", lambda row: row["unseen"][0, 0], 6 * 6),
        ("town66_solo", lambda row: (*row["heights"], row["face_down"][0, 1]), 6 * 2),
        ("town_builders", lambda row: tuple(row["colour"][0]), 6 * 6),
    ],
)
def test_every_symmetry_is_drawn_about_equally_often(game, part, count):
    rows = 60 * count
    came_from = drawn_symmetries(game, town_envs.batch(game).observation_layout, 0, rows)
    drawn = Counter(part({name: came_from[name][i] for name in came_from}) for i in range(rows))
    assert len(drawn) == count
    assert min(drawn.values()) > 30 and max(drawn.values()) < 90


@every_game
def test_shape_and_dtype_are_kept_and_the_seed_decides(game):
    games = fresh(game, 6)
    run(games, 5)
    exact = games.observe(0)
    small = np.round(255 * exact).astype(np.uint8)
    renamed, action_map = symmetric(game, exact, 3)
    assert np.array_equal(exact, games.observe(0))
    assert not np.array_equal(renamed, symmetric(game, exact, 4)[0])

    stacked, stacked_map = symmetric(game, np.asfortranarray(small.reshape(2, 3, -1)), 3)
    assert stacked.dtype == np.uint8
    assert np.array_equal(stacked.reshape(6, -1), np.round(255 * renamed))
    assert np.array_equal(stacked_map.reshape(6, -1), action_map)
    assert np.array_equal(symmetric(game, exact[0], 3)[1], action_map[0])
    assert symmetric(game, exact[:0], 3)[1].shape == (0, action_map.shape[1])


def test_a_ring_is_turned_by_its_own_size_whatever_the_options_say():
    observations = fresh("town_builders", 20, num_players=5).observe(0)
    told = symmetric("town_builders", observations, 0, num_players=5)
    assert all(map(np.array_equal, symmetric("town_builders", observations, 0), told))


@pytest.mark.parametrize("wrong", [np.zeros((2, 544)), np.zeros((2, 555), bool), None, 1.0, "555"])
def test_what_is_no_observation_is_refused(wrong):
    with pytest.raises(ValueError, match="rows of 555 numbers"):
        symmetric("town66", wrong, 0)
