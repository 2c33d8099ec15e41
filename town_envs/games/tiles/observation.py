"""Writes and reads the part of an observation that shows the town."""

import numpy as np

from town_envs.core.layout import Layout
from town_envs.games.tiles import town
from town_envs.games.tiles.town import CELLS, COLOUR, SHAPE, SIDE
from town_envs.jit import State, compiled
from town_envs.jit.bits import has, members, read_bits, write_bits
from town_envs.jit.stack import zeros

TOWN = Layout(
    ("colours", (6, 6, 6), "colour, row, column: 1 where a tile of that colour stands"),
    ("shapes", (6, 6, 6), "shape, row, column: 1 where a tile of that shape stands"),
)
AT = TOWN.starts()
TILE_WIDTH = 2 * SIDE
_TILE_BITS = 1 << COLOUR.astype(np.int64) | 1 << SIDE + SHAPE.astype(np.int64)


@compiled
def observe_town(state: State, out: np.ndarray) -> None:
    for kind in range(SIDE):
        write_bits(out, AT.colours + CELLS * kind, state.with_colour[kind], CELLS)
        write_bits(out, AT.shapes + CELLS * kind, state.with_shape[kind], CELLS)


@compiled
def tile_bits(tile: int) -> int:
    """Return a tile's one-hot colour and one-hot shape as `TILE_WIDTH` bits, for `write_bits`."""
    return int(_TILE_BITS[tile])


@compiled
def restore_town(observation: np.ndarray, face_down: int, state: State) -> None:
    """Rebuild the town from an observation.

    No cell gets two tiles, even if the input is invalid.
    """
    town.clear(state)
    with_shape = zeros(SIDE, np.int64)
    for shape in range(SIDE):
        with_shape[shape] = read_bits(observation, AT.shapes + CELLS * shape, CELLS)
    for colour in range(SIDE):
        cells = read_bits(observation, AT.colours + CELLS * colour, CELLS)
        for cell in members(cells & ~state.occupied):
            shape = min(town.kind_at(with_shape, cell), SIDE - 1)
            town.put(state, SIDE * colour + shape, cell, has(face_down, cell))


@compiled
def restore_tile(observation: np.ndarray, start: int) -> int:
    """Return the tile whose `tile_bits` begin at `observation[start]`, or -1 if there is none."""
    for colour in members(read_bits(observation, start, SIDE)):
        for shape in members(read_bits(observation, start + SIDE, SIDE)):
            return int(SIDE * colour + shape)
    return -1
