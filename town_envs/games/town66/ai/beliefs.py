"""Estimates which opponent holds each hidden tile, or whether the tile is in the bag.

The estimate assumes that players keep tiles that fit the town and discard tiles that do not.

This module is part of version 1 of the move features, so its results must never change.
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

BAG = 0  # The bag takes the index of seat 0, because seat 0 knows its own tiles.

# How likely an opponent is to hold a tile. The columns are for a tile that fits nowhere, fits only
# later, fits one cell now, or fits several cells now. The proportions come from games between
# trained agents.
_HOLDING_WEIGHTS = np.array(
    [
        [50, 70, 38, 18],  # a seat that is out
        [2, 7, 12, 18],  # a seat that has discarded a tile
        [4, 12, 15, 18],  # a seat with a full hand
    ]
)
_BY_USEFULNESS = WIDTH * _HOLDING_WEIGHTS.shape[1]
_NEUTRAL, _SWEEPS, _TINY = 18, 3, 1e-9


@compiled
def _usefulness(state: State, tile: int) -> int:
    """Classify a tile by where it fits, and return that column of `_HOLDING_WEIGHTS`.

    0 is nowhere, 1 is only on cells that do not touch the town yet, 2 is on one cell now, and 3 is
    on several cells now.
    """
    cells = town.cells_for(state, tile, EVERY_CELL & ~state.occupied)
    return int((cells != 0) + min(size(cells & town.frontier(state)), 2))


@compiled
def _hand_status(state: State, opponent: int) -> int:
    """Classify an opponent, and return that row of `_HOLDING_WEIGHTS`.

    0 is out of the game, 1 is playing with fewer than four tiles, and 2 is playing with four.
    """
    return int(
        (state.out_order[opponent] == STILL_IN) * (1 + (size(state.hands[opponent]) == HAND))
    )


@compiled
def locate(view: State, held: np.ndarray) -> None:
    """Estimate where each tile is that seat 0 cannot see: in the bag, or in an opponent's hand.

    The probability goes to `held[WIDTH * tile + holder]`, where `holder` is an opponent's seat, or
    0 for the bag.

    This is iterative proportional fitting. The weights are scaled alternately so that each holder
    has its known number of tiles of each colour, and so that each tile has one holder.
    """
    unseen, counts = rules.unseen_by(view, 0), empty(WIDTH, np.float32)
    weights = empty(_BY_USEFULNESS, np.float32)
    for usefulness in range(_HOLDING_WEIGHTS.shape[1]):
        store(weights, usefulness, all_of(_NEUTRAL))
        for opponent in range(1, view.num_players):
            weights[WIDTH * usefulness + opponent] = _HOLDING_WEIGHTS[
                _hand_status(view, opponent), usefulness
            ]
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
    """Return the probability that an opponent has at least one of these unseen tiles."""
    none, hand = 1.0, view.hands[opponent] if opponent else 0
    for back in members(hand):
        alike, expected = town.tiles_of_colour(COLOUR[back]), 0.0
        for tile in members(tiles & alike):
            expected += held[WIDTH * tile + opponent]
        none *= max(1 - expected / size(hand & alike), 0.0)
    return 1 - none


@compiled
def resample(state: State, seat: int) -> None:
    """Deal the opponents of `seat` random tiles of the colours that they hold now.

    Unlike `rules.resample`, this favours the tiles that a good player would have kept.
    """
    unseen, usefulness = rules.unseen_by(state, seat), empty(TILES, np.int8)
    for tile in members(unseen):
        usefulness[tile] = _usefulness(state, tile)
    for opponent in range(state.num_players):
        if opponent != seat:
            kept, backs, state.hands[opponent] = (
                _HOLDING_WEIGHTS[_hand_status(state, opponent)],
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
