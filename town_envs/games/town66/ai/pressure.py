"""Measures how strongly tiles compete for cells and lines, if each tile took a random legal cell.

This module is part of version 1 of the move features, so its results must never change.
"""

import numpy as np

from town_envs.games.tiles.town import CELLS, COLOUR, SHAPE, SIDE
from town_envs.jit import compiled
from town_envs.jit.bits import members, size

# A placement claims five things: its cell, and its colour and its shape in a row and in a column.
CELL, COLOUR_IN_ROW, COLOUR_IN_COLUMN, SHAPE_IN_ROW, SHAPE_IN_COLUMN = range(0, 5 * CELLS, CELLS)
CLAIMS = 5 * CELLS
ROW, COLUMN = COLOUR, SHAPE  # Cells are numbered like tiles.


@compiled
def claims_of(tile: int, cell: int) -> tuple[int, int, int, int, int]:
    colour, shape = SIDE * np.int64(COLOUR[tile]), SIDE * np.int64(SHAPE[tile])
    return (
        np.uint64(CELL + cell),
        np.uint64(COLOUR_IN_ROW + colour + ROW[cell]),
        np.uint64(COLOUR_IN_COLUMN + colour + COLUMN[cell]),
        np.uint64(SHAPE_IN_ROW + shape + ROW[cell]),
        np.uint64(SHAPE_IN_COLUMN + shape + COLUMN[cell]),
    )  # type: ignore[return-value]


@compiled
def add_pressure(loads: np.ndarray, tile: int, cells: int, weight: float) -> None:
    """Divide `weight` among a tile's cells, and add each part to that placement's five claims."""
    share = np.float32(weight / max(size(cells), 1))
    for cell in members(cells):
        a, b, c, d, e = claims_of(tile, cell)
        loads[a] += share
        loads[b] += share
        loads[c] += share
        loads[d] += share
        loads[e] += share


@compiled
def least_contested(loads: np.ndarray, tile: int, cells: int, most: float) -> float:
    """Return the lowest total load on any of the tile's placements, but at most `most`."""
    least = np.float32(most)
    for cell in members(cells):
        a, b, c, d, e = claims_of(tile, cell)
        least = min(least, loads[a] + loads[b] + loads[c] + loads[d] + loads[e])
    return float(least)
