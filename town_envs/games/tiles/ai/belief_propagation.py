"""How many ways there are to finish a town, estimated by belief propagation.

A *plan* gives each tile that is left a cell, face up, or leaves it out. A placement claims its
cell, and its colour and its shape in a row and in a column; no two tiles may make one claim. A plan
weighs the product of the `leaving` of the tiles that it leaves out. Each tile in turn tells every
claim how much it wants it, given what the other tiles have told.

Eight towns are worked on at once, one in each lane. Part of version 1 of the move features, so it
never changes.
"""

from typing import NamedTuple

import numpy as np

from town_envs.games.tiles.town import (
    CELLS,
    COLOUR,
    EVERY_CELL,
    EVERY_TILE,
    SHAPE,
    SIDE,
    TILES,
    cells_for,
)
from town_envs.jit import State, compiled
from town_envs.jit.bits import members, only
from town_envs.jit.stack import empty
from town_envs.jit.vectors import WIDTH, Vector, add, all_of, flags, load, log2, store

LINES = 2 * SIDE  # rows, then columns
ROW, COLUMN = COLOUR, SHAPE + np.uint8(SIDE)  # A cell is numbered as a tile is.
COLOUR_LINES, SHAPE_LINES = CELLS, CELLS + SIDE * LINES  # where they start among the claims
CLAIMS = SHAPE_LINES + SIDE * LINES
PLACEMENTS = TILES * CELLS

# Lengths of tables with a vector for each of these.
BY_TILE, BY_CLAIM, BY_PLACEMENT = WIDTH * TILES, WIDTH * CLAIMS, WIDTH * PLACEMENTS
_BY_LINE, _BY_TILES_LINE = WIDTH * LINES, 2 * WIDTH * TILES * LINES


class Plans(NamedTuple):
    """Placements are counted tile by tile, over the cells that it fits in any lane."""

    fits: np.ndarray  # by tile: those cells
    leaving: np.ndarray  # by tile
    lanes: np.ndarray  # by placement: the set of lanes in which it is possible
    weights: np.ndarray  # by placement: its weight, given the other tiles
    totals: np.ndarray  # by tile: the sum of its placements' weights and its `leaving`
    demand: np.ndarray  # by claim: 1 over the chance that no tile makes it


@compiled
def fit(plans: Plans, fits: np.ndarray, lane: int, state: State) -> None:
    """Put a town in a lane. `fits` is zeroed room for the cells of each tile in each lane."""
    for tile in members(EVERY_TILE & ~state.placed):
        fits[WIDTH * tile + lane] = cells_for(state, tile, EVERY_CELL & ~state.occupied)
        plans.fits[tile] |= fits[WIDTH * tile + lane]


@compiled
def list_placements(plans: Plans, fits: np.ndarray, tiles: int) -> None:
    placement = 0
    for tile in members(tiles):
        for cell in members(plans.fits[tile]):
            lanes = 0
            for lane in range(WIDTH):
                lanes |= (fits[WIDTH * tile + lane] >> cell & 1) << lane
            plans.lanes[placement], placement = lanes, placement + 1


@compiled
def propagate(plans: Plans, tiles: int, sweeps: int) -> Vector:
    """Fill the last three tables, and return log2 of the weight of all plans."""
    for_cells, for_lines = empty(BY_PLACEMENT, np.float32), empty(_BY_TILES_LINE, np.float32)
    lines, placement = empty(TILES, np.int64), 0
    for claim in range(CLAIMS):
        store(plans.demand, claim, all_of(1))
    for tile in members(tiles):
        lines[tile] = 0
        for cell in members(plans.fits[tile]):
            lines[tile] |= only(ROW[cell]) | only(COLUMN[cell])
            store(for_cells, placement, all_of(0))
            placement += 1
        for wish in range(2 * LINES * tile, 2 * LINES * (tile + 1)):
            store(for_lines, wish, all_of(0))
    weight = all_of(0)
    for sweep in range(sweeps):
        placement = 0
        for tile in members(tiles):
            placement, own = _tell(plans, tile, lines[tile], placement, for_cells, for_lines)
            if sweep == sweeps - 1:
                weight += log2(own)
    for claim in range(0, CLAIMS, 3):
        three = load(plans.demand, claim) * load(plans.demand, claim + 1)
        weight += log2(three * load(plans.demand, claim + 2))
    return weight


@compiled
def is_free_face_down(plans: Plans, colour: int, cell: int) -> Vector:
    """The chance that a plan leaves a cell, and a colour in its row and column, unclaimed."""
    lines, demand = COLOUR_LINES + LINES * colour, plans.demand
    in_lines = load(demand, lines + ROW[cell]) * load(demand, lines + COLUMN[cell])
    return 1 / (load(demand, cell) * in_lines)


@compiled
def _tell(
    plans: Plans, tile: int, lines: int, first: int, for_cells: np.ndarray, for_lines: np.ndarray
) -> tuple[int, Vector]:
    """Renew a tile's wishes. Returns the next placement, and its factor in Bethe's estimate."""
    colour, shape = COLOUR_LINES + LINES * COLOUR[tile], SHAPE_LINES + LINES * SHAPE[tile]
    demand, wishes = plans.demand, 2 * LINES * tile
    against, in_line = empty(_BY_LINE, np.float32), empty(_BY_LINE, np.float32)
    for line in members(lines):
        of_colour = load(demand, colour + line) - load(for_lines, wishes + line)
        of_shape = load(demand, shape + line) - load(for_lines, wishes + LINES + line)
        store(demand, colour + line, of_colour)
        store(demand, shape + line, of_shape)
        store(against, line, of_colour * of_shape)
        store(in_line, line, all_of(0))
    whole, placement = load(plans.leaving, tile), first
    for cell in members(plans.fits[tile]):
        row, column = ROW[cell], COLUMN[cell]
        of_cell = load(demand, cell) - load(for_cells, placement)
        of_lines = load(against, row) * load(against, column)
        weight = flags(plans.lanes[placement]) / (of_cell * of_lines)
        store(demand, cell, of_cell)
        store(plans.weights, placement, weight)
        add(in_line, row, weight)
        add(in_line, column, weight)
        whole, placement = whole + weight, placement + 1
    store(plans.totals, tile, whole)
    shared, placement = all_of(1), first
    for cell in members(plans.fits[tile]):
        rise = whole / (whole - load(plans.weights, placement))
        _wish(demand, cell, for_cells, placement, rise)
        shared, placement = shared * rise, placement + 1
    for line in members(lines):
        rise = whole / (whole - load(in_line, line))
        _wish(demand, colour + line, for_lines, wishes + line, rise)
        _wish(demand, shape + line, for_lines, wishes + LINES + line, rise)
        shared *= rise * rise
    return placement, whole / shared


@compiled
def _wish(demand: np.ndarray, claim: int, wishes: np.ndarray, index: int, rise: Vector) -> None:
    of_others = load(demand, claim)
    store(wishes, index, of_others * rise - of_others)
    store(demand, claim, of_others * rise)
