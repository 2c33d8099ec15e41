"""Games as rows of bytes: the state, the seat that ended the game if one has, and a seal.

Compiled code checks no bounds, so only a row with a true seal may become a state again. The seal
is a 64-bit hash of the row, keyed by the rules and the options. It catches accidents, not forgery.
"""

import functools
import hashlib
from typing import Any

import numpy as np

from town_envs.api.batch.buffers import Buffers
from town_envs.checks import InputError
from town_envs.core.chance import derive
from town_envs.core.game import Game, Ruleset
from town_envs.core.state import is_over
from town_envs.core.states import States, for_kernels
from town_envs.jit import Kernel, compiled, kernel
from town_envs.jit.fingerprint import Fingerprint
from town_envs.jit.records import copy_state, digests
from town_envs.jit.thread_pool import Job, ThreadPool, next_chunk


class Snapshots:
    """Saves the games in `states`, with each one's entry in `ended_by`, and checks saved ones."""

    def __init__(self, states: States, ended_by: np.ndarray, pool: ThreadPool) -> None:
        self._states, self._ended_by, self._pool = states, ended_by, pool
        self._size = 8 * (_words_in(states.game) + 2)
        self._whole = Buffers((len(states), self._size), np.uint8)

    def take(self, rows: np.ndarray) -> np.ndarray:
        is_whole = len(rows) == len(self._states)
        saved = self._whole.take() if is_whole else np.empty((len(rows), self._size), np.uint8)
        arguments = self._states.records, self._ended_by, rows, saved.view(np.uint64), self._keys
        self._pool.run(_save(self._states.game), *arguments, count=len(rows))
        return saved

    def verified(self, saved: object, count: int) -> np.ndarray:
        """`saved` as rows of words, if it is so many true snapshots."""
        words, true = self._shaped(saved, count).view(np.uint64), np.empty(count, np.bool_)
        self._pool.run(_verify(self._states.game), words, self._keys, true, count=count)
        if not true.all():
            raise self._refusal(f"row {true.argmin()} was altered, or is not")
        return words

    @functools.cached_property
    def _keys(self) -> np.ndarray:
        return _keys_for(self._states.ruleset)

    def _shaped(self, saved: object, count: int) -> np.ndarray:
        given = np.atleast_2d(np.asarray(saved))
        if given.dtype != np.uint8 or given.ndim != 2:
            raise InputError(
                f"snapshots are a uint8 array with a row for each game, not {given.dtype} of "
                f"shape {given.shape}"
            )
        if given.shape[1] != self._size:
            raise self._refusal(f"a row of {given.shape[1]} bytes is not")
        if len(given) != count:
            raise InputError(f"expected a snapshot for each of {count} games, not {len(given)}")
        return for_kernels(given.copy() if given.ctypes.data % 8 else given, np.uint8)

    def _refusal(self, subject: str) -> InputError:
        game = self._states.game.name
        return InputError(f"{subject} a snapshot of {game} with these options, from this release")


def _keys_for(ruleset: Ruleset) -> np.ndarray:
    identity = f"{ruleset.game.id} {ruleset.option_values()} {_rules_digest(ruleset.game)}"
    keys = hashlib.shake_128(identity.encode()).digest(8 * _words_in(ruleset.game))
    return np.frombuffer(keys, np.uint64).copy()


@functools.cache
def _rules_digest(game: Game) -> str:
    rules = game.rules
    return f"{rules.STATE} {Fingerprint([rules.deal, rules.play, rules.resample]).digest}"


def _words_in(game: Game) -> int:
    return game.rules.STATE.itemsize // 8


@compiled
def _seal(digests: tuple[np.uint64, np.uint64], ended_by: np.uint64) -> np.uint64:
    products, sums = digests
    return derive(products, np.int64(ended_by)) + sums  # type: ignore[arg-type]


@kernel
def _save(game: Game) -> Kernel:
    words = _words_in(game)

    def save(job: Job, *arrays: Any) -> None:
        states, ended_by, rows, saved, keys = arrays
        chunk = next_chunk(job, range(0))
        while chunk.stop:
            for i in chunk:
                state, row = states[rows[i]], saved[i]
                # A restarted game's entry in `ended_by` is about the game before it.
                row[words] = ended_by[rows[i]] if is_over(state) else 0
                copy_state(row, state)
                row[words + 1] = _seal(digests(state, keys, words), row[words])
            chunk = next_chunk(job, chunk)

    return save


@kernel
def _verify(game: Game) -> Kernel:
    words = _words_in(game)

    def verify(job: Job, saved: np.ndarray, keys: np.ndarray, true: np.ndarray) -> None:
        chunk = next_chunk(job, range(0))
        while chunk.stop:
            for i in chunk:
                row = saved[i]
                true[i] = row[words + 1] == _seal(digests(row, keys, words), row[words])
            chunk = next_chunk(job, chunk)

    return verify
