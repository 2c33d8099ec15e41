"""Determinization that heeds the whole game: it draws a past that looks the same to the seat.

Colours are public, so every such past is equally likely by chance. The other hands are dealt, and
the game is rewound: a rival puts back any tile of the colour that it drew, and takes back any of
the colour that it returned. A past is rejected if a tile that the seat itself returned is not in
the bag, if an exchange finds no three of a shape, or if a retired rival held a tile that fitted.

Colours are independent unless a rival's exchange joins them, so each group is rejected on its own.
A group that fails `EXACT_TRIES` times is repaired one move at a time, which is not quite uniform.
"""

from typing import NamedTuple

import numpy as np

from town_envs.core.rng import draw_from, roll
from town_envs.games.tiles import town
from town_envs.games.tiles.town import COLOUR, EVERY_TILE, FIRST_SHAPE, SHAPE, SIDE
from town_envs.games.town66 import rules
from town_envs.games.town66.log import (
    COLOURS_AT,
    PLACED,
    RETIRED,
    SIX_BITS,
    drawn_in,
    given_in,
    kind_of,
    seat_of,
    word_for,
)
from town_envs.games.town66.rules import SEATS
from town_envs.jit import State, compiled
from town_envs.jit.bits import lowest, members, nth, only, size
from town_envs.jit.stack import copy_of, empty, zeros

EXACT_TRIES = 2000
MAX_MOVES = 4096
_EVERY_MOVE, _HOLDS = -1, -1


class _Past(NamedTuple):
    """For each move, its word and its sets of tiles."""

    words: np.ndarray
    given: np.ndarray
    drawn: np.ndarray
    fitted: np.ndarray  # for each seat that retired, the tiles that it cannot have held


@compiled
def retrace(hands: np.ndarray, words: np.ndarray, given: np.ndarray, drawn: np.ndarray) -> None:
    """Take the hands back to the start, and write each move's tiles."""
    for move in range(len(words) - 1, -1, -1):
        word = np.int64(words[move])
        seat = seat_of(word)  # type: ignore[arg-type]
        given[move], drawn[move] = given_in(word), drawn_in(word, hands[seat])  # type: ignore[arg-type]
        hands[seat] = hands[seat] & ~drawn[move] | given[move]


@compiled
def resample(state: State, seat: int, words: np.ndarray) -> None:
    given, drawn = empty(MAX_MOVES, np.int64), empty(MAX_MOVES, np.int64)
    past, groups = _Past(words, given, drawn, zeros(SEATS, np.int64)), empty(SIDE, np.int64)
    retrace(copy_of(state).hands, words, given, drawn)
    _forget_shapes(state, seat, past, groups)
    left = EVERY_TILE
    while left:
        group = groups[COLOUR[lowest(left)]]
        left &= ~group
        tries, fresh, at = 0, group, _EVERY_MOVE
        while True:
            failed, tries = _rewind(state, seat, past, group, fresh, at), tries + 1
            if failed == _HOLDS:
                break
            if tries >= EXACT_TRIES:
                fresh = _colours_of(given[failed]) if roll(state, 4) else group
                reach = roll(state, only(roll(state, 13)))
                at = failed + reach % (len(words) + 1 - failed)
    _rewrite(copy_of(state).hands, past)
    if state.to_move >= 0:
        rules.offer_moves(state)


@compiled
def _forget_shapes(state: State, seat: int, past: _Past, groups: np.ndarray) -> None:
    """Leave only what the seat has seen, and find the groups of colours and what had fitted."""
    for colour in range(SIDE):
        groups[colour] = town.tiles_of_colour(colour)
    for opponent in range(state.num_players):
        if opponent != seat:
            state.hands[opponent] = _backs(state.hands[opponent])
    placed = state.placed
    for move in range(len(past.words) - 1, -1, -1):
        mover, kind = seat_of(past.words[move]), kind_of(past.words[move])
        placed &= ~past.given[move] if kind == PLACED else EVERY_TILE
        if mover == seat:
            continue
        past.drawn[move] = _backs(past.drawn[move])
        if kind == RETIRED:
            past.fitted[mover] = _fitting(state, placed)
        elif kind != PLACED:
            past.given[move], joined = _backs(past.given[move]), 0
            for back in members(past.given[move]):
                joined |= groups[COLOUR[back]]
            for first in members(joined & FIRST_SHAPE):
                groups[COLOUR[first]] = joined


@compiled
def _rewind(state: State, seat: int, past: _Past, group: int, fresh: int, at: int) -> int:
    """Choose a group's tiles from the present back, and return the move that fails, if any.

    The colours of `fresh` are drawn anew at the move `at`. Other choices stand where they can.
    """
    moves, hands = len(past.words), empty(SEATS, np.int64)
    bag = _deal(state, seat, past.fitted, group, fresh * (at in (_EVERY_MOVE, moves)))
    for opponent in range(SEATS):
        hands[opponent] = state.hands[opponent] & group
    for move in range(moves - 1, -1, -1):
        given, drawn = past.given[move] & group, past.drawn[move] & group
        if not given | drawn:
            continue
        word, anew = past.words[move], fresh * (at in (_EVERY_MOVE, move))
        mover, is_placed = seat_of(word), kind_of(word) == PLACED
        if mover != seat:
            drawn = _alike(state, drawn, hands[mover], anew)
        bag |= drawn
        if mover != seat and not is_placed and given:
            is_of_a_shape = size(word >> COLOURS_AT & SIX_BITS) > 1
            given = (
                _of_a_shape(state, given, bag, anew)
                if is_of_a_shape
                else _alike(state, given, bag, anew)
            )
        past.given[move] = past.given[move] & ~group | given
        past.drawn[move] = past.drawn[move] & ~group | drawn
        if given & ~bag and not is_placed:
            return move
        bag &= ~given
        hands[mover] = hands[mover] & ~drawn | given
    return _HOLDS


@compiled
def _deal(state: State, seat: int, fitted: np.ndarray, group: int, fresh: int) -> int:
    """Deal the rivals their tiles of the colours in `fresh`, and return the group's bag."""
    unseen = rules.unseen_by(state, seat)
    for first in members(fresh & FIRST_SHAPE):
        colour, wrong = town.tiles_of_colour(COLOUR[first]), 1
        while wrong:
            left, wrong = unseen, 0
            for opponent in range(state.num_players):
                if opponent != seat:
                    dealt = _alike(state, state.hands[opponent] & colour, left, colour)
                    state.hands[opponent] = state.hands[opponent] & ~colour | dealt
                    left, wrong = left & ~dealt, wrong | dealt & fitted[opponent]
    return rules.bag(state) & group


@compiled
def _alike(state: State, tiles: int, among: int, fresh: int) -> int:
    """As many of each colour as `tiles` has."""
    chosen = tiles & among & ~fresh
    for back in members(tiles & ~chosen):
        chosen |= only(draw_from(state, among & ~chosen & town.tiles_of_colour(COLOUR[back])))
    return chosen


@compiled
def _of_a_shape(state: State, tiles: int, bag: int, fresh: int) -> int:
    """Three of one shape, in the colours of `tiles`. They may not all be in the bag.

    Each choice must have the same chance in every past, so their number is one that all can see.
    """
    if not tiles & (fresh | ~bag):
        return tiles
    shapes, fewest = SIX_BITS, SIDE
    for tile in members(tiles):
        there = bag >> SIDE * COLOUR[tile] & SIX_BITS
        shapes, fewest = shapes & there, min(fewest, size(there))
    choice = roll(state, fewest)
    shape = nth(shapes, choice) if choice < size(shapes) else lowest(~shapes)
    return int(tiles >> SHAPE[lowest(tiles)] << shape)


@compiled
def _rewrite(hands: np.ndarray, past: _Past) -> None:
    for move in range(len(past.words) - 1, -1, -1):
        word, given, drawn = np.int64(past.words[move]), past.given[move], past.drawn[move]
        seat = seat_of(word)  # type: ignore[arg-type]
        past.words[move] = word_for(seat, kind_of(word), given, drawn, hands[seat])  # type: ignore[arg-type]
        hands[seat] = hands[seat] & ~drawn | given


@compiled
def _backs(tiles: int) -> int:
    """The lowest tiles of the same colours."""
    backs = 0
    for tile in members(tiles):
        backs |= only(lowest(town.tiles_of_colour(COLOUR[tile]) & ~backs))
    return backs


@compiled
def _colours_of(tiles: int) -> int:
    colours = 0
    for tile in members(tiles):
        colours |= town.tiles_of_colour(COLOUR[tile])
    return colours


@compiled
def _fitting(state: State, placed: int) -> int:
    """The tiles that fitted the town when it had only those in `placed`."""
    then, fitting = copy_of(state), 0
    town.clear(then)
    for tile in members(placed):
        cell = lowest(state.with_colour[COLOUR[tile]] & state.with_shape[SHAPE[tile]])
        town.put(then, tile, cell, False)
    frontier = town.frontier(then)
    for tile in members(EVERY_TILE & ~placed):
        fitting |= only(tile) * (town.cells_for(then, tile, frontier) != 0)
    return fitting
