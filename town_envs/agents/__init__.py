"""The ladder of agents that need no torch: `random`, `greedy` and `search`."""

import re

from town_envs.agents.base import Agent, BatchedAgent
from town_envs.agents.outside import as_batched
from town_envs.agents.search import SearchAgent
from town_envs.agents.simple import GreedyAgent, RandomAgent
from town_envs.core.checks import shown, suggestion

__all__ = ["LADDER", "Agent", "GreedyAgent", "RandomAgent", "SearchAgent", "make_agent"]

LADDER = ("random", "greedy", "search")


def is_ladder_name(name: str) -> bool:
    return re.fullmatch(rf"({'|'.join(LADDER)})(-v\d+)?(:.*)?", name) is not None


def make_agent(name: str, seed: int | None = None) -> BatchedAgent:
    """The agent called `random`, `greedy`, `search` or `search:N`; `greedy-v0` pins a version."""
    if found := re.fullmatch(r"search(?:-v0)?(?::(.*))?", name):
        budget = found[1]
        return SearchAgent(int(budget) if budget and budget.isdecimal() else budget, seed)  # type: ignore[arg-type]
    if name in ("greedy", "greedy-v0"):
        return GreedyAgent(seed)
    if name in ("random", "random-v0"):
        return RandomAgent(seed)
    raise ValueError(
        f"unknown agent {shown(name)}; {suggestion(name, LADDER)} "
        "(trained agents come from town_training.load_agent)"
    )


def as_agent(player: object) -> BatchedAgent:
    """A ladder agent's name, an agent object or a policy function, ready to play many games."""
    return make_agent(player) if isinstance(player, str) else as_batched(player)
