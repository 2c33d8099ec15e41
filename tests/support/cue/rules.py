import numpy as np

from town_envs.gamekit import allow, compiled, end_game, forget_moves, roll, state_dtype

OPTIONS = "delayed", "noisy", "unpaid", "lopsided"
STATE = state_dtype(2, [(name, np.int16) for name in ("cue", "coin", "turn", "points", *OPTIONS)])


def action_count(options):
    return 2


def configure(state, options):
    for name in OPTIONS:
        setattr(state, name, getattr(options, name))


@compiled
def deal(state):
    state.cue, state.turn, state.points = roll(state, 2 - state.lopsided), 0, 0
    resample(state, 0)
    offer_moves(state)


@compiled
def offer_moves(state):
    forget_moves(state)
    allow(state, 0, 1 if state.turn < state.delayed else 3)


@compiled
def play(state, action):
    state.turn += 1
    if state.turn > state.delayed:
        state.points = (action == state.cue) * (1 - state.unpaid) + 1000 * state.coin
        end_game(state)
    else:
        offer_moves(state)


@compiled
def score(state, seat):
    return state.points


standing = score


@compiled
def resample(state, seat):
    state.coin = roll(state, 1 + state.noisy)
