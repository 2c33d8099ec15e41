"""The state of one game in JAX, as a pytree."""

import dataclasses
from typing import Any, Self

import jax


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """The state of one game, as `Env.init` and `Env.step` return it.

    The shapes below are for one game, and `jax.vmap` adds its batch axes in front of them. You can
    safely select, stack, slice and pickle states. A state works only in the release that made it,
    so save `Env.position(state)` to keep a game for a later release.

    A state contains the hidden tiles. For a search that does not cheat, start from the state that
    `Env.resample` returns.

    Attributes:
        current_player: int32 `[]`. The current player's seat, or 0 in a finished game.
        observation: float32 `[observation size]`. The observation of `current_player`.
        rewards: float32 `[num_players]`. The reward of each seat for the latest step.
        terminated: bool `[]`. Whether the game has ended.
        truncated: bool `[]`. Whether the game was cut off. Every game ends by itself, so this flag
            is false unless your own wrapper sets it with `replace`.
        legal_action_mask: bool `[num_actions]`. Whether each action is legal. All entries are true
            in a finished game.
        env_id: The game's name, as a string.
    """

    current_player: jax.Array
    observation: jax.Array
    rewards: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    legal_action_mask: jax.Array
    _step_count: jax.Array  # Programs written for Pgx read it under this name.
    _row: jax.Array  # The game itself, in the format that `kernels.py` describes.
    env_id: str = dataclasses.field(metadata={"static": True})
    _options: str = dataclasses.field(metadata={"static": True})

    def replace(self, **changes: Any) -> Self:
        """Return a copy of the state in which some attributes have new values.

        Args:
            **changes: The new values, by attribute name.

        Returns:
            The new state.
        """
        return dataclasses.replace(self, **changes)
