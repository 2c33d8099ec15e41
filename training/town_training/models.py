"""Between checkpoints on disk and `MaskablePPO` objects."""

import os
import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnv

from town_envs.core.game import Ruleset
from town_training.agents import checkpoint_named
from town_training.checkpoints import Arrays, Checkpoint
from town_training.config import PolicySettings, PpoSettings
from town_training.policies import Policy, new_policy, policy_recipe
from town_training.vec_env import make_vec_env


def new_model(
    env: VecEnv,
    ruleset: Ruleset,
    policy: PolicySettings,
    ppo: PpoSettings,
    own_class: type[Policy] | None,
    device: str,
) -> MaskablePPO:
    chosen, arguments = policy_recipe(policy, ruleset, own_class)
    settings = ppo.model_dump()
    settings["batch_size"] = min(ppo.batch_size, ppo.n_steps * env.num_envs)
    return MaskablePPO(chosen, env, policy_kwargs=arguments, device=usable(device), **settings)


def usable(device: str) -> torch.device:
    """Stable-Baselines3 would fall back to the CPU without a word."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    chosen = torch.device(device)
    has_cuda = (chosen.index or 0) < torch.cuda.device_count()
    if not {"cuda": has_cuda, "mps": torch.backends.mps.is_available()}.get(chosen.type, True):
        raise ValueError(f"device {device} is not available to torch on this machine")
    return chosen


def load_model(
    checkpoint: str | os.PathLike[str],
    env: Any = None,
    *,
    policy: type[Policy] | None = None,
    device: str = "cpu",
) -> MaskablePPO:
    """A checkpoint or run folder as a `MaskablePPO`, on `env` or on a batch of its own game.

    `policy` is the class that was given to `train`, if there was one.
    """
    found = checkpoint_named(checkpoint)
    weights, described = load_policy(found, policy).state_dict(), found.description
    if env is None:
        env = make_vec_env(found.ruleset.game.id, 64, **found.ruleset.option_values())
    env = MaskablePPO._wrap_env(env)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        model = new_model(env, found.ruleset, described.policy, described.ppo, policy, device)
    model.policy.load_state_dict(weights)
    model.num_timesteps = described.steps
    return model


def load_policy(checkpoint: Checkpoint, own_class: type[Policy] | None = None) -> Policy:
    described = checkpoint.description
    if described.policy_class is not None and own_class is None:
        raise ValueError(
            f"{checkpoint.folder} was trained with the class {described.policy_class!r}, and a "
            "checkpoint holds no code: pass that class as policy= to load_model or load_agent"
        )
    weights = as_tensors(checkpoint.weights())
    policy = new_policy(described.policy, checkpoint.ruleset, own_class)
    try:
        policy.load_state_dict(weights)
    except RuntimeError as error:
        fault = str(error).splitlines()[-1].strip()[:300]
        raise ValueError(
            f"the weights in {checkpoint.folder} do not fit the network that it claims: {fault}"
        ) from None
    return policy


def as_tensors(arrays: Arrays, prefix: str = "") -> dict[str, torch.Tensor]:
    return {
        name.removeprefix(prefix): torch.tensor(array)
        for name, array in arrays.items()
        if name.startswith(prefix)
    }


def as_arrays(tensors: Mapping[str, torch.Tensor], prefix: str = "") -> Arrays:
    return {prefix + name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def optimiser_arrays(optimiser: torch.optim.Optimizer) -> Arrays:
    return {
        name: array
        for index, state in optimiser.state_dict()["state"].items()
        for name, array in as_arrays(state, f"optimiser/{index}/").items()
    }


def restore_optimiser(optimiser: torch.optim.Optimizer, arrays: Arrays) -> None:
    state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
    for name, tensor in as_tensors(arrays, "optimiser/").items():
        index, _, part = name.partition("/")
        state[int(index)][part] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(state)})
