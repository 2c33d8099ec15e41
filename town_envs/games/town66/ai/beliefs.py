"""Where the unseen tiles are likely to be: players keep the tiles that fit, and shed the others.

Part of version 1 of the move features, so it never changes.
"""

import numpy as np

from town_envs.core.rng import roll
from town_envs.games.tiles import town
from town_envs.games.tiles.town import COLOUR, EVERY_CELL, SIDE, TILES
from town_envs.games.town66 import rules
from town_envs.games.town66.rules import HAND, SEATS, STILL_IN
from town_envs.jit import State, compiled
from town_envs.jit.bits import lowest, members, only, size
from town_envs.jit.stack import empty
from town_envs.jit.vectors import WIDTH, all_of, larger, load, store, total

BAG = 0  # Among the holders it takes the place of seat 0, whose own tiles are no secret.

# How likely a rival is to hold a tile that fits nowhere, only later, on one cell now, or on more.
# The proportions are those of games between trained players.
_KEPT = np.array(
    [
        [50, 70, 38, 18],  # a seat that is out
        [2, 7, 12, 18],  # one that has shed a tile
        [4, 12, 15, 18],  # one with a full hand
    ]
)
_BY_USEFULNESS = WIDTH * _KEPT.shape[1]
_NEUTRAL, _SWEEPS, _TINY = 18, 3, 1e-9


@compiled
def _usefulness(state: State, tile: int) -> int:
    cells = town.cells_for(state, tile, EVERY_CELL & ~state.occupied)
    return int((cells != 0) + min(size(cells & town.frontier(state)), 2))


@compiled
def _habit(state: State, opponent: int) -> int:
    return int(
        (state.out_order[opponent] == STILL_IN) * (1 + (size(state.hands[opponent]) == HAND))
    )


@compiled
def locate(view: State, held: np.ndarray) -> None:
    """Write to `held[WIDTH * tile + holder]` the chance that a holder has an unseen tile.

    The weights are scaled in turn to each holder's count of a colour, and to one holder a tile.
    """
    unseen, counts = rules.unseen_by(view, 0), empty(WIDTH, np.float32)
    weights = empty(_BY_USEFULNESS, np.float32)
    for usefulness in range(_KEPT.shape[1]):
        store(weights, usefulness, all_of(_NEUTRAL))
        for opponent in range(1, view.num_players):
            weights[WIDTH * usefulness + opponent] = _KEPT[_habit(view, opponent), usefulness]
    for colour in range(SIDE):
        alike = town.tiles_of_colour(colour)
        store(counts, 0, all_of(0))
        counts[BAG] = size(rules.bag(view) & alike)
        for opponent in range(1, SEATS):
            counts[opponent] = size(view.hands[opponent] & alike)
        for tile in members(unseen & alike):
            store(held, tile, load(weights, _usefulness(view, tile)))
        for _ in range(_SWEEPS):
            sums = all_of(0)
            for tile in members(unseen & alike):
                sums += load(held, tile)
            scale = load(counts, 0) / larger(sums, _TINY)
            for tile in members(unseen & alike):
                scaled = load(held, tile) * scale
                store(held, tile, scaled / total(scaled))


@compiled
def chance_of_holding(view: State, held: np.ndarray, opponent: int, tiles: int) -> float:
    """That a rival has at least one of these unseen tiles."""
    none, hand = 1.0, view.hands[opponent] if opponent else 0
    for back in members(hand):
        alike, expected = town.tiles_of_colour(COLOUR[back]), 0.0
        for tile in members(tiles & alike):
            expected += held[WIDTH * tile + opponent]
        none *= max(1 - expected / size(hand & alike), 0.0)
    return 1 - none


@compiled
def resample(state: State, seat: int) -> None:
    """Like the rules' own, but a rival's tiles are drawn by how likely it is to have kept them."""
    unseen, usefulness = rules.unseen_by(state, seat), empty(TILES, np.int8)
    for tile in members(unseen):
        usefulness[tile] = _usefulness(state, tile)
    for opponent in range(state.num_players):
        if opponent != seat:
            kept, backs, state.hands[opponent] = (
                _KEPT[_habit(state, opponent)],
                state.hands[opponent],
                0,
            )
            for back in members(backs):
                alike, whole = unseen & town.tiles_of_colour(COLOUR[back]), 0
                for tile in members(alike):
                    whole += kept[usefulness[tile]]
                left = roll(state, whole)
                while left >= kept[usefulness[lowest(alike)]]:
                    left -= kept[usefulness[lowest(alike)]]
                    alike &= alike - 1
                state.hands[opponent] |= only(lowest(alike))
                unseen &= ~state.hands[opponent]
    rules.offer_moves(state)
