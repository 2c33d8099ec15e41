"""Town Builders as a PettingZoo environment."""

from typing import Any

from town_envs.api.single.pettingzoo_env import AECGame

__all__ = ["env", "raw_env"]


def env(**settings: Any) -> AECGame:
    """Takes the game's options, `render_mode`, `spectator`, `on_illegal` and `copy`."""
    return AECGame("town_builders-v0", **settings)


raw_env = env
