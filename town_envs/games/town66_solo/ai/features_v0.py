"""Version 0 of the move features of TOWN66 solo.

They describe the position after a move. They do not depend on which colours, shapes or cells are
involved. Checkpoints depend on every number here, so a change needs a new version in a new file.
"""

import numpy as np

from town_envs.core.layout import Layout
from town_envs.games.tiles import town
from town_envs.games.tiles.observation import TILE_WIDTH, restore_tile, restore_town
from town_envs.games.tiles.town import CELLS, COLOUR, EVERY_CELL, LEFT_COLUMN, SHAPE, SIDE, TOP_ROW
from town_envs.games.town66_solo import observation as seen
from town_envs.games.town66_solo import rules
from town_envs.games.town66_solo.options import MAX_FLIPS
from town_envs.games.town66_solo.rules import FLIP, FULL_STACK, PLACE_DOWN, STACKS
from town_envs.jit import State, compiled
from town_envs.jit.bits import members, read_bits, size
from town_envs.jit.stack import copy_of, zeros

LEVELS = 5
PER_STACK = 13
LAYOUT = Layout(
    ("kind", (3,), "one-hot: place, place-down or flip"),
    (
        "flips_left",
        (3,),
        "whether at least one flip is left, whether at least two are, and their number",
    ),
    (
        "town",
        (5,),
        "placed tiles, frontier cells, and the used rows and columns: their sum, minimum and "
        "maximum",
    ),
    ("room", (9,), "the number of hidden tiles, by how many empty cells they fit"),
    ("room_now", (6,), "the share of hidden tiles, by how many frontier cells they fit"),
    ("room_sums", (4,), "smoothed sums over the unplaced tiles of how many cells they fit"),
    ("unfilled", (LEVELS,), "empty cells that fewer than 1, 2, … unplaced tiles fit"),
    ("fillable_now", (LEVELS,), "frontier cells that at least 1, 2, … unplaced tiles fit"),
    (
        "excess",
        (5,),
        "how many tiles cannot be placed, or cells cannot be filled, because too few rows or "
        "columns allow them",
    ),
    (
        "forced",
        (2,),
        "tiles that compete for their only cell, and frontier cells that only a face-down tile "
        "can fill",
    ),
    ("tops", (4,), "the placements of the known top tiles, taken together"),
    ("stacks", (STACKS, PER_STACK), "each stack and its top tile, the tallest stack first"),
)
AT = LAYOUT.starts()

ROOM_CLASS = np.digitize(np.arange(CELLS + 1), [1, 2, 3, 4, 5, 7, 10, 14]).astype(np.uint8)
ROOT = np.sqrt(np.arange(CELLS + 1))
RISK = 1 / (1 + np.arange(CELLS + 1))


@compiled
def turn_to_mover(state: State) -> None:
    """Do nothing. Other games renumber the seats here, but the solo game has only one seat."""


@compiled
def restore(observation: np.ndarray, state: State) -> None:
    restore_town(observation, read_bits(observation, seen.AT.face_down, CELLS), state)
    flips_left = min(max(round(observation[seen.AT.flips_left] * MAX_FLIPS), 0), MAX_FLIPS)
    state.flips = flips_left + size(state.face_down)
    for stack in range(STACKS):
        top = restore_tile(observation, seen.AT.tops + TILE_WIDTH * stack)
        height = min(max(round(observation[seen.AT.heights + stack] * FULL_STACK), 1), FULL_STACK)
        state.heights[stack] = height if top >= 0 else 0
        state.stacks[stack, height - 1] = max(top, 0)
    state.to_move = 0
    rules.offer_moves(state)


@compiled
def shortlist(state: State, actions: np.ndarray) -> int:
    return len(actions)


@compiled
def describe_moves(state: State, actions: np.ndarray, rows: np.ndarray) -> None:
    hidden = rules.unseen(state)
    for i, action in enumerate(actions):
        after, row = copy_of(state), rows[i]
        rules.change_town(after, action)
        uncovered = rules.stack_of(action) if action < FLIP else -1
        if uncovered >= 0:
            after.heights[uncovered] -= 1
        row[AT.kind + (action >= PLACE_DOWN) + (action >= FLIP)] = 1
        _describe_town(after, row)
        _describe_room(after, hidden, row)
        _describe_stacks(after, uncovered, row)


@compiled
def _row_count(cells: int) -> int:
    pairs = cells | cells >> 1 | cells >> 2
    return int(size((pairs | pairs >> 3) & LEFT_COLUMN))


@compiled
def _column_count(cells: int) -> int:
    halves = cells | cells >> 3 * SIDE
    return int(size((halves | halves >> SIDE | halves >> 2 * SIDE) & TOP_ROW))


@compiled
def _excess(tiles: int, cells: int) -> int:
    """Count how many of `tiles`, which share a colour or a shape, cannot be placed on `cells`.

    Each tile needs its own row and its own column. The count is a lower bound.
    """
    return int(max(size(tiles) - min(_row_count(cells), _column_count(cells)), 0))


@compiled
def _describe_town(state: State, row: np.ndarray) -> None:
    flips = rules.flips_left(state)
    row[AT.flips_left], row[AT.flips_left + 1] = flips >= 1, flips >= 2
    row[AT.flips_left + 2] = flips / 3
    rows, columns = _row_count(state.occupied), _column_count(state.occupied)
    row[AT.town] = size(state.occupied) / 12 - 1.5
    row[AT.town + 1] = size(town.frontier(state)) / 5
    row[AT.town + 2] = (rows + columns) / 6
    row[AT.town + 3], row[AT.town + 4] = min(rows, columns) / 4, max(rows, columns) / 4


@compiled
def _describe_room(state: State, hidden: int, row: np.ndarray) -> None:
    empty, frontier = EVERY_CELL & ~state.occupied, town.frontier(state)
    unplaced, share = town.EVERY_TILE & ~state.placed, 2 / max(size(hidden), 1)
    fitted_by = zeros(LEVELS, np.int64)
    for_colour, for_shape = zeros(SIDE, np.int64), zeros(SIDE, np.int64)
    sole_cells = sole_tiles = total = 0
    roots = risks = roots_now = 0.0
    for tile in members(unplaced):
        cells = town.cells_for(state, tile, empty)
        room, room_now, is_hidden = size(cells), size(cells & frontier), hidden >> tile & 1
        row[AT.room + ROOM_CLASS[room]] += is_hidden / 4
        row[AT.room_now + min(room_now, 5)] += is_hidden * share
        total, roots, risks = total + room, roots + ROOT[room], risks + RISK[room]
        roots_now += ROOT[room_now]
        for level in range(LEVELS - 1, 0, -1):
            fitted_by[level] |= fitted_by[level - 1] & cells
        fitted_by[0] |= cells
        for_colour[COLOUR[tile]] |= cells
        for_shape[SHAPE[tile]] |= cells
        sole_cells |= cells * (room == 1)
        sole_tiles += room == 1
    count = max(size(unplaced), 1)
    row[AT.room_sums], row[AT.room_sums + 1] = np.sqrt(total) / 8, roots / count / 2
    row[AT.room_sums + 2], row[AT.room_sums + 3] = risks / 3, roots_now / count
    for level in range(LEVELS):
        row[AT.unfilled + level] = size(empty & ~fitted_by[level]) / 4
        row[AT.fillable_now + level] = size(frontier & fitted_by[level]) / 5
    face_down = 0
    for kind in range(SIDE):
        of_colour = unplaced & town.tiles_of_colour(kind)
        cells = town.cells_for_face_down(state, SIDE * kind, empty) * (of_colour != 0)
        face_down |= cells
        row[AT.excess] += _excess(of_colour, for_colour[kind]) / 3
        row[AT.excess + 1] += _excess(unplaced & town.tiles_of_shape(kind), for_shape[kind]) / 3
        row[AT.excess + 2] += _excess(of_colour, cells) / 2
        row[AT.excess + 3] += _unfillable(empty & TOP_ROW << SIDE * kind, for_colour, for_shape) / 6
        row[AT.excess + 3] += _unfillable(empty & LEFT_COLUMN << kind, for_colour, for_shape) / 6
    row[AT.excess + 4] = size(empty & ~face_down) / 2
    row[AT.forced] = (sole_tiles - size(sole_cells)) / 2
    row[AT.forced + 1] = size(frontier & face_down & ~fitted_by[0]) / 3


@compiled
def _unfillable(line: int, for_colour: np.ndarray, for_shape: np.ndarray) -> int:
    """Count how many of the empty cells in `line`, a row or a column, can never be filled.

    Each cell needs a different colour and a different shape. The count is a lower bound.
    """
    colours = shapes = 0
    for kind in range(SIDE):
        colours += for_colour[kind] & line != 0
        shapes += for_shape[kind] & line != 0
    return int(max(size(line) - min(colours, shapes), 0))


@compiled
def _describe_stacks(state: State, uncovered: int, row: np.ndarray) -> None:
    empty, frontier = EVERY_CELL & ~state.occupied, town.frontier(state)
    order, reach = zeros(STACKS, np.int64), 0
    for stack in range(STACKS):
        order[stack] = state.heights[stack] * 4096
        if stack != uncovered and state.heights[stack] > 0:
            cells = town.cells_for(state, rules.top(state, stack), empty)
            order[stack] += 64 * (1 + size(cells)) + size(cells & frontier)
    for stack in range(STACKS):
        height, place = state.heights[stack], 0
        for other in range(STACKS):
            place += order[other] + (other < stack) > order[stack]
        at = AT.stacks + PER_STACK * place
        row[at], row[at + 1] = height > 0, height / 6
        row[at + 2] = height > 0 and stack == uncovered
        if height > 0 and stack != uncovered:
            cells = town.cells_for(state, rules.top(state, stack), empty)
            face_down = town.cells_for_face_down(state, rules.top(state, stack), empty)
            room, room_now = size(cells), size(cells & frontier)
            row[at + 3 + min(room, 3)] = 1
            row[at + 7], row[at + 8], row[at + 9] = ROOT[room] / 2, room_now > 0, ROOT[room_now] / 2
            row[at + 10], row[at + 11] = face_down & frontier == 0, face_down == 0
            row[at + 12] = height * RISK[room] / 3
            row[AT.tops] += (room == 0) * height / 4
            row[AT.tops + 1] += (room_now > 0) / 2
            row[AT.tops + 2] += height * RISK[room_now] / 6
            reach |= cells & frontier
    row[AT.tops + 3] = ROOT[size(reach)] / 2
