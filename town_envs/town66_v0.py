"""TOWN66 as a PettingZoo environment."""

from typing import Any

from town_envs.api.single.pettingzoo_env import AECGame

__all__ = ["env", "raw_env"]


def env(**settings: Any) -> AECGame:
    """Make a PettingZoo environment of TOWN66, for two to four players.

    Args:
        **settings: The game's options, such as `num_players`, and `variants`. You can also pass
            `render_mode`, `spectator`, `on_illegal` and `copy`, which `AECGame` describes.

    Returns:
        The environment. Call its `reset` method before the first step.

    Raises:
        ValueError: If an option is unknown, or if an option or a setting has a wrong value.

    Example:
        >>> from town_envs import town66_v0
        >>> env = town66_v0.env(num_players=3)
        >>> env.reset(seed=7)
        >>> env.agents
        ['player_0', 'player_1', 'player_2']
    """
    return AECGame("town66-v0", **settings)


raw_env = env
"""The same function as `env`, because the environment needs no wrappers."""
