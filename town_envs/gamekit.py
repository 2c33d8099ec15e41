"""The building blocks for writing a game of your own, in a package outside this one.

A game's rules are small functions over one NumPy record, the game's state. numba compiles them, so
they may use numbers, tuples, loops and the state's fields, but no lists and no new arrays.

- Compiling: `compiled` and `State`.
- The state: `state_dtype`, `NOBODY`, `seat_after` and `end_game`.
- Legal moves: `forget_moves` and `allow`.
- Random draws: `roll` and `draw_from`.
- Bit sets: `only`, `has`, `size`, `lowest`, `nth` and `members`. A bit set is a 64-bit integer that
  stands for a set of numbers from 0 to 63. Bit `n` is 1 if `n` is a member.
- Observations: `Layout` and `write_bits`.
- Checking options and positions: `whole_number`, `flag`, `one_of`, `listed`, `store` and
  `Position`.

The folder `examples/nim` in the repository holds a complete game that you can copy.
"""

from town_envs.checks import flag, listed, one_of, whole_number
from town_envs.core.game import Position, store
from town_envs.core.layout import Layout
from town_envs.core.rng import draw_from, roll
from town_envs.core.state import NOBODY, allow, end_game, forget_moves, seat_after, state_dtype
from town_envs.jit import State, compiled
from town_envs.jit.bits import has, lowest, members, nth, only, size, write_bits

__all__ = [
    "NOBODY",
    "Layout",
    "Position",
    "State",
    "allow",
    "compiled",
    "draw_from",
    "end_game",
    "flag",
    "forget_moves",
    "has",
    "listed",
    "lowest",
    "members",
    "nth",
    "one_of",
    "only",
    "roll",
    "seat_after",
    "size",
    "state_dtype",
    "store",
    "whole_number",
    "write_bits",
]
