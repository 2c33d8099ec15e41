"""The observation of TOWN66 solo."""

import numpy as np

from town_envs.core.layout import Layout
from town_envs.games.tiles.observation import TILE_WIDTH, TOWN, observe_town, tile_bits
from town_envs.games.tiles.town import CELLS, TILES
from town_envs.games.town66_solo.options import MAX_FLIPS, Options
from town_envs.games.town66_solo.rules import FULL_STACK, STACKS, flips_left, top, unseen
from town_envs.jit import State, compiled
from town_envs.jit.bits import write_bits

LAYOUT = TOWN + Layout(
    ("face_down", (6, 6), "row, column: 1 where the tile lies face down"),
    ("tops", (STACKS, TILE_WIDTH), "each stack's top tile: colour, then shape, both one-hot"),
    ("unseen", (6, 6), "colour, shape: 1 for a tile that lies below a top"),
    ("heights", (STACKS,), "tiles in each stack ÷ 12"),
    ("flips_left", (1,), "flips left ÷ 6"),
)
HIDDEN = Layout(
    (
        "stacks",
        (STACKS, FULL_STACK, TILE_WIDTH),
        "stack, depth from the top: the tile, as in `tops`",
    )
)
AT = LAYOUT.starts()
WRITE_ONLY = True
ALWAYS_WRITTEN = LAYOUT.size


def layout(options: Options) -> Layout:
    return LAYOUT


@compiled
def observe(state: State, seat: int, out: np.ndarray) -> None:
    observe_town(state, out)
    write_bits(out, AT.face_down, state.face_down, CELLS)
    write_bits(out, AT.unseen, unseen(state), TILES)
    tops = 0
    for stack in range(STACKS):
        if state.heights[stack] > 0:
            tops |= tile_bits(top(state, stack)) << TILE_WIDTH * stack
        out[AT.heights + stack] = state.heights[stack] * (1 / FULL_STACK)
    write_bits(out, AT.tops, tops, STACKS * TILE_WIDTH)
    out[AT.flips_left] = flips_left(state) * (1 / MAX_FLIPS)


@compiled
def reveal(state: State, out: np.ndarray) -> None:
    for stack in range(STACKS):
        for depth in range(state.heights[stack]):
            tile = state.stacks[stack, state.heights[stack] - 1 - depth]
            write_bits(out, TILE_WIDTH * (FULL_STACK * stack + depth), tile_bits(tile), TILE_WIDTH)
