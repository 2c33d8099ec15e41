"""Reinforcement-learning environments for TOWN66, TOWN66 solo and Town Builders."""

from town_envs import agents, registration, town66_v0, town_builders_v0
from town_envs.api.aec import AECGame
from town_envs.api.batch import Batch as batch  # noqa: N813
from town_envs.games import GAMES
from town_envs.registration import register_game

__all__ = ["AECGame", "agents", "batch", "register_game", "town66_v0", "town_builders_v0"]

for _game in GAMES:
    registration.announce(_game)
