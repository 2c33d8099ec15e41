"""Playing whole self-play games in compiled code, and storing the features of the learner's moves.

A game depends only on its number and on the rollout's random key. Each thread takes the next game
number when the thread is free. The rollout consists of the lowest-numbered games, so it is the same
for any number of threads. Every game is played to its end, so a checkpoint has no unfinished game
to save.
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

# The ways in which a seat chooses its moves. The last two are for networks that read a different
# version of the move features than the learner.
LEARNER, SAMPLING, LIKELIEST, GREEDY, RANDOM, OTHER_SAMPLING, OTHER_LIKELIEST = range(7)
MAX_OPPONENTS = 8
# indices into `Rollout.counters`
GAMES, FINISHED, SAMPLES, ROWS, OTHER_MOVES, OVERFLOWED = range(6)

SAMPLE = np.dtype(
    [
        ("game", np.int32),
        ("previous", np.int32),  # the index of the game's previous sample, or -1
        # the row of the position's mean features, followed by a row for each move
        ("row", np.int64),
        ("moves", np.int16),
        ("chosen", np.int16),
        ("action", np.int16),
        ("seat", np.int8),
        ("seats", np.int8),
        # whether this is the game's one seat that is reserved for the learner
        ("is_own_seat", np.bool_),
        ("log_prob", np.float32),
        ("value", np.float32),
        ("cumulative_reward", np.float32),  # the seat's total reward before this move
        ("advantage", np.float32),
        ("outcome", np.float32, (MAX_SEATS,)),  # each seat's total reward at the end
        ("returns", np.float32, (MAX_SEATS,)),  # value targets, starting with this seat
    ],
    align=True,
)


class Opponents(NamedTuple):
    networks: tuple[Network, ...]  # the learner's network, followed by MAX_OPPONENTS others
    kinds: np.ndarray
    shares: np.ndarray  # the cumulative probabilities of drawing each opponent


class Rollout(NamedTuple):
    samples: State
    states: State  # each sample's position
    rows: np.ndarray
    counters: np.ndarray


@compiled
def _keep(rollout: Rollout, state: State, work: Work, count: int, chosen: int) -> int:
    """Store a sample for the current move, and return its index, or -1 if the buffers are full."""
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
