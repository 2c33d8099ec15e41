"""The town, which is the 6 by 6 board, and the rules for where a tile may be placed.

A tile is the number `6 * colour + shape`, and a cell is the number `6 * row + column`. So a set of
tiles or of cells is a bit set of 36 bits.
"""

from typing import Any

import numpy as np

from town_envs.jit import State, compiled
from town_envs.jit.bits import has, members, only

SIDE = 6
CELLS = TILES = 36
EVERY_CELL = EVERY_TILE = (1 << 36) - 1
CORNER = 0
TOP_ROW = FIRST_COLOUR = 0b111111
LEFT_COLUMN = FIRST_SHAPE = sum(1 << SIDE * row for row in range(SIDE))
RIGHT_COLUMN = LEFT_COLUMN << SIDE - 1

COLOUR, SHAPE = np.divmod(np.arange(TILES, dtype=np.uint8), np.uint8(SIDE))
ROW_AND_COLUMN = np.array(
    [TOP_ROW << SIDE * row | LEFT_COLUMN << column for row in range(6) for column in range(6)]
)

TOWN_FIELDS: list[tuple[Any, ...]] = [
    ("placed", np.int64),  # a set of tiles
    ("occupied", np.int64),  # a set of cells, as are all the fields below
    ("face_down", np.int64),
    ("with_colour", np.int64, (SIDE,)),
    ("with_shape", np.int64, (SIDE,)),
    ("barred_to_colour", np.int64, (SIDE,)),
    ("barred_to_shape", np.int64, (SIDE,)),
]


@compiled
def tiles_of_colour(colour: int) -> int:
    return FIRST_COLOUR << SIDE * colour


@compiled
def tiles_of_shape(shape: int) -> int:
    return FIRST_SHAPE << shape


@compiled
def neighbours(cells: int) -> int:
    sideways = (cells & ~RIGHT_COLUMN) << 1 | (cells & ~LEFT_COLUMN) >> 1
    return (sideways | cells << SIDE | cells >> SIDE) & EVERY_CELL


@compiled
def frontier(town: State) -> int:
    """Return the empty cells that share an edge with a tile.

    If the town has no tile yet, return only the top left cell.
    """
    return int((neighbours(town.occupied) | only(CORNER)) & ~town.occupied)


@compiled
def cells_for_face_down(town: State, tile: int, among: int) -> int:
    """Return the cells in `among` whose row and column have no tile of this tile's colour."""
    return int(among & ~town.barred_to_colour[COLOUR[tile]])


@compiled
def cells_for(town: State, tile: int, among: int) -> int:
    """Return the cells in `among` whose row and column have no tile of this colour or shape.

    The shape of a face-down tile in the town is ignored.
    """
    return int(cells_for_face_down(town, tile, among) & ~town.barred_to_shape[SHAPE[tile]])


@compiled
def clear(town: State) -> None:
    town.placed = town.occupied = town.face_down = 0
    for kind in range(SIDE):
        town.with_colour[kind] = town.barred_to_colour[kind] = 0
        town.with_shape[kind] = town.barred_to_shape[kind] = 0


@compiled
def put(town: State, tile: int, cell: int, face_down: bool) -> None:
    town.placed |= only(tile)
    town.occupied |= only(cell)
    town.with_colour[COLOUR[tile]] |= only(cell)
    town.with_shape[SHAPE[tile]] |= only(cell)
    town.barred_to_colour[COLOUR[tile]] |= ROW_AND_COLUMN[cell]
    town.face_down |= only(cell) if face_down else 0
    town.barred_to_shape[SHAPE[tile]] |= 0 if face_down else ROW_AND_COLUMN[cell]


@compiled
def turn_face_down(town: State, cell: int) -> None:
    town.face_down |= only(cell)
    shape = kind_at(town.with_shape, cell)
    town.barred_to_shape[shape] = lines_through(town.with_shape[shape] & ~town.face_down)


@compiled
def kind_at(cells_by_kind: np.ndarray, cell: int) -> int:
    """Return the colour or the shape of the tile on a cell.

    Pass `state.with_colour` to get the colour, or `state.with_shape` to get the shape.
    """
    found = 0
    for kind in range(SIDE):
        found += kind * has(cells_by_kind[kind], cell)
    return found


@compiled
def lines_through(cells: int) -> int:
    lines = 0
    for cell in members(cells):
        lines |= ROW_AND_COLUMN[cell]
    return lines


@compiled
def copy_town(state: State, other: State, left_out: int) -> None:
    """Copy the town into `other`, without the tiles on the cells in `left_out`.

    Only the fields that `notation.write` reads are copied.
    """
    for kind in range(SIDE):
        other.with_colour[kind] = state.with_colour[kind] & ~left_out
        other.with_shape[kind] = state.with_shape[kind] & ~left_out
    other.face_down = state.face_down & ~left_out
