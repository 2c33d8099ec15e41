"""Reinforcement-learning environments for TOWN66, TOWN66 solo and Town Builders."""

import os

__version__ = "0.3.0"

# onnxruntime reports to Microsoft unless this is set before its first import. It is set here
# because torch and onnxscript import onnxruntime too.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from town_envs import agents, registration, town66_v0, town_builders_v0
from town_envs.agents.registry import register_agent
from town_envs.agents.text_agents import text_player
from town_envs.api.batch.batch import Batch as batch  # noqa: N813
from town_envs.api.single.pettingzoo_env import AECGame
from town_envs.api.spaces import Discrete
from town_envs.api.symmetry import symmetric
from town_envs.arena.benchmark.running import benchmark
from town_envs.arena.datasets import collect
from town_envs.arena.evaluation.evaluate import evaluate
from town_envs.arena.evaluation.tournament import tournament
from town_envs.games import GAMES
from town_envs.network.features import move_features
from town_envs.registration import register_game

__all__ = [
    "AECGame",
    "Discrete",
    "__version__",
    "agents",
    "batch",
    "benchmark",
    "collect",
    "evaluate",
    "move_features",
    "register_agent",
    "register_game",
    "symmetric",
    "text_player",
    "tournament",
    "town66_v0",
    "town_builders_v0",
]

for _game in GAMES:
    registration.announce(_game)
