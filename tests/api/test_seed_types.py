"""A seed may be any kind of integer that an action may be, and means the same as the plain one."""

import gymnasium
import numpy as np
import pytest
import torch

import town_envs
import town_training
from tests.support.short_runs import stored
from town_envs import town66_v0
from town_envs.agents import make_agent, registry


@pytest.fixture(autouse=True)
def with_no_registered_agents(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


class Index:
    """An integer of a library that we do not know."""

    def __init__(self, number):
        self.number = number

    def __index__(self):
        return self.number


KINDS = [np.int8, np.uint64, np.array, torch.tensor, Index]


def dealt(seed):
    env = town66_v0.env()
    env.reset(seed=seed)
    return env


def sampled(seed):
    space = dealt(0).action_space("player_0")
    space.seed(seed)
    return [space.sample() for _ in range(5)]


def registered(seed):
    seen = []
    town_envs.register_agent("noting", lambda own: seen.append(own) or "random")
    make_agent("noting", seed)
    return [type(seen[0]) is int, seen[0]]


def vector(seed):
    return gymnasium.make_vec("Town66Solo-v0", 2).reset(seed=seed)[0]


def reset_batch(seed):
    return town_envs.batch("town66", num_envs=2).reset(seed=seed).observation


def symmetric(seed):
    step = town_envs.batch("town66", num_envs=2, seed=0).reset()
    return town_envs.symmetric("town66", step.observation, seed=seed)[0]


CALLS = {
    "pettingzoo": lambda seed: dealt(seed).position(),
    "resampled": lambda seed: dealt(0).resampled(seed).position(),
    "space": sampled,
    "gymnasium": lambda seed: gymnasium.make("Town66-v0").reset(seed=seed)[0],
    "vector": vector,
    "each of a vector's": lambda seed: vector([seed, seed]),
    "batch": lambda seed: town_envs.batch("town66", num_envs=2, seed=seed).reset().observation,
    "batch's reset": reset_batch,
    "symmetric": symmetric,
    "agent": lambda seed: make_agent("random", seed).act(dealt(0)),
    "registered agent": registered,
    "evaluate": lambda seed: town_envs.evaluate("random", "town66", games=4, seed=seed).to_dict(),
    "benchmark": lambda seed: town_envs.benchmark("random", deals=2, seed=seed).scores,
    "vec_env": lambda seed: town_training.make_vec_env("town66_solo", 2, seed=seed).reset(),
}


@pytest.mark.parametrize("call", CALLS)
def test_every_kind_of_integer_seeds_alike(call):
    expected = CALLS[call](5)
    for kind in KINDS:
        np.testing.assert_equal(CALLS[call](kind(5)), expected)


@pytest.mark.parametrize("array", [np.array, torch.tensor])
def test_a_vector_environment_takes_an_array_of_seeds(array):
    np.testing.assert_equal(vector(array([3, 4])), vector([3, 4]))


@pytest.mark.parametrize("seed", [True, np.True_, 5.0, np.array(5.0), torch.tensor(5.0), "5"])
def test_what_is_no_integer_is_no_seed(seed):
    with pytest.raises(ValueError, match="seed must be a whole number"):
        dealt(seed)


@pytest.mark.slow
def test_training_takes_such_a_seed_as_an_argument_and_in_a_config(tmp_path):
    config = {"game": "town66_solo", "total_timesteps": 1, "num_envs": 2, "ppo": {"n_steps": 8}}
    config |= {"evaluation": {"games": 0}}
    plain, *others = (
        stored(town_training.train(settings, tmp_path / str(number), seed=seed, quiet=True))
        for number, (settings, seed) in enumerate(
            [(config, 5), (config, Index(5)), (config | {"seed": torch.tensor(5)}, None)]
        )
    )
    np.testing.assert_equal(others, [plain, plain])
