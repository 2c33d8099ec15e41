"""Players that need torch. `town_training` offers them through its packaging entry points."""

from collections.abc import Callable

from town_envs.agents.base import BatchedAgent
from town_envs.checks import InputError

# How to play a checkpoint of each kind of policy that `town_training.register_policy` was given.
OWN_KINDS: dict[str, Callable[..., BatchedAgent]] = {}


def checkpoint_loader(kind: str) -> Callable[..., BatchedAgent] | None:
    """The function `(name, checkpoint, *, sample, seed) -> agent` for a kind of policy, if any."""
    return OWN_KINDS.get(kind) or _offered("town_envs.policies", kind)


def is_model(given: object) -> bool:
    """Whether it looks like a Stable-Baselines3 model, whose classes cannot be imported here."""
    return hasattr(given, "predict") and hasattr(getattr(given, "policy", None), "action_space")


def model_agent(model: object, *, sample: bool) -> BatchedAgent:
    if (convert := _offered("town_envs.models", "stable_baselines3")) is None:
        raise InputError("to play a live model, install town-envs again with pip")
    return convert(model, sample=sample)


def _offered(group: str, name: str) -> Callable[..., BatchedAgent] | None:
    from importlib.metadata import entry_points

    return next((entry.load() for entry in entry_points(group=group, name=name)), None)
