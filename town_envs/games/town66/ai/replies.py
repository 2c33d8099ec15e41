"""Computes features of how many of the current player's tiles still fit after one more placement.

That placement may be the player's own or an opponent's.

This module is part of version 1 of the move features, so its results must never change.
"""

import numpy as np

from town_envs.core.layout import Layout
from town_envs.games.tiles import town
from town_envs.games.tiles.town import (
    CELLS,
    COLOUR,
    EVERY_CELL,
    EVERY_TILE,
    FIRST_COLOUR,
    FIRST_SHAPE,
    ROW_AND_COLUMN,
    SHAPE,
    SIDE,
    TILES,
)
from town_envs.games.town66.ai.beliefs import chance_of_holding
from town_envs.games.town66.rules import STILL_IN
from town_envs.jit import State, compiled
from town_envs.jit.bits import has, members, only, size
from town_envs.jit.stack import zeros
from town_envs.jit.vectors import WIDTH

LAYOUT = Layout(
    (
        "own_next",
        (6,),
        "the best case after the mover's next placement: tiles that fit, and the probability "
        "that the next opponent is stuck",
    ),
    (
        "reply_odds",
        (5,),
        "the probabilities that an opponent can leave the mover no playable tile, at most one, "
        "or a tile that never fits",
    ),
    (
        "replies",
        (4,),
        "the own and the unseen tiles that fit after the next opponent's placement, on average",
    ),
)
AT = LAYOUT.starts()

# For each tile: the tiles that have the same colour or the same shape.
_CONFLICTING = FIRST_COLOUR << SIDE * COLOUR.astype(np.int64) | FIRST_SHAPE << SHAPE.astype(
    np.int64
)
_MIN_NOW, _MIN_EVER, _MIN_UNSEEN, _MAX_UNSEEN = range(0, 4 * TILES, TILES)
_BY_TILE = 4 * TILES


@compiled
def next_opponent(state: State) -> int:
    """Return the next opponent who is still playing, or 0 if there is none."""
    found = 0
    for opponent in range(state.num_players - 1, 0, -1):
        found = opponent if state.out_order[opponent] == STILL_IN else found
    return found


@compiled
def _fitting(fitters: np.ndarray, cells: int) -> int:
    tiles = 0
    for cell in members(cells):
        tiles |= fitters[cell]
    return tiles


@compiled
def describe(state: State, hand: int, unseen: int, held: np.ndarray, out: np.ndarray) -> None:
    empty, frontier = EVERY_CELL & ~state.occupied, town.frontier(state)
    fitters, counts = zeros(CELLS, np.int64), zeros(_BY_TILE, np.int8)
    for tile in members(EVERY_TILE & ~state.placed):
        counts[_MIN_NOW + tile] = counts[_MIN_EVER + tile] = TILES
        counts[_MIN_UNSEEN + tile] = TILES
        for cell in members(town.cells_for(state, tile, empty)):
            fitters[cell] |= only(tile)
    for cell in members(frontier):
        if not fitters[cell]:
            continue
        line, rest = ROW_AND_COLUMN[cell], empty & ~only(cell)
        reach = (frontier | town.neighbours(only(cell))) & rest
        now_apart, now_in_line = _fitting(fitters, reach & ~line), _fitting(fitters, reach & line)
        ever_apart = now_apart | _fitting(fitters, rest & ~reach & ~line)
        ever_in_line = now_in_line | _fitting(fitters, rest & ~reach & line)
        for tile in members(fitters[cell]):
            now = (now_apart | now_in_line & ~_CONFLICTING[tile]) & ~only(tile)
            ever = (ever_apart | ever_in_line & ~_CONFLICTING[tile]) & ~only(tile)
            if has(hand, tile):
                _note_own(state, hand, unseen, held, now, ever, out)
                continue
            for at, tiles in (_MIN_NOW, now & hand), (_MIN_EVER, ever & hand):
                counts[at + tile] = min(counts[at + tile], size(tiles))
            counts[_MIN_UNSEEN + tile] = min(counts[_MIN_UNSEEN + tile], size(now & unseen))
            counts[_MAX_UNSEEN + tile] = max(counts[_MAX_UNSEEN + tile], size(now & unseen))
    alive, playable = size(hand & _fitting(fitters, empty)), unseen & _fitting(fitters, frontier)
    _describe_opponents(state, unseen, held, playable, alive, counts, out)


@compiled
def _note_own(
    state: State, hand: int, unseen: int, held: np.ndarray, now: int, ever: int, out: np.ndarray
) -> None:
    stuck = 1 - chance_of_holding(state, held, next_opponent(state), now & unseen)
    draw, goes_on = size(now & unseen) / max(size(unseen), 1), (now & hand != 0) | (size(hand) == 1)
    figures = size(now & hand) / 2, size(ever & hand) / 2, 2 * draw, 2 * stuck
    for place, figure in enumerate((*figures, 2 * stuck * goes_on, 1.0 * goes_on)):
        out[AT.own_next + place] = max(out[AT.own_next + place], figure)


@compiled
def _describe_opponents(
    state: State,
    unseen: int,
    held: np.ndarray,
    playable: int,
    alive: int,
    counts: np.ndarray,
    out: np.ndarray,
) -> None:
    first, blocking, pinching, killing, weights = next_opponent(state), 0, 0, 0, 1e-6
    for tile in members(playable if first else 0):
        blocking |= (counts[_MIN_NOW + tile] == 0) << tile
        pinching |= (counts[_MIN_NOW + tile] <= 1) << tile
        killing |= (counts[_MIN_EVER + tile] < alive) << tile
        weight = held[WIDTH * tile + first]
        weights += weight
        for place in range(4):
            out[AT.replies + place] += weight * counts[TILES * place + tile]
    for place in range(4):
        out[AT.replies + place] /= weights * (2 if place < 2 else max(size(unseen), 1) / 2)
    for place, tiles in enumerate((blocking, pinching, killing)):
        out[AT.reply_odds + place] = 2 * chance_of_holding(state, held, first, tiles)
    for opponent in range(first + 1, state.num_players):
        if state.out_order[opponent] == STILL_IN:
            out[AT.reply_odds + 3] += chance_of_holding(state, held, opponent, blocking)
            out[AT.reply_odds + 4] += chance_of_holding(state, held, opponent, killing)
