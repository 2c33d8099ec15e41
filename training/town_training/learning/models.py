"""Between checkpoints on disk and `MaskablePPO` objects."""

import os
import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from town_envs.core.game import Ruleset
from town_envs.core.memory import check_fits
from town_training.agents import checkpoint_named, ruleset_in
from town_training.configs.settings import PpoSettings
from town_training.learning.policies import Design, MovePolicy, Policy, new_policy, policy_recipe
from town_training.learning.vec_env import make_vec_env
from town_training.players import check_same_shape
from town_training.runs.checkpoints import Arrays, Checkpoint

_MOST_MOVES_IN_A_ROLLOUT = 65_536


def new_model(
    env: VecEnv,
    ruleset: Ruleset,
    design: Design,
    ppo: PpoSettings,
    device: str,
) -> MaskablePPO:
    chosen, arguments = policy_recipe(design, ruleset)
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
    """A checkpoint, a run folder or `ppo` as a `MaskablePPO`.

    `env` is an environment or a game's id; by default, a batch of the checkpoint's own game.
    `policy` is the class that was given to `train`, if there was one.
    """
    found = checkpoint_named(checkpoint, None if env is None else ruleset_in(env).game)
    ruleset, ppo = found.ruleset if env is None else ruleset_in(env), found.description.ppo
    check_same_shape(os.fspath(checkpoint), found.ruleset, ruleset)
    loaded = load_policy(found, policy)
    if env is None or isinstance(env, str):
        count = min(max(_MOST_MOVES_IN_A_ROLLOUT // ppo.n_steps, 1), 64)
        env = make_vec_env(ruleset.game.id, count, **ruleset.option_values())
    env = MaskablePPO._wrap_env(env)
    check_fits(ruleset, env.num_envs, steps_held=3 * ppo.n_steps)
    if isinstance(loaded, MovePolicy) and getattr(unwrap_vec_normalize(env), "norm_obs", False):
        raise ValueError("the moves policy reads observations as they are: set norm_obs=False")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        model = new_model(env, ruleset, _design_of(found, policy), ppo, device)
    model.policy.load_state_dict(loaded.state_dict())
    model.num_timesteps = found.description.steps
    return model


def _design_of(checkpoint: Checkpoint, own_class: type[Policy] | None) -> Design:
    if design := own_class or checkpoint.description.policy:
        return design
    raise ValueError(
        f"{checkpoint.folder} was trained with the class {checkpoint.description.policy_class!r}, "
        "and a checkpoint holds no code: pass that class as policy= to load_model or load_agent"
    )


def load_policy(checkpoint: Checkpoint, own_class: type[Policy] | None = None) -> Policy:
    design, weights = _design_of(checkpoint, own_class), as_tensors(checkpoint.weights())
    policy = new_policy(design, checkpoint.ruleset)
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
    weights = [weights for group in optimiser.param_groups for weights in group["params"]]
    shapes = {str(index): tensor.shape for index, tensor in enumerate(weights)}
    for name, tensor in as_tensors(arrays, "optimiser/").items():
        index, _, part = name.partition("/")
        if index not in shapes or tensor.shape not in ((), shapes[index]):
            raise ValueError(f"the checkpoint's optimiser/{name} does not fit its network")
        state[int(index)][part] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(state)})
