"""`load_agent`: a player by name, checked against an environment; and our entry point."""

from typing import Any

from town_envs.agents import BatchedAgent, make_agent
from town_envs.agents.registry import Name, checkpoint_named, is_known_name
from town_envs.api.inspecting import ruleset_in
from town_envs.checks import InputError
from town_envs.network.checkpoints import Checkpoint
from town_training import require_training


def load_agent(
    name: Name,
    env: Any = None,
    seed: int | None = None,
    *,
    sample: bool = False,
    policy: type | None = None,
    **options: Any,
) -> BatchedAgent:
    """The agent called `name`, for an environment, a batch, or a game id and its options.

    A network plays its most likely legal move unless told to `sample`. `policy` is the class that
    was given to `train`, if that was not registered.
    """
    if policy is None or is_known_name(name):
        agent = make_agent(name, seed, sample=sample)
    else:
        agent = checkpoint_agent(
            str(name), checkpoint_named(name), policy, sample=sample, seed=seed
        )
    ruleset = agent.trained_on if env is None else ruleset_in(env)
    if ruleset is not None:
        agent.check(ruleset.changed(**options))
    elif options:
        raise InputError(f"{name} plays several games: give an environment or a game id")
    return agent


def checkpoint_agent(
    name: str, checkpoint: Checkpoint, policy: type | None = None, *, sample: bool, seed: int | None
) -> BatchedAgent:
    """Play a checkpoint that needs torch. `town_envs` finds this function by an entry point."""
    require_training(f"the agent {name}")
    from town_training.policies import kinds

    agent = kinds.checkpoint_agent(name, checkpoint, policy, sample=sample, seed=seed)
    agent.trained_with = checkpoint.description.trained_with
    return agent
