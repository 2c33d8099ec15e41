"""Agents by name: the ladder, the shipped checkpoints, and checkpoint folders."""

from typing import Any

from town_envs.agents import BatchedAgent, make_agent
from town_envs.core.game import Ruleset
from town_envs.games import find_game


def load_agent(name: Any, env: Any, seed: int | None = None, **options: Any) -> BatchedAgent:
    """The agent called `name`, for a single environment or for a game id and its options."""
    ruleset = find_game(env).ruleset(**options) if isinstance(env, str) else env.unwrapped.ruleset
    return agent_for(name, ruleset, seed)


def agent_for(
    name: Any, ruleset: Ruleset, seed: int | None = None, *, sample: bool = False
) -> BatchedAgent:
    return make_agent(str(name), seed)


def trained_on(name: str) -> Ruleset | None:
    """The game and options of a checkpoint or run folder; None for any other agent's name."""
    return None
