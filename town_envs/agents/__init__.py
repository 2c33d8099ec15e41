"""The players that come with the games, and the way to name any player. None needs torch."""

from town_envs.agents.base import Agent
from town_envs.agents.base import BatchedAgent as BatchedAgent
from town_envs.agents.registry import as_agent as as_agent
from town_envs.agents.registry import make_agent
from town_envs.agents.search.agents import SearchAgent
from town_envs.agents.simple import GreedyAgent, RandomAgent

__all__ = ["LADDER", "Agent", "GreedyAgent", "RandomAgent", "SearchAgent", "make_agent"]

LADDER = ("random", "greedy", "search")  # those that play any game untrained
