"""DQN, NFSP and PSRO use public names only, resume exactly, and solve Kuhn poker."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

import town_envs
import town_training
from tests.support.added_games import added
from tests.support.kuhn_values import UNIFORM, exploitability, value_against
from tests.support.paths import ROOT
from tests.support.registering import clean_slate, example  # noqa: F401
from tests.support.short_runs import stored
from town_envs.agents import registry

EXAMPLES = ROOT / "examples" / "algorithms"
KUHN = {
    "game": "kuhn",
    "num_envs": 4096,
    "policy": {"kind": "mlp", "net_arch": [32]},
    "checkpoint_every": 10**9,
    "evaluation": {"games": 0},
}


@pytest.fixture
def kuhn():
    with added("kuhn"):
        yield


def chances_of_a_bet(run, *, sample):
    with torch.no_grad():
        log_probs, _ = town_training.load_model(run).policy.evaluate_actions(
            torch.eye(12), torch.ones(12, dtype=torch.int64)
        )[1:]
    chances = log_probs.exp().reshape(4, 3).numpy()
    return chances if sample else chances.round()


@pytest.mark.parametrize("name", ["dqn", "nfsp", "psro"])
def test_an_example_is_short_and_uses_only_public_names(name):
    source = (EXAMPLES / f"{name}.py").read_text(encoding="utf-8")
    assert len(source.splitlines()) < 150
    for package in town_envs, town_training:
        assert set(re.findall(rf"{package.__name__}\.(\w+)", source)) <= set(package.__all__)
    public = {
        "game",
        "config",
        "device",
        "steps",
        "progress",
        "new_network",
        "collect",
        "add_steps",
    }
    assert set(re.findall(r"\brun\.(\w+)", source)) <= public


@pytest.mark.parametrize(
    ("name", "section"),
    [("dqn", "buffer_size: 500"), ("nfsp", "replay_size: 500, reservoir_size: 20")],
)
def test_an_examples_config_trains_and_resumes_exactly(example, name, section):  # noqa: F811
    example(name)
    brief = [f"{name}={{rollout_size: 200, batch_size: 8, {section}}}", "total_timesteps=900"]
    settings = {"overrides": [*brief, "evaluation.games=2"], "quiet": True}
    config = EXAMPLES / f"{name}.yaml"
    whole = town_training.train(config, "whole", **settings)
    town_training.train(config, "run", callback=lambda *_: False, **settings)
    assert stored("run") != stored(whole)
    assert stored(town_training.train(config, "run", resume=True, **settings)) == stored(whole)


@pytest.mark.slow
def test_dqn_finds_the_best_response_to_a_fixed_agent(example, kuhn, monkeypatch):  # noqa: F811
    fixed = np.array([[0.9, 0.1, 0.3], [0.8, 0.1, 0.5], [0.6, 0.2, 1], [0.1, 0.9, 0.6]])

    def player(observations, action_masks):
        return (np.random.random(len(observations)) < observations @ fixed.ravel()).astype(int)

    example("dqn")
    monkeypatch.setattr(registry, "_registered", {"fixed": lambda seed: player})
    dqn = {"learning_rate": 0.01, "final_epsilon": 0.3, "batch_size": 2048, "buffer_size": 300_000}
    config = KUHN | {"algorithm": "dqn", "dqn": dqn, "self_play": {"opponents": {"fixed": 1}}}
    run = town_training.train(config | {"total_timesteps": 300_000}, quiet=True)
    assert exploitability(fixed) > 0.1
    found = value_against(chances_of_a_bet(run, sample=False), fixed)
    assert found == pytest.approx(exploitability(fixed), abs=0.003)


@pytest.mark.slow
def test_nfsp_approaches_an_equilibrium(example, kuhn):  # noqa: F811
    example("nfsp")
    nfsp = {"q_learning_rate": 0.01, "policy_learning_rate": 0.01, "batch_size": 1024}
    config = KUHN | {"algorithm": "nfsp", "nfsp": nfsp, "total_timesteps": 600_000}
    run = town_training.train(config, quiet=True)
    assert exploitability(chances_of_a_bet(run, sample=True)) < exploitability(UNIFORM) / 10


@pytest.mark.slow
def test_psro_approaches_an_equilibrium(example, kuhn):  # noqa: F811
    ppo = {"n_steps": 1, "learning_rate": 0.02, "batch_size": 2048, "gae_lambda": 1}
    config = KUHN | {"ppo": ppo, "total_timesteps": 80_000}
    mixture = example("psro").psro(config, Path("psro"), rounds=13, games=8000)
    policies = [chances_of_a_bet(run, sample=False) for run in list(mixture)[1:]]
    found = exploitability(UNIFORM, *policies, weights=list(mixture.values()))
    assert found < exploitability(UNIFORM) / 10
