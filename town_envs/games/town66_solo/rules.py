"""The rules of TOWN66 solo."""

import numpy as np

from town_envs.core.rng import draw_among
from town_envs.core.state import allow, end_game, forget_moves, state_dtype
from town_envs.games.tiles import town
from town_envs.games.tiles.town import CELLS, EVERY_TILE, TILES, TOWN_FIELDS
from town_envs.games.town66_solo.options import Options
from town_envs.jit import State, compiled
from town_envs.jit.bits import members, only, size
from town_envs.jit.stack import zeros

STACKS = 3
FULL_STACK = 12

PLACE = 0  # + 36 * stack + cell
PLACE_DOWN = PLACE + STACKS * CELLS  # + 36 * stack + cell
FLIP = PLACE_DOWN + STACKS * CELLS  # + cell
ACTIONS = FLIP + CELLS

STATE = state_dtype(
    ACTIONS,
    [
        ("flips", np.int8),
        ("heights", np.int8, (STACKS,)),
        ("stacks", np.uint8, (STACKS, FULL_STACK)),  # bottom tile first
        *TOWN_FIELDS,
    ],
)


def action_count(options: Options) -> int:
    return ACTIONS


def configure(state: State, options: Options) -> None:
    state.flips = options.flips


@compiled
def top(state: State, stack: int) -> int:
    return int(state.stacks[stack, state.heights[stack] - 1])


@compiled
def flips_left(state: State) -> int:
    return int(state.flips - size(state.face_down))


@compiled
def shuffle_into_stacks(state: State, tiles: int, tops_kept: int) -> None:
    pile, count = zeros(TILES, np.uint8), 0
    for tile in members(tiles):
        pile[count] = tile
        count += 1
    for stack in range(STACKS):
        for level in range(state.heights[stack] - tops_kept):
            drawn = draw_among(state, pile, count)
            count -= 1
            state.stacks[stack, level] = pile[drawn]
            pile[drawn] = pile[count]


@compiled
def deal(state: State) -> None:
    town.clear(state)
    for stack in range(STACKS):
        state.heights[stack] = FULL_STACK
    shuffle_into_stacks(state, EVERY_TILE, 0)
    offer_moves(state)


@compiled
def offer_moves(state: State) -> None:
    forget_moves(state)
    frontier = town.frontier(state)
    may_flip = flips_left(state) > 0 and state.occupied != 0
    anywhere = 0
    for stack in range(STACKS):
        if state.heights[stack] > 0:
            face_up = town.cells_for(state, top(state, stack), frontier)
            face_down = town.cells_for_face_down(state, top(state, stack), frontier) * may_flip
            allow(state, PLACE + CELLS * stack, face_up)
            allow(state, PLACE_DOWN + CELLS * stack, face_down)
            anywhere |= face_up | face_down
    allow(state, FLIP, (state.occupied & ~state.face_down) * may_flip)
    if anywhere == 0:
        end_game(state)


@compiled
def change_town(state: State, action: int) -> None:
    """Apply a move to the town, without removing the tile from its stack."""
    if action >= FLIP:
        town.turn_face_down(state, action - FLIP)
    else:
        town.put(state, top(state, stack_of(action)), action % CELLS, action >= PLACE_DOWN)


@compiled
def stack_of(placement: int) -> int:
    return placement // CELLS % STACKS


@compiled
def play(state: State, action: int) -> None:
    change_town(state, action)
    if action < FLIP:
        state.heights[stack_of(action)] -= 1
    offer_moves(state)


@compiled
def score(state: State, seat: int) -> int:
    return int(size(state.occupied))


@compiled
def standing(state: State, seat: int) -> int:
    return score(state, seat)


@compiled
def unseen(state: State) -> int:
    seen = state.placed
    for stack in range(STACKS):
        if state.heights[stack] > 0:
            seen |= only(top(state, stack))
    return int(EVERY_TILE & ~seen)


@compiled
def resample(state: State, seat: int) -> None:
    shuffle_into_stacks(state, unseen(state), 1)
