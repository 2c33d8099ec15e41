"""The state of one game, as a pytree."""

import dataclasses
from typing import Any, Self

import jax


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """One game, as `Env.init` and `Env.step` return it. `jax.vmap` puts its axes before these.

    A state holds the hidden tiles, so a fair search starts from `Env.resample`.

    Attributes:
        current_player: int32 `[]`. The seat to move, or 0 in a finished game.
        observation: float32 `[observation size]`. What `current_player` sees.
        rewards: float32 `[num_players]`. What the last step paid to each seat.
        terminated: bool `[]`. Whether the game has ended.
        truncated: bool `[]`. False unless your own wrapper sets it, since every game ends.
        legal_action_mask: bool `[num_actions]`. All true in a finished game.
        env_id: The game's name. It is not an array.
    """

    current_player: jax.Array
    observation: jax.Array
    rewards: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    legal_action_mask: jax.Array
    _step_count: jax.Array  # Programs written for Pgx read it under this name.
    _row: jax.Array  # The game itself, as `kernels.py` describes.
    env_id: str = dataclasses.field(metadata={"static": True})
    _options: str = dataclasses.field(metadata={"static": True})

    def replace(self, **changes: Any) -> Self:
        """Return a copy in which the named attributes have new values."""
        return dataclasses.replace(self, **changes)
