"""The `greedy` agent's strategy for TOWN66 solo.

The agent keeps many cells available for the remaining tiles, and prefers a town with many empty
neighbouring cells. It places a tile face down only if no tile fits face up.
"""

import numpy as np

from town_envs.core.game import SearchStyle
from town_envs.games.tiles import town
from town_envs.games.tiles.town import CELLS, EVERY_CELL, EVERY_TILE
from town_envs.games.town66_solo import rules
from town_envs.games.town66_solo.rules import FLIP, PLACE_DOWN, STACKS
from town_envs.jit import State, compiled
from town_envs.jit.bits import members, only, size
from town_envs.jit.stack import copy_of

SEARCH = SearchStyle(simulations=1800, head_start=2.5)

# The value of a tile by the number of cells that it fits. The first few cells matter most.
WORTH_OF_CELLS = np.sqrt(np.arange(CELLS + 1))
FILLABLE_CELL = 1.4
CELL_WITH_A_CHOICE = 0.2
FRONTIER_CELL = 1.8
PLAYABLE_TOP = 1.7
BURIED_TILE = 1.0
FLIP_LEFT = 10.0
WASTED_FLIP = -1000.0


@compiled
def rate_moves(state: State, actions: np.ndarray, ratings: np.ndarray) -> None:
    is_stuck = actions[0] >= PLACE_DOWN
    for i, action in enumerate(actions):
        if action >= (FLIP if is_stuck else PLACE_DOWN):
            ratings[i] = WASTED_FLIP - (action >= FLIP)
        else:
            after = copy_of(state)
            rules.change_town(after, action)
            ratings[i] = _prospects(after)


@compiled
def _prospects(state: State) -> float:
    """Rate the position after a move. A higher rating is better.

    In `state`, the move's tile is already in the town, but has not been removed from its stack.
    """
    empty, frontier = EVERY_CELL & ~state.occupied, town.frontier(state)
    worth = FLIP_LEFT * rules.flips_left(state) + FRONTIER_CELL * size(frontier)
    fillable = with_a_choice = 0
    for tile in members(EVERY_TILE & ~state.placed):
        cells = town.cells_for(state, tile, empty)
        worth += WORTH_OF_CELLS[size(cells)]
        with_a_choice |= fillable & cells
        fillable |= cells
    for stack in range(STACKS):
        if state.heights[stack] > 0 and not state.placed & only(rules.top(state, stack)):
            cells = town.cells_for(state, rules.top(state, stack), empty)
            worth -= PLAYABLE_TOP * (cells & frontier == 0)
            worth -= BURIED_TILE * state.heights[stack] / (1 + size(cells))
    return float(worth + FILLABLE_CELL * size(fillable) + CELL_WITH_A_CHOICE * size(with_a_choice))
