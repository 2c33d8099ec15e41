"""Estimates how likely other tiles are to block a placement, if each goes on a random legal cell.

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
    """Record in `loads` what a tile would block if it were placed on a random one of `cells`.

    Each cell gets an equal part of `weight`. That part is added to five entries: the cell, and the
    tile's colour and shape in the cell's row and in its column.
    """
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
    """Return the risk that other tiles block this tile on the safest of `cells`, at most `most`.

    The risk is the sum of five entries of `loads`: the cell, and the tile's colour and shape in the
    cell's row and in its column.
    """
    least = np.float32(most)
    for cell in members(cells):
        a, b, c, d, e = claims_of(tile, cell)
        least = min(least, loads[a] + loads[b] + loads[c] + loads[d] + loads[e])
    return float(least)
