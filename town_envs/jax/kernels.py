"""The compiled loops that XLA calls.

In JAX, a game is one row of uint32 that holds the state, a checksum and the log. The checksum is
computed in the same way as for a batch's snapshots. A JAX program can produce a row with any
content, and compiled code does not check array bounds, so each loop verifies the checksum before it
reads a game. A row whose checksum is 0 holds no game, and is treated as a finished game.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from town_envs.agents.simple import best_rated_move, tactics_of
from town_envs.api.batch.snapshots import checksum_keys, row_checksum
from town_envs.checks import InputError
from town_envs.core.game import Game, Ruleset
from town_envs.core.history import USED
from town_envs.core.observing import show
from town_envs.core.outcome import play_with_rewards, start_variant
from town_envs.core.rng import derive
from town_envs.core.state import MAX_ACTIONS, is_over, list_moves, random_move
from town_envs.core.states import States
from town_envs.jit import Kernel, compiled, kernel
from town_envs.jit.matmul import viewing
from town_envs.jit.records import copy_state, digests, size_of
from town_envs.jit.simd import LINE, clear, prefetch
from town_envs.jit.stack import empty
from town_envs.jit.xla import state_in
from town_envs.network import scorer
from town_envs.network.layers import Network, Work, argmax

DAMAGED = "this state is not valid: it was changed, or it comes from another release"
# Each of these purposes gets its own stream from a key.
_DEAL, _MOVE, _RESAMPLE, _CHOICE = range(4)
_AHEAD, _USUAL_LOG = 2, 64  # How many rows ahead to prefetch, and how many words of the log.


class RowFormat(NamedTuple):
    """The constants that a loop needs to read and write the rows of one ruleset."""

    blank: np.ndarray  # a state for each variant, which holds the options but no position
    keys: np.ndarray  # the keys of the checksum, as uint64
    half_keys: np.ndarray  # the same keys, as uint32: one for each word of a row

    @classmethod
    def of(cls, ruleset: Ruleset) -> "RowFormat":
        states = States(ruleset, 1, lean=True)
        keys = checksum_keys(ruleset, states.records.nbytes + 8 + states.logs.nbytes)
        return cls(states.blanks, keys, keys.view(np.uint32))


@viewing
def _log_in(form: RowFormat, row: np.ndarray) -> np.ndarray:
    return row[size_of(form.blank[0]) // 4 + 2 :]


@functools.cache
def _checksum_functions(game: Game) -> tuple[Callable[..., None], Callable[..., bool]]:
    """Build `put_checksum` and `holds_game`, which need the state's size as a constant."""
    words = game.rules.STATE.itemsize // 8

    @compiled
    def checksum_of(form: RowFormat, row: np.ndarray) -> np.uint64:
        log = _log_in(form, row)
        return row_checksum(digests(row, form.keys, words), log[: _words_used(log)], form.half_keys)

    @compiled
    def put_checksum(form: RowFormat, row: np.ndarray) -> None:
        checksum = checksum_of(form, row)
        row[2 * words], row[2 * words + 1] = checksum, checksum >> np.uint64(32)

    @compiled
    def holds_game(form: RowFormat, row: np.ndarray) -> bool:
        checksum = np.uint64(row[2 * words]) | np.uint64(row[2 * words + 1]) << np.uint64(32)
        if checksum and checksum != checksum_of(form, row):
            raise InputError(DAMAGED)
        return bool(checksum)

    return put_checksum, holds_game


@compiled
def _words_used(log: np.ndarray) -> int:
    return int(log[USED]) if len(log) else 0


@compiled
def _prefetch_row(form: RowFormat, row: np.ndarray) -> None:
    """Prefetch a row. Rows with logs are too far apart for the processor to predict."""
    for word in range(0, size_of(form.blank[0]) // 4 + _USUAL_LOG, LINE // 4):
        prefetch(row, word, 0)


@compiled
def _stream(key: np.ndarray, purpose: int) -> np.uint64:
    """Derive one of our 64-bit keys from the 32-bit words of a JAX key."""
    stream = np.uint64(purpose)
    for word in key:
        stream = derive(stream, np.int64(word))  # type: ignore[arg-type]
    return stream


@kernel
def advance(game: Game) -> Kernel:
    """Build the kernel that makes a move in each game.

    If `restarts` is true, the kernel also deals a new game into each row that is empty or whose
    game has ended.
    """
    rules, observation, history = game.rules, game.observation, game.history
    put_checksum, holds_game = _checksum_functions(game)

    def advance(
        form: RowFormat,
        restarts: bool,
        truncated: np.ndarray,
        actions: np.ndarray,
        keys: np.ndarray,
        rows: np.ndarray,
        step_counts: np.ndarray,
        terminated: np.ndarray,
        observations: np.ndarray,
        masks: np.ndarray,
        players: np.ndarray,
        rewards: np.ndarray,
    ) -> None:
        for i in range(len(rows)):
            prefetch(observations, i + 1, 0)
            state, log = state_in(rows[i], form.blank), _log_in(form, rows[i])
            if len(log) and i + _AHEAD < len(rows):
                _prefetch_row(form, rows[i + _AHEAD])
            is_game = holds_game(form, rows[i])
            over = not is_game or is_over(state) or (terminated[i] and not restarts)
            if over or (truncated[i] and not restarts):
                clear(rewards[i])
            else:
                state.rng_key = _stream(keys[i], _MOVE)
                play_with_rewards(rules, history, state, log, np.int64(actions[i]), rewards[i])  # type: ignore[arg-type]
                step_counts[i] += 1
                over = is_over(state)
            terminated[i] = over
            if over and restarts:
                clear(rows[i, : len(rows[i]) - len(log) + _words_used(log)])
                copy_state(rows[i], form.blank[0])
                state.rng_key = _stream(keys[i], _DEAL)
                start_variant(rules, state, form.blank)
                history.begin(state, log)
                step_counts[i], is_game, over = 0, True, False
            prefetch(observations, i + 1, 1)
            players[i] = seat = 0 if over else state.to_move
            if is_game:
                # A JAX state stores no random key, because each step receives a new key.
                state.rng_key = 0
                show(observation, history, state, log, seat, observations[i], masks[i])
                # This comes last, because it must wait until the move's writes have finished.
                put_checksum(form, rows[i])
            else:
                clear(observations[i])
            if over:
                masks[i] = True

    return advance


@kernel
def observe(game: Game) -> Kernel:
    observation, history, holds_game = game.observation, game.history, _checksum_functions(game)[1]

    def observe(form: RowFormat, rows: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
        no_mask = empty(1, np.int8)[:0]
        for i in range(len(rows)):
            state, log = state_in(rows[i], form.blank), _log_in(form, rows[i])
            if not 0 <= seats[i] < form.blank[0].num_players:
                raise InputError("player_id must be from 0 to num_players - 1")
            if holds_game(form, rows[i]):
                show(observation, history, state, log, np.int64(seats[i]), out[i], no_mask)  # type: ignore[arg-type]
            else:
                clear(out[i])

    return observe


@kernel
def reveal(game: Game) -> Kernel:
    observation, holds_game = game.observation, _checksum_functions(game)[1]

    def reveal(form: RowFormat, rows: np.ndarray, out: np.ndarray) -> None:
        for i in range(len(rows)):
            state = state_in(rows[i], form.blank)
            clear(out[i])
            if holds_game(form, rows[i]):
                observation.reveal(state, out[i])

    return reveal


@kernel
def resample(game: Game) -> Kernel:
    rules, history, hides = game.rules, game.history, game.observation.HIDDEN.size > 0
    put_checksum, holds_game = _checksum_functions(game)

    def resample(form: RowFormat, keys: np.ndarray, rows: np.ndarray) -> None:
        for i in range(len(rows)):
            state, log = state_in(rows[i], form.blank), _log_in(form, rows[i])
            if holds_game(form, rows[i]) and not is_over(state):
                state.rng_key = _stream(keys[i], _RESAMPLE)
                history.resample(rules, state, np.int64(state.to_move), log, hides)  # type: ignore[arg-type]
                state.rng_key = 0
                put_checksum(form, rows[i])

    return resample


@kernel
def choose_at_random(game: Game) -> Kernel:
    holds_game = _checksum_functions(game)[1]

    def choose_at_random(
        form: RowFormat, rows: np.ndarray, keys: np.ndarray, actions: np.ndarray
    ) -> None:
        for i in range(len(rows)):
            state = state_in(rows[i], form.blank)
            actions[i] = 0
            if holds_game(form, rows[i]) and not is_over(state):
                actions[i] = random_move(state, _stream(keys[i], _CHOICE))

    return choose_at_random


@kernel
def choose_greedily(game: Game) -> Kernel:
    tactics, holds_game = tactics_of(game), _checksum_functions(game)[1]

    def choose_greedily(
        form: RowFormat, rows: np.ndarray, keys: np.ndarray, actions: np.ndarray
    ) -> None:
        moves, ratings = empty(MAX_ACTIONS, np.int64), empty(MAX_ACTIONS, np.float64)
        for i in range(len(rows)):
            state = state_in(rows[i], form.blank)
            actions[i] = 0
            if holds_game(form, rows[i]) and not is_over(state):
                key = _stream(keys[i], _CHOICE)
                actions[i] = best_rated_move(tactics, state, key, moves, ratings)

    return choose_greedily


@kernel
def choose_by_network(game: Game, features: Any) -> Kernel:
    """Build the kernel that plays a `moves` network. Every shipped network is of this kind."""
    holds_game = _checksum_functions(game)[1]

    def choose_by_network(
        form: RowFormat, network: Network, work: Work, rows: np.ndarray, actions: np.ndarray
    ) -> None:
        for i in range(len(rows)):
            state = state_in(rows[i], form.blank)
            actions[i] = 0
            if holds_game(form, rows[i]) and not is_over(state):
                count = list_moves(state, work.actions)
                if count > 1:
                    count = scorer.policy_and_value(features, network, state, work)
                actions[i] = work.actions[argmax(work.priors[:count])]

    return choose_by_network
