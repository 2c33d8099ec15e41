"""Training for the Town Envs games: algorithms, policies, checkpoints and the `town` command.

- `train` trains a network from a config, and `exploit` measures how exploitable an agent is.
- `load_agent` loads a trained network as an agent, and `save_checkpoint` saves a network.
- `Algorithm`, `register_algorithm` and `register_policy` add your own algorithms and networks.
- `make_vec_env`, `new_model` and `load_model` make Stable-Baselines3 environments and models.
- `MovePolicy` and `ModulePolicy` are the policy classes of those models. `Soap` is an optimizer.

Every name except `load_agent` needs the `train` extra, which installs torch and Stable-Baselines3.
Each name is imported when you first use it, so importing this package does not import torch.
"""

import importlib
import importlib.util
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

# Each name is imported on first use, so that this package and the command line work without torch.
_MODULES = {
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
_WITHOUT_TORCH = ["load_agent"]
_TRAINING_LIBRARIES = "torch", "sb3_contrib"


def require_training(feature: str) -> None:
    """Raise an error that names `feature` and the `train` extra, if that extra is not installed."""
    from town_envs.checks import require

    for module in _TRAINING_LIBRARIES:
        require(module, "train", feature)


def __dir__() -> list[str]:
    """List the package's names, including the public names that have not been imported yet.

    Without the `train` extra, the names that need torch are left out, because `help` would try to
    import them and fail.
    """
    can_train = all(map(importlib.util.find_spec, _TRAINING_LIBRARIES))
    return sorted({*globals(), *(__all__ if can_train else _WITHOUT_TORCH)})


def __getattr__(name: str) -> Any:
    """Import a public name when it is first used."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name not in _WITHOUT_TORCH:
        require_training(f"town_training.{name}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
