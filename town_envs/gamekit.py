"""The names that a game in another package is written with. See docs/guide/new_games.md."""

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
