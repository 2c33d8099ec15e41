"""The built-in agents, and `make_agent`, which makes any agent from its name or path.

No built-in agent needs torch, and no built-in agent sees hidden tiles or future draws.
"""

from town_envs.agents.base import Agent
from town_envs.agents.base import BatchedAgent as BatchedAgent
from town_envs.agents.registry import as_agent as as_agent
from town_envs.agents.registry import make_agent
from town_envs.agents.search.agents import SearchAgent
from town_envs.agents.simple import GreedyAgent, RandomAgent

__all__ = ["LADDER", "Agent", "GreedyAgent", "RandomAgent", "SearchAgent", "make_agent"]

LADDER = ("random", "greedy", "search")
"""The names of the agents that can play any game without training, with the weakest first."""
