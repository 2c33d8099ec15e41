"""Reinforcement-learning environments for TOWN66, TOWN66 solo and Town Builders.

- `town66_v0.env`, `town_builders_v0.env` and `AECGame` make PettingZoo environments.
- `gymnasium.make` and `gymnasium.make_vec` make Gymnasium environments from the ids
  `town_envs:Town66-v0`, `town_envs:Town66Solo-v0` and `town_envs:TownBuilders-v0`.
- `batch` steps many games at once, and is the fastest interface.
- `agents` holds the built-in agents, and `text_player` makes an agent from a language model.
- `evaluate`, `tournament` and `benchmark` measure agents, and `collect` makes data sets.
- `symmetric` and `move_features` turn observations into further inputs for a network.
- `register_game` and `register_agent` add a game or an agent of your own.

The modules `town_envs.jax`, `town_envs.openspiel`, `town_envs.records` and `town_envs.gamekit` must
be imported separately.
"""

# ruff: noqa: E402

import os

__version__ = "0.4.0"
"""The version of Town Envs."""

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
from town_envs.api.variants import rule_variants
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
    "rule_variants",
    "symmetric",
    "text_player",
    "tournament",
    "town66_v0",
    "town_builders_v0",
]

for _game in GAMES:
    registration.announce(_game)
