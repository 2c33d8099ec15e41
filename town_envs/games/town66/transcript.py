"""Writes a game of TOWN66 as a list of chance outcomes and actions. Each outcome is a tile."""

import functools

import numpy as np

from town_envs.core.game import Ruleset
from town_envs.core.states import States
from town_envs.games.tiles.notation import TILE_NAMES, tiles_in
from town_envs.games.tiles.town import CELLS, COLOUR, SHAPE, SIDE, TILES
from town_envs.games.town66.history import retraced
from town_envs.games.town66.log import DISCARDED, EXCHANGED, KEPT, PLACED, RETIRED
from town_envs.games.town66.options import Options
from town_envs.games.town66.rules import DISCARD, EXCHANGE, HAND, KEEP, PLACE, RETIRE, SEATS

OUTCOMES = TILES


def outcome_name(options: Options, earlier: int, outcome: int) -> str:
    return f"draw {TILE_NAMES[outcome]}"


def transcript(states: States, row: int) -> list[int]:
    (hands, moves), state = retraced(states, row), states.fields(row)
    cells = np.bitwise_and(state.with_colour[COLOUR], state.with_shape[SHAPE]).tolist()
    events = [tile for hand in hands for tile in tiles_in(hand)] + [cells.index(1)]
    for given, drawn, seat, kind in moves:
        hand, kept = hands[seat], hands[seat] & ~given
        if kind == PLACED:
            cell = cells[given.bit_length() - 1].bit_length() - 1
            events.append(PLACE + CELLS * _slot(hand, given) + cell)
        elif kind == EXCHANGED:
            events.append(EXCHANGE + (_slot(hand, kept) if kept else HAND - 1))
        elif kind == DISCARDED:
            events.append(DISCARD + _slot(hand, given))
        else:
            events.append(KEEP if kind == KEPT else RETIRE)
        events += tiles_in(drawn)
        hands[seat] = kept | drawn
    return events


def memory_size(ruleset: Ruleset) -> int:
    return 3 * ruleset.log_size


def memory(states: States, row: int, seat: int) -> list[float]:
    """Encode the past moves as `seat` saw them, with three numbers for each move.

    The numbers encode the kind of move together with its player, the tiles that left the hand, and
    the tiles that were drawn.
    """
    numbers = []
    for given, drawn, mover, kind in retraced(states, row)[1]:
        numbers += [
            (SEATS * kind + mover + 1) / (SEATS * (RETIRED + 1)),
            _as_number(given, mover == seat or kind == PLACED),
            _as_number(drawn, mover == seat),
        ]
    return numbers


@functools.cache
def _as_number(tiles: int, face_up: bool) -> float:
    """Encode a set of tiles as one number from 0 to 1, with one base-37 digit for each tile.

    If `face_up` is false, only the colours of the tiles are encoded.
    """
    digits = [1 + tile if face_up else 1 + SIDE * (tile // SIDE) for tile in tiles_in(tiles)]
    return sum(digit / (TILES + 1) ** place for place, digit in enumerate(digits, 1))


def _slot(hand: int, tile_bit: int) -> int:
    return (hand & tile_bit - 1).bit_count()
