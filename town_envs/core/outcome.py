"""Computes ranks and rewards from a game's standings."""

from typing import TYPE_CHECKING

import numpy as np

from town_envs.core.rng import derive, pick
from town_envs.core.state import NOBODY, end_game, is_legal, is_over
from town_envs.jit import State, compiled
from town_envs.jit.records import copy_state
from town_envs.jit.stack import zeros

if TYPE_CHECKING:
    from town_envs.core.game import History, Rules

MAX_SEATS = 8
REWARDS = ("rank", "win")
_VARIANT_KEY = 1 << 60  # an index in the game's random stream, far beyond those that play uses


@compiled
def write_ranks(rules: "Rules", state: State, ranks: np.ndarray) -> None:
    """Write each seat's rank, which is the number of seats that are ahead of it."""
    standings = zeros(MAX_SEATS, np.int64)
    for seat in range(state.num_players):
        standings[seat] = -(1 << 62) if seat == state.offender else rules.standing(state, seat)
    for seat in range(state.num_players):
        ranks[seat] = 0
        for other in range(state.num_players):
            ranks[seat] += standings[other] > standings[seat]


@compiled
def write_returns(rules: "Rules", state: State, returns: np.ndarray) -> None:
    """Write the total reward that each seat has received so far.

    In a solo game the total is the score. In a multiplayer game it is 0 until the game ends.
    """
    for seat in range(len(returns)):
        returns[seat] = 0
    if state.num_players == 1:
        returns[0] = rules.score(state, 0)
    elif state.offender != NOBODY:
        returns[state.offender] = -1
    elif is_over(state):
        ranks = zeros(MAX_SEATS, np.int64)
        write_ranks(rules, state, ranks)
        for seat in range(state.num_players):
            returns[seat] = _final_reward(state, ranks, ranks[seat])


@compiled
def _final_reward(state: State, ranks: np.ndarray, rank: int) -> float:
    seats = int(state.num_players)
    below = winners = 0
    for other in range(seats):
        below += ranks[other] > rank
        winners += ranks[other] == 0
    if not state.winner_takes_all:
        return (below - rank) / (seats - 1)
    if winners == seats:
        return 0.0
    return 1 / winners if rank == 0 else -1 / (seats - winners)


@compiled
def play_with_rewards(
    rules: "Rules",
    history: "History",
    state: State,
    log: np.ndarray,
    action: int,
    rewards: np.ndarray,
) -> None:
    """Make a move, and write each seat's reward. An illegal action forfeits the game."""
    score_before = rules.score(state, 0) if state.num_players == 1 else 0
    if is_legal(state, action):
        history.play(rules, state, action, log)
    elif not is_over(state):
        state.offender = state.to_move
        end_game(state)
    if state.num_players == 1:
        rewards[0] = rules.score(state, 0) - score_before
    else:
        write_returns(rules, state, rewards)


@compiled
def start(rules: "Rules", state: State) -> None:
    """Deal a new game, using the random key that is in the state."""
    state.offender = NOBODY
    state.to_move = 0
    rules.deal(state)


@compiled
def start_variant(rules: "Rules", state: State, blanks: State) -> None:
    """Draw one of `blanks`, the variants' blank states, and deal a new game under its rules.

    The deal is the one that the same key would give without variants.
    """
    key, seats = state.rng_key, state.num_players
    if len(blanks) > 1:
        copy_state(state, blanks[pick(derive(key, _VARIANT_KEY), len(blanks))])
        state.rng_key, state.num_players = key, seats
    start(rules, state)
    if len(blanks) > 1 and state.rng_key == key:  # Or a game without chance would keep its variant.
        state.rng_key = derive(key, _VARIANT_KEY + 1)
