"""Training, checkpoints and the `town` command."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from town_training.agents import load_agent
    from town_training.algorithm import Algorithm, register_algorithm
    from town_training.exploiting.attempts import exploit
    from town_training.policies.kinds import register_policy
    from town_training.policies.module_policy import ModulePolicy
    from town_training.policies.move_policy import MovePolicy
    from town_training.policies.soap import Soap
    from town_training.runs.trainer import train
    from town_training.saving import save_checkpoint
    from town_training.sb3.models import load_model, new_model
    from town_training.vec_env import make_vec_env

__all__ = [
    "Algorithm",
    "ModulePolicy",
    "MovePolicy",
    "Soap",
    "exploit",
    "load_agent",
    "load_model",
    "make_vec_env",
    "new_model",
    "register_algorithm",
    "register_policy",
    "save_checkpoint",
    "train",
]

# Imported on first use, so that the command line and the light install do without torch.
_HOMES = {
    "Algorithm": "algorithm",
    "ModulePolicy": "policies.module_policy",
    "MovePolicy": "policies.move_policy",
    "Soap": "policies.soap",
    "exploit": "exploiting.attempts",
    "load_agent": "agents",
    "load_model": "sb3.models",
    "make_vec_env": "vec_env",
    "new_model": "sb3.models",
    "register_algorithm": "algorithm",
    "register_policy": "policies.kinds",
    "save_checkpoint": "saving",
    "train": "runs.trainer",
}


def require_training(feature: str) -> None:
    from town_envs.checks import require

    for module in "torch", "sb3_contrib":
        require(module, "train", feature)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name != "load_agent":
        require_training(f"town_training.{name}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
