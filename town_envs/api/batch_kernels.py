"""The compiled loops behind a batch, which its threads share. Nothing here checks its arguments."""

from typing import Any

import numpy as np

from town_envs.api.snapshots import copy_state
from town_envs.core.chance import derive
from town_envs.core.compiling import Kernel, State, kernel
from town_envs.core.crew import Job, next_share
from town_envs.core.game import Game
from town_envs.core.lanes import LINE, prefetch, stream
from town_envs.core.outcome import play_and_pay, start
from town_envs.core.scratch import room
from town_envs.core.showing import MOST_STAGED, shower
from town_envs.core.state import NOBODY, is_legal, is_over, random_move

# An order is an action, or one of these.
WAIT, DEAL = -1, -2
RESTORE = -3  # less the number of a row of `saved`
_STAGE = LINE + MOST_STAGED + LINE


@kernel
def advance(game: Game, dtype: np.dtype, streams: bool) -> Kernel:
    """One kernel serves `reset`, `step` and `restore`, so that the rules are compiled once.

    If it `streams`, observations go past the processor's cache. Their array must then start at a
    line of the cache, and have room to the end of the last one.
    """
    rules, observation, show, item = game.rules, game.observation, shower(game, dtype), dtype.type

    def advance(
        job: Job,
        states: State,
        ended: State,
        ended_by: np.ndarray,
        orders: np.ndarray,
        saved: np.ndarray,
        restarts: bool,
        *step: Any,
    ) -> None:
        observations, masks, to_move, rewards, terminated, illegal = step
        staged = room(_STAGE, item)[LINE : LINE + observations.shape[1]]
        share = next_share(job, range(0))
        while share.stop:
            for i in share:
                state, order = states[i], orders[i]
                if not streams:
                    prefetch(observations, i + 1, 0)
                if order <= RESTORE:
                    copy_state(state, saved[RESTORE - order])
                    ended_by[i] = saved[RESTORE - order, saved.shape[1] - 2]
                if order >= 0:
                    ended_by[i] = state.to_move
                    play_and_pay(rules, state, order, rewards[i])
                else:
                    for seat in range(rewards.shape[1]):
                        rewards[i, seat] = 0
                over = order != DEAL and is_over(state)
                terminated[i], illegal[i] = over, over and state.offender != NOBODY
                if not over:
                    ended_by[i] = NOBODY
                elif restarts:
                    ended[i] = state
                if order == DEAL or (over and restarts):
                    start(rules, state)
                to_move[i] = state.to_move
                if not streams:
                    prefetch(observations, i + 1, 1)
                prefetch(states, i + 1, 0)
                out = staged if streams else observations[i]
                show(observation, state, 0 if is_over(state) else state.to_move, out, masks[i])
                if streams:
                    stream(observations[i], staged, i + 1 == len(states))
            share = next_share(job, share)

    return advance


@kernel
def give_orders(game: Game) -> Kernel:
    def give_orders(
        job: Job,
        states: State,
        actions: np.ndarray,
        active: np.ndarray,
        orders: np.ndarray,
        suspect: np.ndarray,
    ) -> None:
        share = next_share(job, range(0))
        while share.stop:
            for i in share:
                if is_legal(states[i], actions[i]):
                    orders[i] = actions[i] if active[i] else WAIT
                elif is_over(states[i]) or not active[i]:
                    orders[i] = WAIT
                else:
                    orders[i], suspect[0] = actions[i], True
            share = next_share(job, share)

    return give_orders


@kernel
def sample(game: Game) -> Kernel:
    def sample(job: Job, states: State, key: np.uint64, call: int, actions: np.ndarray) -> None:
        stream = derive(key, call)
        share = next_share(job, range(0))
        while share.stop:
            for i in share:
                actions[i] = 0 if is_over(states[i]) else random_move(states[i], derive(stream, i))
            share = next_share(job, share)

    return sample


@kernel
def resample(game: Game) -> Kernel:
    deal_again = getattr(game.rules, "resample_quickly", game.rules.resample)

    def resample(job: Job, states: State, rows: np.ndarray, key: np.uint64) -> None:
        share = next_share(job, range(0))
        while share.stop:
            for i in share:
                state = states[rows[i]]
                if not is_over(state):
                    state.chance = derive(key, rows[i])
                    deal_again(state, np.int64(state.to_move))  # type: ignore[arg-type]
            share = next_share(job, share)

    return resample
