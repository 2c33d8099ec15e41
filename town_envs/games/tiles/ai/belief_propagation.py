"""Estimates the number of ways to finish a town, by belief propagation.

A *plan* assigns each remaining tile to a cell, face up, or leaves the tile out. A *claim* is
something that only one tile can use. A placement makes five claims: its cell, its colour in the row
and in the column, and its shape in the row and in the column. The weight of a plan is the product
of the `skip_weight` of the tiles that it leaves out.

Each tile in turn sends a message to each claim. The message says how strongly the tile needs that
claim, given the messages of the other tiles.

Eight towns are processed at once, one in each SIMD lane. This module is part of version 1 of the
move features, so its results must never change.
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
ROW, COLUMN = COLOUR, SHAPE + np.uint8(SIDE)  # Cells are numbered like tiles.
COLOUR_LINES, SHAPE_LINES = CELLS, CELLS + SIDE * LINES  # where they start among the claims
CLAIMS = SHAPE_LINES + SIDE * LINES
PLACEMENTS = TILES * CELLS

# The lengths of arrays that hold one vector for each tile, each claim or each placement.
BY_TILE, BY_CLAIM, BY_PLACEMENT = WIDTH * TILES, WIDTH * CLAIMS, WIDTH * PLACEMENTS
_BY_LINE, _BY_TILES_LINE = WIDTH * LINES, 2 * WIDTH * TILES * LINES


class Plans(NamedTuple):
    """The arrays that belief propagation uses to count the ways to finish eight towns at once.

    Each town is in one SIMD lane. A placement is a pair of a tile and a cell that the tile fits in
    at least one of the towns. Placements are numbered by tile, and then by cell.
    """

    fits: np.ndarray  # by tile: the cells that it fits in at least one lane
    skip_weight: np.ndarray  # by tile: the weight of leaving it out
    lanes: np.ndarray  # by placement: the set of lanes in which it is possible
    weights: np.ndarray  # by placement: its weight, given the other tiles
    totals: np.ndarray  # by tile: the sum of its placements' weights and its `skip_weight`
    demand: np.ndarray  # by claim: 1 divided by the probability that no tile makes the claim


@compiled
def fit(plans: Plans, fits: np.ndarray, lane: int, state: State) -> None:
    """Record which empty cells each unplaced tile fits, for the town in one SIMD lane.

    The bit set of cells goes to `fits[WIDTH * tile + lane]`, and is added to `plans.fits[tile]`.
    Both arrays must be zeroed before the first town.
    """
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
    """Run belief propagation, and return log2 of the weighted number of ways to finish each town.

    This also fills `plans.weights`, `plans.totals` and `plans.demand`.
    """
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
        for message in range(2 * LINES * tile, 2 * LINES * (tile + 1)):
            store(for_lines, message, all_of(0))
    weight = all_of(0)
    for sweep in range(sweeps):
        placement = 0
        for tile in members(tiles):
            placement, own = _update_messages(
                plans, tile, lines[tile], placement, for_cells, for_lines
            )
            if sweep == sweeps - 1:
                weight += log2(own)
    for claim in range(0, CLAIMS, 3):
        three = load(plans.demand, claim) * load(plans.demand, claim + 1)
        weight += log2(three * load(plans.demand, claim + 2))
    return weight


@compiled
def is_free_face_down(plans: Plans, colour: int, cell: int) -> Vector:
    """Return the probability that a face-down tile of this colour could be added on this cell.

    That is the probability, over the ways to finish the town, that no tile is put on the cell, and
    no tile of this colour is put in the cell's row or column.
    """
    lines, demand = COLOUR_LINES + LINES * colour, plans.demand
    in_lines = load(demand, lines + ROW[cell]) * load(demand, lines + COLUMN[cell])
    return 1 / (load(demand, cell) * in_lines)


@compiled
def _update_messages(
    plans: Plans, tile: int, lines: int, first: int, for_cells: np.ndarray, for_lines: np.ndarray
) -> tuple[int, Vector]:
    """Recompute the belief propagation messages from one tile to the cells, rows and columns.

    Return the index in `plans.weights` at which the next tile's placements start, and this tile's
    factor in the Bethe approximation of the weighted number of ways to finish the town.
    """
    colour, shape = COLOUR_LINES + LINES * COLOUR[tile], SHAPE_LINES + LINES * SHAPE[tile]
    demand, messages = plans.demand, 2 * LINES * tile
    against, in_line = empty(_BY_LINE, np.float32), empty(_BY_LINE, np.float32)
    for line in members(lines):
        of_colour = load(demand, colour + line) - load(for_lines, messages + line)
        of_shape = load(demand, shape + line) - load(for_lines, messages + LINES + line)
        store(demand, colour + line, of_colour)
        store(demand, shape + line, of_shape)
        store(against, line, of_colour * of_shape)
        store(in_line, line, all_of(0))
    whole, placement = load(plans.skip_weight, tile), first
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
        _send_message(demand, cell, for_cells, placement, rise)
        shared, placement = shared * rise, placement + 1
    for line in members(lines):
        rise = whole / (whole - load(in_line, line))
        _send_message(demand, colour + line, for_lines, messages + line, rise)
        _send_message(demand, shape + line, for_lines, messages + LINES + line, rise)
        shared *= rise * rise
    return placement, whole / shared


@compiled
def _send_message(
    demand: np.ndarray, claim: int, messages: np.ndarray, index: int, rise: Vector
) -> None:
    of_others = load(demand, claim)
    store(messages, index, of_others * rise - of_others)
    store(demand, claim, of_others * rise)
