"""Finds the agents that need torch, which `town_training` provides through entry points."""

from collections.abc import Callable

from town_envs.agents.base import BatchedAgent
from town_envs.checks import InputError

# For each kind of policy given to `town_training.register_policy`, the function that turns a
# checkpoint of that kind into an agent.
OWN_KINDS: dict[str, Callable[..., BatchedAgent]] = {}


def checkpoint_loader(kind: str) -> Callable[..., BatchedAgent] | None:
    """Find the function `(name, checkpoint, *, sample, seed) -> agent` for a kind of policy."""
    return OWN_KINDS.get(kind) or _offered("town_envs.policies", kind)


def is_model(given: object) -> bool:
    """Return whether an object looks like a Stable-Baselines3 model.

    The check uses attributes, because this package does not import Stable-Baselines3.
    """
    return hasattr(given, "predict") and hasattr(getattr(given, "policy", None), "action_space")


def model_agent(model: object, *, sample: bool) -> BatchedAgent:
    if (convert := _offered("town_envs.models", "stable_baselines3")) is None:
        raise InputError("to play a Stable-Baselines3 model, install town-envs again with pip")
    return convert(model, sample=sample)


def _offered(group: str, name: str) -> Callable[..., BatchedAgent] | None:
    from importlib.metadata import entry_points

    return next((entry.load() for entry in entry_points(group=group, name=name)), None)
