"""Snapshots, which store each game as one row of bytes.

A row holds the state, the log, the seat that ended the game (if the game is over), and a checksum.
Compiled code does not check array bounds, so a row may be restored only if its checksum is correct.
The checksum is a 64-bit hash of the row, keyed by the rules and the options. It detects accidental
changes, but not deliberate forgery.
"""

import functools
import hashlib
from typing import Any

import numpy as np

from town_envs.api.batch.buffers import Buffers
from town_envs.checks import InputError
from town_envs.core.game import Game, Ruleset
from town_envs.core.history import copy_log
from town_envs.core.rng import derive
from town_envs.core.state import is_over
from town_envs.core.states import States, for_kernels
from town_envs.jit import Kernel, compiled, kernel
from town_envs.jit.fingerprint import Fingerprint
from town_envs.jit.records import copy_state, digests
from town_envs.jit.simd import clear
from town_envs.jit.thread_pool import Job, ThreadPool, next_chunk


class Snapshots:
    """Takes snapshots of the games in `states`, and verifies snapshots before they are restored."""

    def __init__(self, states: States, ended_by: np.ndarray, pool: ThreadPool) -> None:
        self._states, self._ended_by, self._pool = states, ended_by, pool
        self._size = 8 * (_words_in(states.game) + 2) + 4 * states.logs.shape[1]
        self._whole = Buffers((len(states), self._size), np.uint8)

    def take(self, rows: np.ndarray) -> np.ndarray:
        is_whole = len(rows) == len(self._states)
        saved = self._whole.take() if is_whole else np.empty((len(rows), self._size), np.uint8)
        games = self._states.records, self._states.logs, self._ended_by, rows
        self._pool.run(_save(self._states.game), *games, *self._views(saved), count=len(rows))
        return saved

    def verified(self, saved: object, count: int) -> np.ndarray:
        """Check that `saved` holds `count` valid snapshots, and return them as uint32 rows."""
        shaped, is_valid = self._shaped(saved, count), np.empty(count, np.bool_)
        self._pool.run(_verify(self._states.game), is_valid, *self._views(shaped), count=count)
        if not is_valid.all():
            raise self._refusal(f"row {is_valid.argmin()} was altered, or is not")
        return shaped.view(np.uint32)

    def _views(self, saved: np.ndarray) -> list[np.ndarray]:
        return [each.view(kind) for kind in (np.uint64, np.uint32) for each in (saved, self._keys)]

    @functools.cached_property
    def _keys(self) -> np.ndarray:
        return checksum_keys(self._states.ruleset, self._size)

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


def checksum_keys(ruleset: Ruleset, size: int) -> np.ndarray:
    identity = f"{ruleset.game.id} {ruleset.option_values()} {_rules_digest(ruleset.game)}"
    keys = hashlib.shake_128(identity.encode()).digest(size)
    return np.frombuffer(keys, np.uint64).copy()


@functools.cache
def _rules_digest(game: Game) -> str:
    rules = game.rules
    return f"{rules.STATE} {Fingerprint([rules.deal, rules.play, game.history.play]).digest}"


def _words_in(game: Game) -> int:
    return game.rules.STATE.itemsize // 8


@compiled
def row_checksum(
    digests: tuple[np.uint64, np.uint64], rest: np.ndarray, keys: np.ndarray
) -> np.uint64:
    """Combine the digests of a state with the remaining words of its row into one checksum.

    `rest` holds all the words between the state and the checksum. Each of these words is multiplied
    by an odd key, so a change to a single word always changes their sum.
    """
    (products, sums), rest_sum = digests, np.uint64(0)
    for word in range(len(rest)):
        rest_sum += np.uint64(rest[word]) * np.uint64(np.uint32(keys[word] | np.uint32(1)))
    return derive(products, np.int64(rest_sum)) + sums  # type: ignore[arg-type]


@kernel
def _save(game: Game) -> Kernel:
    words = _words_in(game)

    def save(job: Job, *arrays: Any) -> None:
        states, logs, ended_by, rows, saved, keys, halves, half_keys = arrays
        chunk = next_chunk(job, range(0))
        while chunk.stop:
            for i in chunk:
                state, row, rest = states[rows[i]], saved[i], halves[i, 2 * words : -2]
                copy_state(row, state)
                clear(rest)
                copy_log(rest[: logs.shape[1]], logs[rows[i]])
                # If a game has been restarted, its entry in `ended_by` describes the previous game.
                rest[-2] = ended_by[rows[i]] if is_over(state) else 0
                row[-1] = row_checksum(digests(state, keys, words), rest, half_keys)
            chunk = next_chunk(job, chunk)

    return save


@kernel
def _verify(game: Game) -> Kernel:
    words = _words_in(game)

    def verify(job: Job, is_valid: np.ndarray, *arrays: Any) -> None:
        saved, keys, halves, half_keys = arrays
        chunk = next_chunk(job, range(0))
        while chunk.stop:
            for i in chunk:
                row, rest = saved[i], halves[i, 2 * words : -2]
                is_valid[i] = row[-1] == row_checksum(digests(row, keys, words), rest, half_keys)
            chunk = next_chunk(job, chunk)

    return verify
