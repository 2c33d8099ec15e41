"""The symmetries of a town: permuting the colours, permuting the shapes, and transposing.

Transposing is the only geometric symmetry, because the town must keep its starting corner.
"""

from typing import NamedTuple

import numpy as np

from town_envs.core.permutations import copy_values, draw_below, draw_permutation, permute
from town_envs.games.tiles.observation import AT
from town_envs.games.tiles.town import CELLS, SIDE
from town_envs.jit import compiled

KEYS_USED = 2 * SIDE + 1  # the number of derived keys that `draw_symmetry` uses
_CELLS = np.array([np.arange(CELLS), np.arange(CELLS).reshape(SIDE, SIDE).T.ravel()])


class TownSymmetry(NamedTuple):
    colours: np.ndarray
    shapes: np.ndarray
    transposes: int


@compiled
def draw_symmetry(key: np.uint64, scratch: np.ndarray) -> TownSymmetry:
    """Sample a permutation of the colours, one of the shapes, and whether to transpose the town.

    The two permutations are stored in `scratch`, which must have `2 * SIDE` items.
    """
    colours, shapes = scratch[:SIDE], scratch[SIDE:]
    draw_permutation(key, 0, colours)
    draw_permutation(key, SIDE, shapes)
    return TownSymmetry(colours, shapes, draw_below(key, 2 * SIDE, 2))


@compiled
def apply_to_town(symmetry: TownSymmetry, given: np.ndarray, out: np.ndarray) -> None:
    for kind in range(SIDE):
        to, start = AT.colours + CELLS * symmetry.colours[kind], AT.colours + CELLS * kind
        apply_to_cells(symmetry, out, to, given, start)
        to, start = AT.shapes + CELLS * symmetry.shapes[kind], AT.shapes + CELLS * kind
        apply_to_cells(symmetry, out, to, given, start)


@compiled
def apply_to_cells(
    symmetry: TownSymmetry, out: np.ndarray, to: int, given: np.ndarray, start: int
) -> None:
    if symmetry.transposes:
        for row in range(SIDE):
            for column in range(SIDE):
                value = given[np.uint64(start) + np.uint64(SIDE * column + row)]
                out[np.uint64(to) + np.uint64(SIDE * row + column)] = value
    else:
        copy_values(out, to, given, start, CELLS)


@compiled
def apply_to_tile_set(symmetry: TownSymmetry, given: np.ndarray, out: np.ndarray, at: int) -> None:
    """Copy a `[colour, shape]` part of an observation to `out`, with both axes permuted."""
    for colour in range(SIDE):
        to = at + SIDE * symmetry.colours[colour]
        permute(out, to, given, at + SIDE * colour, symmetry.shapes, 1)


@compiled
def apply_to_tile(
    symmetry: TownSymmetry, out: np.ndarray, to: int, given: np.ndarray, start: int
) -> None:
    """Apply the symmetry to one tile, which is a one-hot colour and then a one-hot shape."""
    permute(out, to, given, start, symmetry.colours, 1)
    permute(out, to + SIDE, given, start + SIDE, symmetry.shapes, 1)


@compiled
def map_cells(symmetry: TownSymmetry, actions: np.ndarray, start: int, to: int) -> None:
    """Record what the symmetry turns 36 actions into, where each action names one cell.

    Entry `start + cell` of `actions` becomes `to` plus the cell's number after the symmetry.
    """
    for cell in range(CELLS):
        actions[np.uint64(start) + np.uint64(cell)] = to + _CELLS[symmetry.transposes, cell]
