"""The symmetries of TOWN66 solo: permuting colours, shapes or stacks, and transposing the town."""

import numpy as np

from town_envs.core.permutations import draw_permutation, permute
from town_envs.games.tiles.observation import TILE_WIDTH
from town_envs.games.tiles.symmetry import (
    KEYS_USED,
    apply_to_cells,
    apply_to_tile,
    apply_to_tile_set,
    apply_to_town,
    draw_symmetry,
    map_cells,
)
from town_envs.games.tiles.town import CELLS
from town_envs.games.town66_solo.observation import AT, LAYOUT
from town_envs.games.town66_solo.options import Options
from town_envs.games.town66_solo.rules import FLIP, FULL_STACK, PLACE, PLACE_DOWN, STACKS
from town_envs.jit import State, compiled
from town_envs.jit.stack import empty

_HIDDEN_AT = LAYOUT.size


def shared_options(variants: list[Options]) -> Options:
    """Return options whose symmetries hold in all `variants`. In this game, any variant will do."""
    return variants[0]


@compiled
def apply(
    options: State, key: np.uint64, given: np.ndarray, out: np.ndarray, actions: np.ndarray
) -> None:
    symmetry, stacks = draw_symmetry(key, empty(TILE_WIDTH, np.int64)), empty(STACKS, np.int64)
    draw_permutation(key, KEYS_USED, stacks)
    apply_to_town(symmetry, given, out)
    apply_to_cells(symmetry, out, AT.face_down, given, AT.face_down)
    apply_to_tile_set(symmetry, given, out, AT.unseen)
    permute(out, AT.heights, given, AT.heights, stacks, 1)
    for old, new in enumerate(stacks):
        apply_to_tile(symmetry, out, AT.tops + TILE_WIDTH * new, given, AT.tops + TILE_WIDTH * old)
        for depth in range(FULL_STACK if len(out) > _HIDDEN_AT else 0):
            to = _HIDDEN_AT + TILE_WIDTH * (FULL_STACK * new + depth)
            start = _HIDDEN_AT + TILE_WIDTH * (FULL_STACK * old + depth)
            apply_to_tile(symmetry, out, to, given, start)
        map_cells(symmetry, actions, PLACE + CELLS * old, PLACE + CELLS * new)
        map_cells(symmetry, actions, PLACE_DOWN + CELLS * old, PLACE_DOWN + CELLS * new)
    map_cells(symmetry, actions, FLIP, FLIP)
