"""What the move-scoring policy is shown."""

import re

import numpy as np
import pytest

import town_envs
from tests.support.costs import by_game, slow_if
from tests.support.driving import GAMES, make_driver
from town_envs.agents import make_agent
from town_envs.network.features import describe_views, restored

SETTINGS = [
    ("town66", {"num_players": 2}),
    ("town66", {"num_players": 4, "max_exchanges": 1}),
    ("town66_solo", {"flips": 4}),
    ("town_builders", {"num_players": 5}),
    ("town_builders", {"row_slots": [3, 1, 2], "row_vp": [2, 3, 7], "colours": 4}),
]


@pytest.mark.parametrize("version", [0, slow_if(True, 1)])
@pytest.mark.parametrize(("game", "options"), by_game(SETTINGS))
def test_the_moves_found_from_an_observation_are_the_legal_ones(game, options, version):
    games = town_envs.batch(game, 32, seed=0, **options)
    step = games.reset()
    for _ in range(120):
        moves = town_envs.move_features(game, step.observation, version=version, **options)
        listed = moves.actions >= 0
        assert np.array_equal(
            [listed.nonzero()[0], moves.actions[listed]], step.action_mask.nonzero()
        )
        assert moves.features.shape[2] == moves.layout.size
        assert np.abs(moves.features).max() < 20 and not moves.features[~listed].any()
        step = games.step(games.sample_actions())


@pytest.mark.slow
@pytest.mark.parametrize(("game", "options"), SETTINGS)
def test_every_position_keeps_a_move_worth_scoring(game, options):
    games = town_envs.batch(game, 32, seed=1, **options)
    step = games.reset()
    for _ in range(120):
        moves = describe_views(games.ruleset.game, 1, *restored(games.ruleset, step.observation))
        assert set(moves.owners) == set(range(32))
        assert step.action_mask[moves.owners, moves.actions].all()
        step = games.step(games.sample_actions())


@pytest.mark.parametrize("version", [0, slow_if(True, 1)])
@pytest.mark.parametrize(("game", "options"), by_game(SETTINGS))
def test_nonsense_observations_stay_within_bounds(game, options, version):
    ruleset, random = town_envs.batch(game, **options).ruleset, np.random.default_rng(0)
    noise = random.random((300, ruleset.layout.size), np.float32)
    sparse = [noise * (random.random(noise.shape) < share) for share in (0.01, 0.05, 0.2)]
    for observations in (*sparse, noise, noise * 0, noise * 1e9 - 1e8, noise * np.nan):
        moves = town_envs.move_features(game, observations, version=version, **options)
        assert (moves.actions < ruleset.action_count).all()


@pytest.mark.parametrize("game", ["town66", "town66_solo"])
def test_bytes_give_the_same_features(game):
    observations = town_envs.batch(game, 8, seed=0).reset().observation
    as_bytes = np.rint(255 * observations).astype(np.uint8)
    described = [town_envs.move_features(game, each).features for each in (observations, as_bytes)]
    assert np.array_equal(*described)


def renamed(position):
    """The same game with other colours and shapes and a transposed town, or a turned ring."""
    if "towns" in position:
        colours = {"red": "blue", "blue": "green", "green": "red"}
        towns = [town | {"colour": colours[town["colour"]]} for town in position["towns"]]
        invested = [(town + 1) % len(towns) for town in position["invested"]]
        return position | {"towns": towns[-1:] + towns[:-1], "invested": invested}
    letters = str.maketrans("ABCDEF123456", "CAFBDE316254")
    piles = "hands" if "hands" in position else "stacks"
    columns = zip(*(row.translate(letters).split() for row in position["board"]), strict=True)
    return position | {
        "board": [" ".join(column) for column in columns],
        piles: [[tile.translate(letters) for tile in pile] for pile in position[piles]],
    }


def signature(row):
    """Orders moves by all their features, and keeps each one's together."""
    return np.dot(row, np.sqrt(np.arange(2, len(row) + 2)))


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.slow
def test_features_name_no_colour_shape_cell_or_town(game):
    table, clone, agent = (
        make_driver(game).reset(seed=4),
        make_driver(game),
        make_agent("greedy", 0),
    )
    while not table.is_over():
        clone.reset(position=renamed(table.position()))
        described = []
        for env in (table.env.unwrapped, clone.env.unwrapped):
            moves = town_envs.move_features(game, env.observation()[None], version=1)
            # Belief propagation stops early, so the order of the tiles moves its figures a little.
            exact = min(
                (moves.layout[f].start for f in {"plans", "length"} & {*moves.layout}), default=None
            )
            described.append(np.array(sorted(moves.features[0, :, :exact].tolist(), key=signature)))
        np.testing.assert_allclose(*described, atol=1e-3)
        table.play(table.env.unwrapped.action_name(agent.act(table.env)))


def test_observations_of_the_wrong_shape_are_refused():
    with pytest.raises(ValueError, match=re.escape("(n, 544), not (2, 7)")):
        town_envs.move_features("town66_solo", np.zeros((2, 7)))
