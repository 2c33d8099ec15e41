import json
import zipfile

import numpy as np
import pytest

import town_envs
from tests.support.commands import town
from town_envs.arena.matches import seeded_deals
from town_envs.core.states import States
from town_envs.games import find_game

COLUMNS = {"observation", "action_mask", "action", "seat", "game", "outcome"}


@pytest.mark.parametrize(("game", "options"), [("town66", {"num_players": 3}), ("town66_solo", {})])
def test_the_rows_are_the_games_move_by_move(game, options):
    data = town_envs.collect("greedy", game, games=102, seed=4, **options)
    assert data.keys() == COLUMNS
    assert (np.diff(data["game"]) >= 0).all() and np.unique(data["game"]).tolist() == [*range(102)]
    states, only = States(find_game(game).ruleset(**options), 1), np.arange(1)
    for number in 0, 57, 101:
        rows = np.flatnonzero(data["game"] == number)
        states.deal(only, seeded_deals(4, range(number, number + 1), purpose="collection").keys)
        for row in rows:
            observations, masks = states.observe(only)
            assert (data["observation"][row] == observations[0]).all()
            assert (data["action_mask"][row] == masks[0]).all()
            assert data["seat"][row] == states.to_move[0]
            states.play(only, data["action"][row : row + 1])
        assert len(states.unfinished()) == 0
        returns = states.results(only).returns[0]
        assert data["outcome"][rows] == pytest.approx(returns[data["seat"][rows]])


def test_a_searching_agent_adds_weights_on_legal_moves():
    data = town_envs.collect("search:8", "town66", games=3)
    assert data.keys() == COLUMNS | {"weights"}
    assert data["weights"].sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert not data["weights"][~data["action_mask"]].any()
    assert data["weights"][np.arange(len(data["action"])), data["action"]].min() > 0


def test_the_file_holds_the_same_arrays_and_says_where_they_come_from(tmp_path):
    path = tmp_path / "new folder" / "data.npz"
    status, out, err = town("collect random --game town66 --games 230 --seed 2 --out", path)
    expected = town_envs.collect("random", "town66", games=230, seed=2)
    assert (status, out) == (0, "")
    assert err.endswith(f"saved {len(expected['game']):,} moves of 230 games in {path}\n")
    with np.load(path) as stored:
        np.testing.assert_equal(dict(stored), expected)
        assert [stored[name].dtype for name in expected] == [one.dtype for one in expected.values()]
    with zipfile.ZipFile(path) as archive:
        origin = json.loads(archive.comment)
    assert (origin["agent"], origin["game"], origin["seed"]) == ("random-v0", "town66-v0", 2)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.slow
def test_workers_change_no_row(tmp_path):
    settings = {"player": "random", "game": "town66", "games": 1250}
    stored = town_envs.collect(**settings, workers=2, out=tmp_path / "data.npz")
    np.testing.assert_equal(dict(stored), town_envs.collect(**settings))


def test_more_than_memory_holds_is_refused():
    with pytest.raises(ValueError, match=r"out=.*GB of memory"):
        town_envs.collect("random", "town66_solo", games=10_000_000)
