"""Writes a player's information state, which is all that the player has seen, from TOWN66's log."""

import numpy as np

from town_envs.core.history import USED
from town_envs.core.words import word_table, write_word
from town_envs.games.tiles.notation import CELL_WORDS, TILE_NAMES, TILE_WORDS
from town_envs.games.tiles.town import COLOUR, SHAPE, copy_town
from town_envs.games.town66.log import (
    DISCARDED,
    EXCHANGES_AT_START,
    FIRST,
    KEPT,
    PLACED,
    kind_of,
    seat_of,
)
from town_envs.games.town66.observation import KINDS
from town_envs.games.town66.resampling import MAX_MOVES, retrace
from town_envs.games.town66.rules import SEATS, STILL_IN
from town_envs.jit import State, compiled
from town_envs.jit.bits import has, lowest, members, only
from town_envs.jit.stack import empty

_MOVERS, _KINDS = word_table(f"\n{seat}: " for seat in range(SEATS)), word_table(KINDS)
_BACKS, _DRAWS = word_table(f" {name[0]}?" for name in TILE_NAMES), word_table([", draws"])


@compiled
def recall(state: State, log: np.ndarray, seat: int, first: State, text: np.ndarray) -> int:
    words = log[FIRST : log[USED]]
    given, drawn = empty(MAX_MOVES, np.int64), empty(MAX_MOVES, np.int64)
    for other in range(SEATS):
        first.hands[other] = state.hands[other]
    retrace(first.hands, words, given, drawn)
    at = filled = movers = 0
    for move, word in enumerate(words):
        mover, kind = seat_of(word), kind_of(word)
        movers |= only(mover)
        at = write_word(text, write_word(text, at, _MOVERS[mover]), _KINDS[kind])
        at = _write_tiles(text, at, given[move], mover == seat or kind == PLACED)
        if kind == PLACED:
            tile = lowest(given[move])
            cell = lowest(state.with_colour[COLOUR[tile]] & state.with_shape[SHAPE[tile]])
            at, filled = write_word(text, at, CELL_WORDS[cell]), filled | only(cell)
        if drawn[move]:
            at = _write_tiles(text, write_word(text, at, _DRAWS[0]), drawn[move], mover == seat)
    copy_town(state, first, filled)
    _restore_out_order(state, first, movers)
    if len(words):
        first.to_move, first.exchanges = seat_of(words[0]), log[EXCHANGES_AT_START]
        first.discarding = kind_of(words[0]) in (DISCARDED, KEPT)
    else:
        first.to_move, first.exchanges = state.to_move, state.exchanges
        first.discarding = state.discarding
    return at


@compiled
def _write_tiles(text: np.ndarray, at: int, tiles: int, are_seen: bool) -> int:
    for tile in members(tiles):
        at = write_word(text, at, TILE_WORDS[tile] if are_seen else _BACKS[tile])
    return at


@compiled
def _restore_out_order(state: State, first: State, movers: int) -> None:
    """Record in `first`, the log's starting state, which players were already out of the game.

    They are the players who are out now and have no move in the log.
    """
    for seat in range(SEATS):
        first.out_order[seat] = STILL_IN
    for place in range(state.seats_out):
        for seat in range(state.num_players):
            if state.out_order[seat] == place and not has(movers, seat):
                first.out_order[seat] = first.seats_out
                first.seats_out += 1
