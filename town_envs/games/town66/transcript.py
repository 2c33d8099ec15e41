"""A game of TOWN66 as its draws and actions. An outcome is a tile."""

import numpy as np

from town_envs.core.states import States
from town_envs.games.tiles.notation import TILE_NAMES, tiles_in
from town_envs.games.tiles.town import CELLS, COLOUR, SHAPE, TILES
from town_envs.games.town66.history import retraced
from town_envs.games.town66.log import DISCARDED, EXCHANGED, KEPT, PLACED
from town_envs.games.town66.options import Options
from town_envs.games.town66.rules import DISCARD, EXCHANGE, HAND, KEEP, PLACE, RETIRE

OUTCOMES = TILES


def outcome_name(options: Options, earlier: int, outcome: int) -> str:
    return f"draw {TILE_NAMES[outcome]}"


def transcript(states: States, row: int) -> list[int]:
    (hands, moves), state = retraced(states, row), states.fields(row)
    cells = np.bitwise_and(state.with_colour[COLOUR], state.with_shape[SHAPE]).tolist()
    told = [tile for hand in hands for tile in tiles_in(hand)] + [cells.index(1)]
    for given, drawn, seat, kind in moves:
        hand, kept = hands[seat], hands[seat] & ~given
        if kind == PLACED:
            cell = cells[given.bit_length() - 1].bit_length() - 1
            told.append(PLACE + CELLS * _slot(hand, given) + cell)
        elif kind == EXCHANGED:
            told.append(EXCHANGE + (_slot(hand, kept) if kept else HAND - 1))
        elif kind == DISCARDED:
            told.append(DISCARD + _slot(hand, given))
        else:
            told.append(KEEP if kind == KEPT else RETIRE)
        told += tiles_in(drawn)
        hands[seat] = kept | drawn
    return told


def _slot(hand: int, tile_bit: int) -> int:
    return (hand & tile_bit - 1).bit_count()
