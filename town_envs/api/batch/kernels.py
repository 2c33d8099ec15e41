"""The compiled loops of a batch, which its threads share. They do not check their arguments."""

from typing import Any

import numpy as np

from town_envs.core.game import Game
from town_envs.core.history import USED, copy_log
from town_envs.core.observing import MAX_STAGED, observation_writer
from town_envs.core.outcome import play_with_rewards, start_variant
from town_envs.core.rng import derive
from town_envs.core.state import NOBODY, is_legal, is_over, random_move
from town_envs.jit import Kernel, State, kernel
from town_envs.jit.records import copy_state, size_of
from town_envs.jit.simd import LINE, prefetch, stream
from town_envs.jit.stack import empty
from town_envs.jit.thread_pool import Job, next_chunk

# An order tells the kernel what to do with one game. It is an action or one of these constants.
WAIT, DEAL = -1, -2
RESTORE = -3  # The order `RESTORE - n` restores row `n` of `saved`.
_STAGE = LINE + MAX_STAGED + LINE

_AHEAD = 6

NONE_SAVED = np.empty((0, 0), np.uint32)


@kernel
def advance(game: Game, dtype: np.dtype, streams: bool) -> Kernel:
    """Build the kernel that carries out the orders of `reset`, `step` and `restore`.

    If `streams` is true, the observations are written without using the processor's cache. Their
    array must then start at a cache line, and must extend to the end of its last cache line. A
    restarted game is dealt from the random key that the previous game ended with.
    """
    rules, observation, history = game.rules, game.observation, game.history
    show, item = observation_writer(game, dtype), dtype.type

    def advance(
        job: Job,
        states: State,
        logs: np.ndarray,
        ended: State,
        ended_logs: np.ndarray,
        ended_by: np.ndarray,
        orders: np.ndarray,
        blanks: State,
        saved: np.ndarray,
        restarts: bool,
        *step: Any,
    ) -> None:
        observations, masks, to_move, rewards, terminated, illegal = step
        staged = empty(_STAGE, item)[LINE : LINE + observations.shape[1]]
        chunk = next_chunk(job, range(0))
        while chunk.stop:
            for i in chunk:
                state, log, order = states[i], logs[i], orders[i]
                if not streams:
                    prefetch(observations, i + 1, 0)
                if len(log) and i + _AHEAD < len(logs):  # The logs are far apart in memory.
                    prefetch(logs[i + _AHEAD], USED, 0)
                    prefetch(logs[i + _AHEAD // 2], logs[i + _AHEAD // 2, USED], 0)
                if order <= RESTORE:
                    copy_state(state, saved[RESTORE - order])
                    copy_log(log, saved[RESTORE - order, size_of(state) // 4 :])
                    ended_by[i] = saved[RESTORE - order, saved.shape[1] - 4]
                if order >= 0:
                    ended_by[i] = state.to_move
                    play_with_rewards(rules, history, state, log, order, rewards[i])
                else:
                    for seat in range(rewards.shape[1]):
                        rewards[i, seat] = 0
                over = order != DEAL and is_over(state)
                terminated[i], illegal[i] = over, over and state.offender != NOBODY
                if not over:
                    ended_by[i] = NOBODY
                elif restarts:
                    ended[i] = state
                    if history.observed(state):
                        copy_log(ended_logs[i], log)
                if order == DEAL or (over and restarts):
                    start_variant(rules, state, blanks)
                    history.begin(state, log)
                to_move[i] = state.to_move
                if not streams:
                    prefetch(observations, i + 1, 1)
                prefetch(states, i + 1, 0)
                out = staged if streams else observations[i]
                seat = 0 if is_over(state) else state.to_move
                show(observation, history, state, log, seat, out, masks[i])
                if streams:
                    stream(observations[i], staged, i + 1 == len(states))
            chunk = next_chunk(job, chunk)

    return advance


@kernel
def give_orders(game: Game) -> Kernel:
    def give_orders(
        job: Job,
        states: State,
        actions: np.ndarray,
        active: np.ndarray,
        orders: np.ndarray,
        has_illegal: np.ndarray,
    ) -> None:
        chunk = next_chunk(job, range(0))
        while chunk.stop:
            for i in chunk:
                if is_legal(states[i], actions[i]):
                    orders[i] = actions[i] if active[i] else WAIT
                elif is_over(states[i]) or not active[i]:
                    orders[i] = WAIT
                else:
                    orders[i], has_illegal[0] = actions[i], True
            chunk = next_chunk(job, chunk)

    return give_orders


@kernel
def sample(game: Game) -> Kernel:
    def sample(job: Job, states: State, key: np.uint64, call: int, actions: np.ndarray) -> None:
        stream = derive(key, call)
        chunk = next_chunk(job, range(0))
        while chunk.stop:
            for i in chunk:
                actions[i] = 0 if is_over(states[i]) else random_move(states[i], derive(stream, i))
            chunk = next_chunk(job, chunk)

    return sample


@kernel
def resample(game: Game) -> Kernel:
    rules, history, hides = game.rules, game.history, game.observation.HIDDEN.size > 0

    def resample(
        job: Job, states: State, logs: np.ndarray, rows: np.ndarray, key: np.uint64
    ) -> None:
        chunk = next_chunk(job, range(0))
        while chunk.stop:
            for i in chunk:
                state = states[rows[i]]
                if not is_over(state):
                    state.rng_key = derive(key, rows[i])
                    history.resample(rules, state, np.int64(state.to_move), logs[rows[i]], hides)  # type: ignore[arg-type]
            chunk = next_chunk(job, chunk)

    return resample
