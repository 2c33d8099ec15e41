"""Determinization that is consistent with the whole game so far.

This module samples a past, which is a history of the game that one seat cannot tell from the real
history. The colours of all tiles are public, so every such past is equally likely.

First the other hands are dealt, and then the game is rewound. To undo a draw, an opponent puts back
any tile of the colour that it drew. To undo a discard or an exchange, the opponent takes any tile
of that colour from the bag. A past is rejected if a tile that the seat itself discarded or
exchanged is not in the bag, if an exchange needs three tiles of one shape and there are none, or if
an opponent retired while holding a tile that fitted.

Colours are independent of each other unless an opponent's exchange links them, so each group of
linked colours is sampled separately. A group that is rejected `EXACT_TRIES` times is repaired one
move at a time instead, which is not exactly uniform.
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
_EVERY_MOVE, _CONSISTENT = -1, -1


class _Past(NamedTuple):
    """A game's history: each move's log entry, and the tiles that left and entered the hand."""

    words: np.ndarray
    given: np.ndarray
    drawn: np.ndarray
    fitted: np.ndarray  # for each seat that retired: the tiles that fitted, which it cannot hold


@compiled
def retrace(hands: np.ndarray, words: np.ndarray, given: np.ndarray, drawn: np.ndarray) -> None:
    """Undo the logged moves in `hands`, so that it holds the hands at the start of the game.

    For each move, `given` receives the tiles that left the hand, and `drawn` those that entered it.
    """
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
            if failed == _CONSISTENT:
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
    """Replace each tile whose shape `seat` has not seen by a placeholder of the same colour.

    `groups[colour]` receives the tiles of all colours that must be sampled together with that
    colour. `past.fitted` receives the tiles that each retired opponent cannot hold.
    """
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
    """Sample the hidden tiles of the colours in `group`, undoing the moves from last to first.

    The colours in `fresh` are sampled again at move `at`. All other choices are kept where
    possible. Return the move that could not be undone, or `_CONSISTENT` if there is none.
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
            drawn = _same_colours(state, drawn, hands[mover], anew)
        bag |= drawn
        if mover != seat and not is_placed and given:
            is_of_a_shape = size(word >> COLOURS_AT & SIX_BITS) > 1
            given = (
                _same_shape(state, given, bag, anew)
                if is_of_a_shape
                else _same_colours(state, given, bag, anew)
            )
        past.given[move] = past.given[move] & ~group | given
        past.drawn[move] = past.drawn[move] & ~group | drawn
        if given & ~bag and not is_placed:
            return move
        bag &= ~given
        hands[mover] = hands[mover] & ~drawn | given
    return _CONSISTENT


@compiled
def _deal(state: State, seat: int, fitted: np.ndarray, group: int, fresh: int) -> int:
    """Deal the opponents new random tiles in place of their tiles of the colours in `fresh`.

    Return the tiles of `group` that are then in the bag.
    """
    unseen = rules.unseen_by(state, seat)
    for first in members(fresh & FIRST_SHAPE):
        colour, wrong = town.tiles_of_colour(COLOUR[first]), 1
        while wrong:
            left, wrong = unseen, 0
            for opponent in range(state.num_players):
                if opponent != seat:
                    dealt = _same_colours(state, state.hands[opponent] & colour, left, colour)
                    state.hands[opponent] = state.hands[opponent] & ~colour | dealt
                    left, wrong = left & ~dealt, wrong | dealt & fitted[opponent]
    return rules.bag(state) & group


@compiled
def _same_colours(state: State, tiles: int, among: int, fresh: int) -> int:
    """Choose tiles from `among` with the same number of each colour as `tiles`.

    Each of `tiles` that is in `among` and not in `fresh` is chosen again. The other choices are
    random.
    """
    chosen = tiles & among & ~fresh
    for back in members(tiles & ~chosen):
        chosen |= only(draw_from(state, among & ~chosen & town.tiles_of_colour(COLOUR[back])))
    return chosen


@compiled
def _same_shape(state: State, tiles: int, bag: int, fresh: int) -> int:
    """Sample the three tiles of an exchange: they have one shape, and the colours of `tiles`.

    To keep the sampling of histories uniform, the number of choices depends only on public
    information. So some choices give tiles that are not in the bag, and the caller rejects those.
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
    """Replace tiles by the lowest-numbered tiles of the same colours, which hides their shapes."""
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
    """Return the tiles that had a legal cell when the town had only the tiles in `placed`."""
    then, fitting = copy_of(state), 0
    town.clear(then)
    for tile in members(placed):
        cell = lowest(state.with_colour[COLOUR[tile]] & state.with_shape[SHAPE[tile]])
        town.put(then, tile, cell, False)
    frontier = town.frontier(then)
    for tile in members(EVERY_TILE & ~placed):
        fitting |= only(tile) * (town.cells_for(then, tile, frontier) != 0)
    return fitting
