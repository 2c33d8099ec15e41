"""The TOWN66 heuristic.

Place so that one's other tiles still fit and the next seats' colours do not. Shed the worst tile
as the town gets crowded, and go out with the last one when it looks like getting stuck.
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

# A tile's first few cells matter most.
WORTH_OF_CELLS = 1 - 0.6 ** np.arange(CELLS + 1)

# Placing
OPPONENT_ROOM = 3.5
FRONTIER_CELL = 0.08
EXCHANGE_BELOW = 1.5

# Discarding: the urge to shed a tile, which must exceed its worth.
URGE_AT_FIRST = -3.4
URGE_PER_TILE_HELD = -0.38
URGE_TO_GO_OUT = -0.3
URGE_PER_TILE_PLACED = 0.265
URGE_PER_TILE_BEHIND = 0.85
URGE_PER_SEAT_OUT = 0.6
URGE_WHEN_ALONE = 10.0


@compiled
def rate_moves(state: State, actions: np.ndarray, ratings: np.ndarray) -> None:
    hand = state.hands[state.to_move]
    urge = _urge_to_discard(state) if state.discarding else 0.0
    for i, action in enumerate(actions):
        if action < EXCHANGE:
            slot, cell = divmod(action - PLACE, CELLS)
            ratings[i] = _rate_placement(state, nth(hand, slot), cell)
        elif action < DISCARD:
            given_up = _worth(state, rules.all_but_slot(hand, action - EXCHANGE))
            ratings[i] = (100 if given_up < EXCHANGE_BELOW else -100) - given_up
        elif action < KEEP:
            ratings[i] = urge - _worth(state, only(nth(hand, action - DISCARD)))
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
                # A face-down tile's cells depend on its colour alone, which is all that shows.
                cells = size(town.cells_for_face_down(after, back, frontier))
                room += WORTH_OF_CELLS[cells] / size(state.hands[opponent])
    own = _worth(after, state.hands[state.to_move] & ~only(tile))
    return float(own - OPPONENT_ROOM * room + FRONTIER_CELL * size(frontier))


@compiled
def _urge_to_discard(state: State) -> float:
    held, opponents, smallest = size(state.hands[state.to_move]), 0, rules.HAND
    for opponent in range(state.num_players):
        if opponent != state.to_move and state.out_order[opponent] == STILL_IN:
            opponents += 1
            smallest = min(smallest, size(state.hands[opponent]))
    if opponents == 0:
        return URGE_WHEN_ALONE
    urge = URGE_AT_FIRST + URGE_PER_TILE_HELD * held + URGE_PER_TILE_PLACED * size(state.placed)
    urge += URGE_TO_GO_OUT * (held == 1) + URGE_PER_SEAT_OUT * state.seats_out
    return float(urge + URGE_PER_TILE_BEHIND * (held - smallest))
