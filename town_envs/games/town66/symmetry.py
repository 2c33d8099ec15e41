"""The symmetries of TOWN66: permuting the colours, permuting the shapes, and transposing the town.

A hand is sorted again after its colours and shapes are permuted, so its tiles may change their
order.
"""

import numpy as np

from town_envs.core.permutations import permute
from town_envs.games.tiles.observation import TILE_WIDTH
from town_envs.games.tiles.symmetry import (
    apply_to_tile,
    apply_to_tile_set,
    apply_to_town,
    draw_symmetry,
    map_cells,
)
from town_envs.games.tiles.town import CELLS, SIDE, TILES
from town_envs.games.town66.observation import AT, LAYOUT, MOVE_WIDTH
from town_envs.games.town66.options import Options
from town_envs.games.town66.rules import DISCARD, EXCHANGE, HAND, PLACE, SEATS
from town_envs.jit import State, compiled
from town_envs.jit.stack import empty

_HISTORY_AT = LAYOUT.size


def shared_options(variants: list[Options]) -> Options:
    """Return options whose symmetries hold in all `variants`. In TOWN66, any variant will do."""
    return variants[0]


@compiled
def apply(
    options: State, key: np.uint64, given: np.ndarray, out: np.ndarray, actions: np.ndarray
) -> None:
    symmetry, tiles = draw_symmetry(key, empty(TILE_WIDTH, np.int64)), empty(HAND, np.int64)
    apply_to_town(symmetry, given, out)
    apply_to_tile_set(symmetry, given, out, AT.unseen)
    for seat in range(SEATS):
        permute(out, AT.backs + SIDE * seat, given, AT.backs + SIDE * seat, symmetry.colours, 1)
    hidden_at = _HISTORY_AT + MOVE_WIDTH * options.history
    for end in range(_HISTORY_AT + MOVE_WIDTH, min(hidden_at, len(out)) + 1, MOVE_WIDTH):
        apply_to_tile(symmetry, out, end - TILE_WIDTH, given, end - TILE_WIDTH)
    for hand_at in range(hidden_at, len(out), TILES):
        apply_to_tile_set(symmetry, given, out, hand_at)

    for slot in range(HAND):
        at = AT.hand + TILE_WIDTH * slot
        apply_to_tile(symmetry, out, at, given, at)
        tiles[slot] = _tile_at(out, at)
    for slot in range(HAND):
        new_slot = 0
        for other in range(HAND):
            new_slot += tiles[other] < tiles[slot] + (other < slot)
        to, start = AT.hand + TILE_WIDTH * new_slot, AT.hand + TILE_WIDTH * slot
        apply_to_tile(symmetry, out, to, given, start)
        map_cells(symmetry, actions, PLACE + CELLS * slot, PLACE + CELLS * new_slot)
        actions[EXCHANGE + slot], actions[DISCARD + slot] = EXCHANGE + new_slot, DISCARD + new_slot


@compiled
def _tile_at(row: np.ndarray, at: int) -> int:
    """Decode the one-hot colour and shape that start at `row[at]` into a tile's number.

    If they are all 0, return `TILES`, so that an empty place in a hand sorts last.
    """
    colour = shape = 0
    is_held = False
    for kind in range(SIDE):
        colour = kind if row[at + kind] > row[at + colour] else colour
        shape = kind if row[at + SIDE + kind] > row[at + SIDE + shape] else shape
        is_held |= (row[at + kind] != 0) | (row[at + SIDE + kind] != 0)
    return SIDE * colour + shape if is_held else TILES
