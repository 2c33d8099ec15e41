"""Version 0's description of a solo move, and how hard the tiles left compete for room.

Flips are scored only where they let a top be placed that otherwise could not be.
Checkpoints depend on every number here: a change needs a new version beside this one.
"""

import numpy as np

from town_envs.core.bits import has, members, only, size
from town_envs.core.compiling import State, compiled
from town_envs.core.layout import Layout
from town_envs.core.scratch import copy_of, zeros
from town_envs.games.tiles import town
from town_envs.games.tiles.pressure import CLAIMS, least_contested, press
from town_envs.games.tiles.town import CELLS, EVERY_CELL, EVERY_TILE, ROW_AND_COLUMN, SHAPE
from town_envs.games.town66_solo import features_v0, rules
from town_envs.games.town66_solo.rules import FLIP, PLACE_DOWN, STACKS

# Before this many tiles there is room for all, and counting it takes long.
CROWDED_FROM = 7
MOST_HARM = 6.0

LAYOUT = features_v0.LAYOUT + Layout(
    ("crowded", (1,), f"1 from {CROWDED_FROM} tiles on; until then the rest are 0"),
    ("overload", (3, 2), "of cells, colours' lines and shapes' lines: beyond one tile; squared"),
    ("harm", (4,), "what the hidden tiles' best cells would take from other tiles"),
    ("top_harm", (4,), "the same for the known tops: the least now, and sums by their stacks"),
)
AT = LAYOUT.starts()

turn_to_mover, restore = features_v0.turn_to_mover, features_v0.restore


@compiled
def shortlist(state: State, actions: np.ndarray) -> int:
    frontier, stuck, blockers = town.frontier(state), 0, 0
    for stack in range(STACKS):
        if state.heights[stack] == 0 or town.cells_for(state, rules.top(state, stack), frontier):
            continue
        stuck |= only(stack)
        tile = rules.top(state, stack)
        for cell in members(town.cells_for_face_down(state, tile, frontier)):
            in_line = state.with_shape[SHAPE[tile]] & ~state.face_down & ROW_AND_COLUMN[cell]
            blockers |= in_line if size(in_line) == 1 else 0
    count = 0
    for action in actions:
        if action >= FLIP:
            is_kept = has(blockers, action - FLIP)
        else:
            is_kept = action < PLACE_DOWN or has(stuck, rules.stack_of(action))
        actions[count] = action
        count += is_kept
    return count


@compiled
def describe_moves(state: State, actions: np.ndarray, rows: np.ndarray) -> None:
    features_v0.describe_moves(state, actions, rows)
    hidden = rules.unseen(state)
    for i, action in enumerate(actions):
        after = copy_of(state)
        rules.change_town(after, action)
        if size(after.occupied) >= CROWDED_FROM:
            _describe_pressure(after, hidden, rows[i])


@compiled
def _describe_pressure(state: State, hidden: int, row: np.ndarray) -> None:
    """For a town that a move has changed, with the stacks as they were before."""
    empty, frontier = EVERY_CELL & ~state.occupied, town.frontier(state)
    loads = zeros(CLAIMS, np.float32)
    for tile in members(EVERY_TILE & ~state.placed):
        press(loads, tile, town.cells_for(state, tile, empty), 1.0)
    row[AT.crowded] = 1
    for kind, first, stop in (0, 0, CELLS), (1, CELLS, 3 * CELLS), (2, 3 * CELLS, CLAIMS):
        beyond = squares = np.float32(0)
        for load in loads[first:stop]:
            beyond, squares = beyond + max(load - 1, np.float32(0)), squares + load * load
        row[AT.overload + 2 * kind] = beyond / 3
        row[AT.overload + 2 * kind + 1] = squares * CELLS / (stop - first) / 12
    share = 1 / max(size(hidden), 1)
    for tile in members(hidden):
        harm = _harm(loads, tile, town.cells_for(state, tile, empty), EVERY_CELL)
        row[AT.harm] += share * harm / 2
        row[AT.harm + 1] += (harm < 1) / 4
        row[AT.harm + 2] += 1 / (1 + harm) / 4
        row[AT.harm + 3] += share * min(harm, 3.0)
    least = MOST_HARM
    for stack in range(STACKS):
        if state.heights[stack] > 0 and not has(state.placed, rules.top(state, stack)):
            tile = rules.top(state, stack)
            cells = town.cells_for(state, tile, empty)
            now, ever = _harm(loads, tile, cells, frontier), _harm(loads, tile, cells, empty)
            least = min(least, now)
            row[AT.top_harm + 1] += now / 6
            row[AT.top_harm + 2] += ever / 6
            row[AT.top_harm + 3] += ever * state.heights[stack] / 24
    row[AT.top_harm] = least / 3


@compiled
def _harm(loads: np.ndarray, tile: int, cells: int, among: int) -> float:
    own = 5 / max(size(cells), 1)
    return least_contested(loads, tile, cells & among, MOST_HARM + own) - own
