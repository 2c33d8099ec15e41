"""Compiled networks give what torch gives, from any weights, and read stock zips."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

import town_envs
from tests.support.costs import by_game
from town_envs.agents import make_agent
from town_envs.network.checkpoints import TrainedOn
from town_envs.network.policy_settings import PolicySettings
from town_envs.network.sb3_zip import read_zip
from town_training import make_vec_env
from town_training.policies.kinds import PolicySpec
from town_training.policies.outputs import policy_and_value
from town_training.policies.state_dicts import as_arrays

FINISH = {"num_players": 5, "last_round": "finish", "row_slots": [3, 1, 2], "row_vp": [2, 3, 7]}


def assert_alike(agent, policy, games):
    """Along random games, from the true state and from the observation."""
    step, rows = games.reset(), np.arange(games.num_envs)
    for _ in range(70):
        with torch.no_grad():
            expected, heads = policy_and_value(policy, step.observation, step.action_mask)
        priors, values = agent.policy_and_value(games.states, rows)
        assert np.array_equal(np.isfinite(priors), step.action_mask)
        np.testing.assert_allclose(np.exp(priors), expected.exp(), atol=2e-4)
        seats = games.num_players
        expected = np.zeros((len(rows), max(seats, heads.shape[1])))
        expected[:, : heads.shape[1]] = heads
        expected[:, 1:] -= expected[:, :1] / max(seats - 1, 1)
        from_mover = (step.to_move[:, None] + np.arange(seats)) % seats
        np.testing.assert_allclose(
            values[rows[:, None], from_mover], expected[:, :seats], atol=2e-3
        )
        step = games.step(games.sample_actions())


@pytest.mark.parametrize(
    ("game", "options", "policy_settings"),
    by_game(
        [
            ("town66", {"num_players": 4}, PolicySettings(net_arch=[33, 5, 70], features=0)),
            (
                "town66",
                {"num_players": 3},
                PolicySettings(net_arch=[7], features=0, rival_values=True),
            ),
            ("town66_solo", {"flips": 4}, PolicySettings(features=0)),
            ("town66_solo", {}, PolicySettings(features=1)),
            ("town_builders", {"num_players": 4}, PolicySettings(net_arch=[96, 64], features=0)),
            ("town_builders", FINISH, PolicySettings(features=1, rival_values=True)),
            ("town66", {}, PolicySettings(kind="mlp", net_arch=[40, 9])),
            ("town66", {"history": 5}, PolicySettings(kind="mlp", net_arch=[40, 9])),
            ("town66", {}, PolicySettings(kind="mlp", kwargs={"activation_fn": "ReLU"})),
        ]
    ),
)
def test_a_compiled_network_is_torchs_on_random_weights(game, options, policy_settings):
    games = town_envs.batch(game, 12, seed=0, **options)
    spec, chance = (
        PolicySpec(policy_settings.for_game(games.ruleset.game), TrainedOn.all_of(games.ruleset)),
        np.random.default_rng(0),
    )
    weights = {
        name: chance.normal(0, 1.5 / np.sqrt(array.shape[-1]), array.shape).astype(np.float32)
        for name, array in as_arrays(spec.policy().state_dict()).items()
    }
    assert_alike(spec.agent("net", weights), spec.policy(weights), games)


@pytest.mark.slow
def test_playing_needs_no_torch():
    program = (
        "import sys, town_envs\n"
        "town_envs.evaluate('ppo', 'town66', against='expert:2', games=2, quiet=True)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def saved_zip(folder, **settings):
    model = MaskablePPO("MlpPolicy", make_vec_env("town66", 2), policy_kwargs=settings, n_steps=32)
    model.save(folder / "model.zip")
    return model, folder / "model.zip"


@pytest.mark.parametrize(
    "settings", [{}, {"net_arch": {"pi": [], "vf": [9, 300]}, "activation_fn": torch.nn.ReLU}]
)
def test_a_stock_zip_plays_without_being_unpickled(tmp_path, monkeypatch, settings):
    model, path = saved_zip(tmp_path, **settings)
    with monkeypatch.context() as patch:
        for name in "load", "loads", "Unpickler":
            patch.delattr(pickle, name)
        agent, arrays = make_agent(str(path)), read_zip(path).arrays
    assert arrays.keys() == model.policy.state_dict().keys()
    assert_alike(agent, model.policy, town_envs.batch("town66", 4, seed=0))
    live, stored = (town_envs.evaluate(each, "town66", games=20).per_deal for each in (model, path))
    assert live == stored
    for player in model, path:
        with pytest.raises(ValueError, match=r"154 actions|trained on town66-v0"):
            town_envs.evaluate(player, "town66_solo")


def test_any_other_zip_is_refused_with_the_lines_that_would_load_it(tmp_path):
    path = saved_zip(tmp_path, activation_fn=torch.nn.GELU)[1]
    with pytest.raises(ValueError, match=r"(?s)neither Tanh nor ReLU.*MaskablePPO\.load"):
        make_agent(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ValueError, match="damaged"):
        make_agent(path)
