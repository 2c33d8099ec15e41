"""The `greedy` agent's strategy for TOWN66.

The agent places a tile so that its other tiles still fit, and tiles of the opponents' colours do
not. As the town fills up, the agent discards the tile that fits the fewest cells. It discards its
last tile if that tile will probably have no legal cell.
"""

import numpy as np

from town_envs.core.game import SearchStyle
from town_envs.games.tiles import town
from town_envs.games.tiles.town import CELLS
from town_envs.games.town66 import rules
from town_envs.games.town66.rules import DISCARD, EXCHANGE, KEEP, PLACE, RETIRE, STILL_IN
from town_envs.jit import State, compiled
from town_envs.jit.bits import members, nth, only, size
from town_envs.jit.stack import copy_of

SEARCH = SearchStyle(simulations=2500, head_start=5)

# The value of a tile by the number of cells that it fits. The first few cells matter most.
WORTH_OF_CELLS = 1 - 0.6 ** np.arange(CELLS + 1)

# Weights for placing and exchanging.
OPPONENT_ROOM = 3.5
FRONTIER_CELL = 0.08
EXCHANGE_BELOW = 1.5

# Terms of the discard threshold. A tile is discarded if its value is below the threshold.
DISCARD_BASE = -3.4
DISCARD_PER_TILE_HELD = -0.38
DISCARD_TO_GO_OUT = -0.3
DISCARD_PER_TILE_PLACED = 0.265
DISCARD_PER_TILE_BEHIND = 0.85
DISCARD_PER_SEAT_OUT = 0.6
DISCARD_WHEN_ALONE = 10.0


@compiled
def rate_moves(state: State, actions: np.ndarray, ratings: np.ndarray) -> None:
    hand = state.hands[state.to_move]
    threshold = _discard_threshold(state) if state.discarding else 0.0
    for i, action in enumerate(actions):
        if action < EXCHANGE:
            slot, cell = divmod(action - PLACE, CELLS)
            ratings[i] = _rate_placement(state, nth(hand, slot), cell)
        elif action < DISCARD:
            given_up = _worth(state, rules.all_but_slot(hand, action - EXCHANGE))
            ratings[i] = (100 if given_up < EXCHANGE_BELOW else -100) - given_up
        elif action < KEEP:
            ratings[i] = threshold - _worth(state, only(nth(hand, action - DISCARD)))
        else:
            ratings[i] = -1000 if action == RETIRE else 0


@compiled
def _worth(state: State, tiles: int) -> float:
    frontier = town.frontier(state)
    worth = 0.0
    for tile in members(tiles):
        worth += WORTH_OF_CELLS[size(town.cells_for(state, tile, frontier))]
    return worth


@compiled
def _rate_placement(state: State, tile: int, cell: int) -> float:
    after = copy_of(state)
    town.put(after, tile, cell, False)
    frontier = town.frontier(after)
    room = 0.0
    for opponent in range(state.num_players):
        if opponent != state.to_move and state.out_order[opponent] == STILL_IN:
            for back in members(state.hands[opponent]):
                # Only the colour of an opponent's tile is visible, so treat it as face down.
                cells = size(town.cells_for_face_down(after, back, frontier))
                room += WORTH_OF_CELLS[cells] / size(state.hands[opponent])
    own = _worth(after, state.hands[state.to_move] & ~only(tile))
    return float(own - OPPONENT_ROOM * room + FRONTIER_CELL * size(frontier))


@compiled
def _discard_threshold(state: State) -> float:
    held, opponents, smallest = size(state.hands[state.to_move]), 0, rules.HAND
    for opponent in range(state.num_players):
        if opponent != state.to_move and state.out_order[opponent] == STILL_IN:
            opponents += 1
            smallest = min(smallest, size(state.hands[opponent]))
    if opponents == 0:
        return DISCARD_WHEN_ALONE
    threshold = (
        DISCARD_BASE + DISCARD_PER_TILE_HELD * held + DISCARD_PER_TILE_PLACED * size(state.placed)
    )
    threshold += DISCARD_TO_GO_OUT * (held == 1) + DISCARD_PER_SEAT_OUT * state.seats_out
    return float(threshold + DISCARD_PER_TILE_BEHIND * (held - smallest))
