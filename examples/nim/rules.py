"""The rules of Nim. Taking `stones` from `heap` is the action `TALLEST * heap + stones - 1`."""

import numpy as np

from town_envs.gamekit import (
    State,
    allow,
    compiled,
    end_game,
    forget_moves,
    only,
    roll,
    seat_after,
    state_dtype,
)

from .options import Options

HEAPS = 3
TALLEST = 7
STATE = state_dtype(HEAPS * TALLEST, [("heaps", np.int8, (HEAPS,)), ("winner", np.int8)])


def action_count(options: Options) -> int:
    return HEAPS * TALLEST


def configure(state: State, options: Options) -> None:
    state.winner = -1


@compiled
def deal(state: State) -> None:
    state.winner = -1
    for heap in range(HEAPS):
        state.heaps[heap] = 1 + roll(state, TALLEST)
    offer_moves(state)


@compiled
def offer_moves(state: State) -> None:
    forget_moves(state)
    for heap in range(HEAPS):
        allow(state, TALLEST * heap, only(state.heaps[heap]) - 1)


@compiled
def play(state: State, action: int) -> None:
    state.heaps[action // TALLEST] -= action % TALLEST + 1
    if state.heaps[0] + state.heaps[1] + state.heaps[2] == 0:
        state.winner = state.to_move
        end_game(state)
    else:
        state.to_move = seat_after(state, state.to_move)
        offer_moves(state)


@compiled
def score(state: State, seat: int) -> int:
    return 1 if seat == state.winner else 0


standing = score


@compiled
def resample(state: State, seat: int) -> None:
    """Do nothing, because Nim has no hidden information."""
