import numpy as np

from town_envs.gamekit import (
    allow,
    compiled,
    draw_from,
    end_game,
    forget_moves,
    only,
    roll,
    state_dtype,
)

PASS, BET = range(2)
STATE = state_dtype(
    2, [("cards", np.int8, (2,)), *((name, np.int8) for name in ("turn", "bet", "winner"))]
)


def action_count(options):
    return 2


def configure(state, options):
    pass


@compiled
def deal(state):
    state.cards[0], state.turn, state.bet, state.winner = roll(state, 3), 0, 0, -1
    resample(state, 0)
    offer_moves(state)


@compiled
def offer_moves(state):
    forget_moves(state)
    allow(state, PASS, 3)


@compiled
def play(state, action):
    if state.bet or (state.turn == 1 and action == PASS):
        folds = state.bet and action == PASS
        taker = 1 - state.to_move if folds else int(state.cards[1] > state.cards[0])
        state.winner = taker if roll(state, 4) < 3 + action else 1 - taker
        end_game(state)
    else:
        state.bet, state.turn, state.to_move = action, state.turn + 1, 1 - state.to_move


@compiled
def score(state, seat):
    return int(seat == state.winner)


standing = score


@compiled
def resample(state, seat):
    state.cards[1 - seat] = draw_from(state, 7 & ~only(state.cards[seat]))
