"""Where TOWN66's players believe the unseen tiles to be."""

import numpy as np
import pytest

from tests.support.batches import fresh
from town_envs.agents import make_agent
from town_envs.games import find_game
from town_envs.games.town66.ai import beliefs, features_v0
from town_envs.jit import kernel
from town_envs.jit.vectors import WIDTH

GAME = find_game("town66")


@kernel
def _believe(game):
    def believe(views, held, worlds):
        for i in range(len(views)):
            features_v0.turn_to_mover(views[i])
            beliefs.locate(views[i], held[i])
            worlds[i] = views[i]
            beliefs.resample(worlds[i], 0)

    return believe


def tiles(sets):
    return sets[..., None] >> np.arange(36) & 1


def by_colour(chances):
    return chances.reshape(*chances.shape[:-1], 6, 6).sum(axis=-1)


def believed(states):
    """The movers' views, `[game, rival, tile]` chances, and a world dealt for each."""
    views, worlds = states.copy(), states.copy()
    held = np.zeros((len(views), 36 * WIDTH), np.float32)
    _believe(GAME)(views, held, worlds)
    return views, held.reshape(-1, 36, WIDTH).transpose(0, 2, 1)[:, 1:3], worlds


@pytest.fixture(scope="module")
def late():
    games, greedy = fresh("town66", 1500, num_players=3, auto_reset=False), make_agent("greedy", 0)
    for _ in range(42):
        step = games.step(greedy.act_batch(games))
    return games, ~step.terminated


def test_beliefs_agree_with_the_backs_that_show(late):
    views, held, worlds = believed(late[0].states.records[late[1]])
    backs = by_colour(tiles(views["hands"][:, 1:3]))
    np.testing.assert_allclose(by_colour(held), backs, atol=0.15)
    assert np.array_equal(by_colour(tiles(worlds["hands"][:, 1:3])), backs)
    assert np.array_equal(worlds["hands"][:, 0], views["hands"][:, 0])
    assert (tiles(worlds["hands"]).sum(axis=1) + tiles(worlds["placed"])).max() == 1


def test_beliefs_do_not_depend_on_what_is_hidden(late):
    states = late[0].states.records[late[1]]
    _, held, worlds = believed(states)
    assert (worlds["hands"] != believed(states)[0]["hands"]).any()
    worlds["rng_key"] = states["rng_key"]
    _, again, worlds_again = believed(worlds)
    assert np.array_equal(held, again)
    assert np.array_equal(worlds_again["hands"], worlds["hands"])


def test_beliefs_find_opponents_tiles_more_often_than_chance_does(late):
    views, held, worlds = believed(late[0].states.records[late[1]])
    truth = tiles(views["hands"][:, 1:3])
    unseen = 1 - tiles(views["placed"] | views["hands"][:, 0])
    by_chance = (by_colour(truth) ** 2 / np.maximum(by_colour(unseen), 1)[:, None]).sum()
    assert (truth * held).sum() > 1.02 * by_chance
    assert (truth * tiles(worlds["hands"][:, 1:3])).sum() > 1.02 * by_chance
