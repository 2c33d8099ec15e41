"""Users' players, by every spelling and in every place that takes one."""

import json

import numpy as np
import pytest

import town_envs
from tests.agents.test_agents_with_memory import Counter, Diarist
from tests.support.singles import future, started
from town_envs.agents import as_agent, make_agent, registry
from town_envs.shipped import shipped_folder


@pytest.fixture(autouse=True)
def _no_names_yet(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    Diarist.copies.clear()


def test_an_opponent_may_be_a_name_a_path_or_a_registered_name():
    folder = shipped_folder("checkpoints") / "town66-v0" / "ppo-v0"
    town_envs.register_agent("mine", lambda seed: make_agent("ppo-v0"))
    games = [
        future(started("gymnasium town66", opponent=opponent))
        for opponent in ("ppo-v0", folder, str(folder), "mine", ["expert-v0:0"])
    ]
    assert games == [games[0]] * 5
    assert games[0] != future(started("gymnasium town66"))


def test_registered_agents_keep_their_memories():
    counter = Counter()
    town_envs.register_agent("diarist", lambda seed: Diarist())
    town_envs.register_agent("counter", lambda seed: counter)
    town_envs.evaluate("random", "town66", against=["diarist", "counter"], num_players=3, games=3)
    assert [each.seats for each in Diarist.copies] == [{1}, {2}, {0}]
    assert len(counter.games) == 3 and sorted(seat for _, seat in counter.decisions) == [0, 1, 2]


def test_no_game_number_comes_twice_in_a_tournament():
    counter = Counter()
    town_envs.tournament([counter, "random", "random"], "town66", num_players=3, games=6)
    assert len(counter.games) == 4 * 6


def test_a_data_set_is_made_with_a_copy_in_each_seat():
    data = town_envs.collect(Diarist(), "town66", games=2)
    assert [len(each.heard) for each in Diarist.copies] == np.bincount(data["game"]).repeat(
        2
    ).tolist()


def test_an_entry_records_the_settings_that_an_agent_declares(tmp_path):
    diarist = Diarist()
    diarist.settings = {"depth": 3, "widths": (1, 2)}
    town_envs.benchmark(diarist, deals=2, entry=tmp_path / "entry.json")
    entry = json.loads((tmp_path / "entry.json").read_text())
    assert entry["settings"] == {"depth": 3, "widths": [1, 2]}
    diarist.settings = {"depth": object()}
    with pytest.warns(UserWarning, match="settings of Diarist are not recorded"):
        assert as_agent(diarist).settings(None) == {}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["moves", "mlp"])
def test_training_opponents_keep_their_memories_across_a_resume(kind, tmp_path):
    callbacks = pytest.importorskip("stable_baselines3.common.callbacks")
    from town_training import train

    def weights(run, **arguments):
        train(config, tmp_path / run, quiet=True, **arguments)
        return make_agent(tmp_path / run).settings(started("town66").ruleset)["weights_sha256"]

    counter = Counter()
    town_envs.register_agent("diarist", lambda seed: Diarist())
    town_envs.register_agent("counter", lambda seed: counter)
    config = {
        "game": "town66",
        "num_envs": 8,
        "total_timesteps": 256,
        "policy": {"kind": kind, "net_arch": [8]},
        "ppo": {"n_steps": 8, "batch_size": 32},
        "evaluation": {"games": 2},
        "self_play": {"opponents": {"diarist": 1, "counter": 1}},
    }
    whole = weights("whole")
    finished = [each for each in Diarist.copies if each.results]
    assert counter.games and finished
    assert all({seat for seat, _ in each.heard} == {0, 1} for each in finished)
    halfway = callbacks.ConvertCallback(lambda *_: halfway.num_timesteps < 128)
    assert weights("parts", callback=halfway) != whole
    assert weights("parts", resume=True) == whole
