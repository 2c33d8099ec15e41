"""Games as rows of bytes: the state, the seat that ended the game if one has, and a seal.

Compiled code checks no bounds, so only a row with a true seal may become a state again. The seal
is a 64-bit hash of the row, keyed by the rules and the options. It catches accidents, not forgery.
"""

import functools
import hashlib
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from town_envs.core.compiling import Kernel, compiled, kernel
from town_envs.core.crew import Crew, Job, next_share
from town_envs.core.game import Game, Ruleset
from town_envs.core.ingredients import Ingredients
from town_envs.core.state import is_over
from town_envs.core.states import States, for_kernels


class Snapshots:
    """Saves and restores the games in `states`, with each one's entry in `ended_by`."""

    def __init__(self, states: States, ended_by: np.ndarray, crew: Crew) -> None:
        self._states, self._ended_by, self._crew = states, ended_by, crew
        self._size = 8 * (_words_in(states.game) + 2)

    def take(self, rows: np.ndarray) -> np.ndarray:
        saved = np.empty((len(rows), self._size), np.uint8)
        arguments = self._states.records, self._ended_by, rows, saved.view(np.uint64), self._keys
        self._crew.run(_save(self._states.game), *arguments, count=len(rows))
        return saved

    def put_back(self, saved: object, rows: np.ndarray) -> None:
        words, game = self._shaped(saved, len(rows)).view(np.uint64), self._states.game
        true = np.empty(len(rows), np.bool_)
        self._crew.run(_verify(game), words, self._keys, true, count=len(rows))
        if not true.all():
            raise self._refusal(f"row {true.argmin()} was altered, or is not")
        self._crew.run(
            _load(game), self._states.records, self._ended_by, rows, words, count=len(rows)
        )

    @functools.cached_property
    def _keys(self) -> np.ndarray:
        return _keys_for(self._states.ruleset)

    def _shaped(self, saved: object, count: int) -> np.ndarray:
        given = np.atleast_2d(np.asarray(saved))
        if given.dtype != np.uint8 or given.ndim != 2:
            raise ValueError(
                f"snapshots are a uint8 array with a row for each game, not {given.dtype} of "
                f"shape {given.shape}"
            )
        if given.shape[1] != self._size:
            raise self._refusal(f"a row of {given.shape[1]} bytes is not")
        if len(given) != count:
            raise ValueError(f"expected a snapshot for each of {count} games, not {len(given)}")
        return for_kernels(given.copy() if given.ctypes.data % 8 else given, np.uint8)

    def _refusal(self, subject: str) -> ValueError:
        game = self._states.game.name
        return ValueError(f"{subject} a snapshot of {game} with these options, from this release")


def _keys_for(ruleset: Ruleset) -> np.ndarray:
    identity = f"{ruleset.game.id} {ruleset.option_values()} {_rules_digest(ruleset.game)}"
    keys = hashlib.shake_128(identity.encode()).digest(8 * (_words_in(ruleset.game) + 2))
    return np.frombuffer(keys, np.uint64).copy()


@functools.cache
def _rules_digest(game: Game) -> str:
    rules = game.rules
    return f"{rules.STATE} {Ingredients([rules.deal, rules.play, rules.resample]).digest}"


def _words_in(game: Game) -> int:
    return game.rules.STATE.itemsize // 8


@intrinsic
def _mix(_: Any, first: Any, second: Any) -> Any:
    """The two halves of the 128-bit product, laid over one another."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(arg, wide) for arg in args))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), word)

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic
def _copy_state(_: Any, target: Any, source: Any) -> Any:
    """From a state to the start of a row, or back."""
    size = (source if isinstance(source, types.Record) else target).size

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = (
            arg
            if isinstance(kind, types.Record)
            else context.make_array(kind)(context, builder, arg).data
            for kind, arg in zip(signature.args, args, strict=True)
        )
        cgutils.raw_memcpy(
            builder,
            *(builder.bitcast(each, cgutils.voidptr_t) for each in pointers),
            cgutils.intp_t(size),
            1,
        )

    return types.void(target, source), generate


@compiled
def _seal(row: np.ndarray, keys: np.ndarray, words: int) -> np.uint64:
    """Over the state's `words` and the one after them."""
    seal = _mix(row[words] ^ keys[words], row[words - 1] ^ keys[words + 1])
    for pair in range(words // 2):
        seal += _mix(row[2 * pair] ^ keys[2 * pair], row[2 * pair + 1] ^ keys[2 * pair + 1])
    return seal  # type: ignore[no-any-return]


@kernel
def _save(game: Game) -> Kernel:
    words = _words_in(game)

    def save(job: Job, *arrays: Any) -> None:
        states, ended_by, rows, saved, keys = arrays
        share = next_share(job, range(0))
        while share.stop:
            for i in share:
                state, row = states[rows[i]], saved[i]
                _copy_state(row, state)
                # A restarted game's entry in `ended_by` is about the game before it.
                row[words] = ended_by[rows[i]] if is_over(state) else 0
                row[words + 1] = _seal(row, keys, words)
            share = next_share(job, share)

    return save


@kernel
def _verify(game: Game) -> Kernel:
    words = _words_in(game)

    def verify(job: Job, saved: np.ndarray, keys: np.ndarray, true: np.ndarray) -> None:
        share = next_share(job, range(0))
        while share.stop:
            for i in share:
                true[i] = saved[i, words + 1] == _seal(saved[i], keys, words)
            share = next_share(job, share)

    return verify


@kernel
def _load(game: Game) -> Kernel:
    words = _words_in(game)

    def load(job: Job, *arrays: Any) -> None:
        states, ended_by, rows, saved = arrays
        share = next_share(job, range(0))
        while share.stop:
            for i in share:
                _copy_state(states[rows[i]], saved[i])
                ended_by[rows[i]] = saved[i, words]
            share = next_share(job, share)

    return load
