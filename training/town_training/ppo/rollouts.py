"""Whole games of self-play in compiled code, with the features of the learner's moves kept.

A game depends only on its number and the rollout's key. Threads take games as they come free, and
the rollout is the first so many games, so it is the same for any number of threads. No game is
left in progress, so there is none to save.
"""

from typing import Any, NamedTuple

import numpy as np

from town_envs.agents.simple import best_rated_move, tactics_of
from town_envs.core.game import Game
from town_envs.core.outcome import MAX_SEATS, start, write_returns
from town_envs.core.rng import derive, pick
from town_envs.core.state import is_over, random_move
from town_envs.jit import Kernel, State, compiled, kernel
from town_envs.jit.atomic import atomic_add
from town_envs.jit.matmul import copy_rows
from town_envs.jit.stack import copy_of, zeros
from town_envs.network import scorer
from town_envs.network.layers import Network, Work, argmax, sample_from
from town_training.self_play.league import seat_agents

# How an opponent moves. The last two are networks that read another version of the features.
LEARNER, SAMPLING, LIKELIEST, GREEDY, RANDOM, OTHER_SAMPLING, OTHER_LIKELIEST = range(7)
MAX_OPPONENTS = 8
GAMES, FINISHED, SAMPLES, ROWS, OTHER_MOVES, OVERFLOWED = range(6)  # the counters

SAMPLE = np.dtype(
    [
        ("game", np.int32),
        ("previous", np.int32),  # the game's sample before this one, or -1
        ("row", np.int64),  # of the position's mean; the moves' differences follow
        ("moves", np.int16),
        ("chosen", np.int16),
        ("action", np.int16),
        ("seat", np.int8),
        ("seats", np.int8),
        ("is_own_seat", np.bool_),  # whether this is the seat that the learner plays for certain
        ("log_prob", np.float32),
        ("value", np.float32),
        ("cumulative_reward", np.float32),  # to the seat so far
        ("advantage", np.float32),
        ("outcome", np.float32, (MAX_SEATS,)),  # by seat
        ("returns", np.float32, (MAX_SEATS,)),  # from this seat on
    ],
    align=True,
)


class Opponents(NamedTuple):
    networks: tuple[Network, ...]  # the learner's, and MAX_OPPONENTS more
    kinds: np.ndarray
    shares: np.ndarray  # cumulative


class Rollout(NamedTuple):
    samples: State
    states: State  # each sample's position
    rows: np.ndarray
    counters: np.ndarray


@compiled
def _keep(rollout: Rollout, state: State, work: Work, count: int, chosen: int) -> int:
    """The new sample's index, or -1 if there is no room."""
    index = atomic_add(rollout.counters, SAMPLES, 1)
    row = atomic_add(rollout.counters, ROWS, count + 1)
    if index >= len(rollout.samples) or row + count >= len(rollout.rows):
        return -1
    copy_rows(rollout.rows[row : row + count + 1], work.inputs)
    sample, rollout.states[index] = rollout.samples[index], state
    sample.row, sample.moves, sample.chosen, sample.action = (
        row,
        count,
        chosen,
        work.actions[chosen],
    )
    sample.seat, sample.seats = state.to_move, state.num_players
    sample.log_prob, sample.value = work.priors[chosen], work.values[state.to_move]
    return int(index)


@kernel
def collect(game: Game, features: Any, other_features: Any) -> Kernel:
    rules, tactics, is_mixed = game.rules, tactics_of(game), other_features is not features

    def collect(
        rulesets: State,
        key: np.uint64,
        size: int,
        opponents: Opponents,
        rollout: Rollout,
        works: Any,
    ) -> None:
        counters, (work, other_work) = rollout.counters, works
        seated, cumulative_reward = zeros(MAX_SEATS, np.int64), zeros(MAX_SEATS, np.float64)
        while atomic_add(counters, FINISHED, 0) < size and not atomic_add(counters, OVERFLOWED, 0):
            number = atomic_add(counters, GAMES, 1)
            stream = derive(key, number)
            state = copy_of(rulesets[pick(derive(stream, 0), len(rulesets))])
            state.rng_key = derive(stream, 1)
            start(rules, state)
            own_seat = seat_agents(
                opponents.shares, int(state.num_players), derive(stream, 2), seated
            )
            last, kept, turn = -1, 0, 0
            write_returns(rules, state, cumulative_reward)
            while not is_over(state):
                agent, rng_key = seated[state.to_move], derive(stream, 3 + turn)
                kind, network = opponents.kinds[agent], opponents.networks[agent]
                if kind == RANDOM:
                    action = random_move(state, rng_key)
                elif kind == GREEDY:
                    action = best_rated_move(tactics, state, rng_key, work.actions, work.priors)
                elif kind >= OTHER_SAMPLING:
                    count = 0
                    if is_mixed:
                        count = scorer.policy_and_value(other_features, network, state, other_work)
                    priors = other_work.priors[:count]
                    chosen = (
                        argmax(priors) if kind == OTHER_LIKELIEST else sample_from(priors, rng_key)
                    )
                    action = other_work.actions[chosen]
                else:
                    priors = work.priors[: scorer.policy_and_value(features, network, state, work)]
                    chosen = argmax(priors) if kind == LIKELIEST else sample_from(priors, rng_key)
                    action = work.actions[chosen]
                    if kind == LEARNER:
                        index = _keep(rollout, state, work, len(priors), chosen)
                        if index < 0:
                            atomic_add(counters, OVERFLOWED, 1)
                            return
                        sample = rollout.samples[index]
                        sample.game, sample.previous = number, last
                        sample.is_own_seat, sample.cumulative_reward = (
                            state.to_move == own_seat,
                            cumulative_reward[state.to_move],
                        )
                        last, kept = index, kept + 1
                rules.play(state, action)
                write_returns(rules, state, cumulative_reward)
                turn += 1
            while last >= 0:
                for seat in range(state.num_players):
                    rollout.samples[last].outcome[seat] = cumulative_reward[seat]
                last = rollout.samples[last].previous
            atomic_add(counters, OTHER_MOVES, turn - kept)
            atomic_add(counters, FINISHED, kept)

    return collect
