"""Version 1 of the move features of TOWN66 solo.

It has the features of version 0, and an estimate of the number of ways to finish the town after the
move. A move that puts or turns a tile face down is scored only if it lets the top tile of a stack
go where that tile could not go otherwise. Checkpoints depend on every number here, so a change
needs a new version in a new file.
"""

import numpy as np

from town_envs.core.state import is_legal
from town_envs.games.tiles import town
from town_envs.games.tiles.town import ROW_AND_COLUMN, SHAPE
from town_envs.games.town66_solo import rules
from town_envs.games.town66_solo.ai import features_v0, outlook
from town_envs.games.town66_solo.rules import FLIP, PLACE_DOWN, STACKS
from town_envs.jit import State, compiled
from town_envs.jit.bits import has, members, only, size
from town_envs.jit.vectors import WIDTH

# Once the town has this many tiles, a top tile may be worth placing face down even though it fits
# face up on another cell.
LATE = 20

LAYOUT = features_v0.LAYOUT + outlook.LAYOUT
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
        elif action >= PLACE_DOWN:
            is_late = size(state.occupied) >= LATE and not is_legal(state, action - PLACE_DOWN)
            is_kept = is_late or has(stuck, rules.stack_of(action))
        else:
            is_kept = True
        actions[count] = action
        count += is_kept
    return count


@compiled
def describe_moves(state: State, actions: np.ndarray, rows: np.ndarray) -> None:
    features_v0.describe_moves(state, actions, rows)
    for first in range(0, len(actions), WIDTH):
        outlook.describe(state, actions[first : first + WIDTH], rows[first:], AT.plans)
