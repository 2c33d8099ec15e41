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

from town_envs.api.buffers import Buffers
from town_envs.core.chance import derive
from town_envs.core.compiling import Kernel, compiled, kernel
from town_envs.core.crew import Crew, Job, next_share
from town_envs.core.game import Game, Ruleset
from town_envs.core.ingredients import Ingredients
from town_envs.core.state import is_over
from town_envs.core.states import States, for_kernels

_WORD = ir.IntType(64)


class Snapshots:
    """Saves the games in `states`, with each one's entry in `ended_by`, and checks saved ones."""

    def __init__(self, states: States, ended_by: np.ndarray, crew: Crew) -> None:
        self._states, self._ended_by, self._crew = states, ended_by, crew
        self._size = 8 * (_words_in(states.game) + 2)
        self._whole = Buffers((len(states), self._size), np.uint8)

    def take(self, rows: np.ndarray) -> np.ndarray:
        is_whole = len(rows) == len(self._states)
        saved = self._whole.take() if is_whole else np.empty((len(rows), self._size), np.uint8)
        arguments = self._states.records, self._ended_by, rows, saved.view(np.uint64), self._keys
        self._crew.run(_save(self._states.game), *arguments, count=len(rows))
        return saved

    def verified(self, saved: object, count: int) -> np.ndarray:
        """`saved` as rows of words, if it is so many true snapshots."""
        words, true = self._shaped(saved, count).view(np.uint64), np.empty(count, np.bool_)
        self._crew.run(_verify(self._states.game), words, self._keys, true, count=count)
        if not true.all():
            raise self._refusal(f"row {true.argmin()} was altered, or is not")
        return words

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
    keys = hashlib.shake_128(identity.encode()).digest(8 * _words_in(ruleset.game))
    return np.frombuffer(keys, np.uint64).copy()


@functools.cache
def _rules_digest(game: Game) -> str:
    rules = game.rules
    return f"{rules.STATE} {Ingredients([rules.deal, rules.play, rules.resample]).digest}"


def _words_in(game: Game) -> int:
    return game.rules.STATE.itemsize // 8


def _blocks(context: Any, builder: Any, kind: Any, value: Any, words: int) -> list[Any]:
    """Pointers to vectors that cover so many words of a state or a row. The last may overlap."""
    is_state = isinstance(kind, types.Record)
    data = value if is_state else context.make_array(kind)(context, builder, value).data
    data, width = builder.bitcast(data, _WORD.as_pointer()), min(words, 4)
    starts = [min(start, words - width) for start in range(0, words, width)]
    block = ir.VectorType(_WORD, width).as_pointer()
    return [builder.bitcast(builder.gep(data, [_WORD(start)]), block) for start in starts]


@intrinsic
def copy_state(_: Any, target: Any, source: Any) -> Any:
    """From a state to the start of a row, or back. Calling `memcpy` would take longer."""
    words = (source if isinstance(source, types.Record) else target).size // 8

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        targets = _blocks(context, builder, target, args[0], words)
        for to, at in zip(targets, _blocks(context, builder, source, args[1], words), strict=True):
            builder.store(builder.load(at, align=8), to, align=8)

    return types.void(target, source), generate


@intrinsic(prefer_literal=True)
def _digests(_: Any, row: Any, keys: Any, words: Any) -> Any:
    """Two sums over keyed words. As in XXH3, one takes only products that vectors are quick at.

    That one alone would miss a change to one half of a word whose other half equals its key.
    """
    if not isinstance(words, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blocks, salts = (
            _blocks(context, builder, kind, value, words.literal_value)
            for kind, value in zip((row, keys), args, strict=False)
        )
        vector = blocks[0].type.pointee
        low_half, half = vector([2**32 - 1] * vector.count), vector([32] * vector.count)
        products = sums = vector(None)
        for block, salt in zip(blocks, salts, strict=True):
            keyed = builder.xor(builder.load(block, align=8), builder.load(salt, align=8))
            product = builder.mul(builder.and_(keyed, low_half), builder.lshr(keyed, half))
            products, sums = builder.add(products, product), builder.add(sums, keyed)
        kind, name = ir.FunctionType(_WORD, [vector]), f"llvm.vector.reduce.add.v{vector.count}i64"
        total = cgutils.get_or_insert_function(builder.module, kind, name)
        totals = [builder.call(total, [each]) for each in (products, sums)]
        return context.make_tuple(builder, signature.return_type, totals)

    return types.UniTuple(types.uint64, 2)(row, keys, words), generate


@compiled
def _seal(digests: tuple[np.uint64, np.uint64], ended_by: np.uint64) -> np.uint64:
    products, sums = digests
    return derive(products, np.int64(ended_by)) + sums  # type: ignore[arg-type]


@kernel
def _save(game: Game) -> Kernel:
    words = _words_in(game)

    def save(job: Job, *arrays: Any) -> None:
        states, ended_by, rows, saved, keys = arrays
        share = next_share(job, range(0))
        while share.stop:
            for i in share:
                state, row = states[rows[i]], saved[i]
                # A restarted game's entry in `ended_by` is about the game before it.
                row[words] = ended_by[rows[i]] if is_over(state) else 0
                copy_state(row, state)
                row[words + 1] = _seal(_digests(state, keys, words), row[words])
            share = next_share(job, share)

    return save


@kernel
def _verify(game: Game) -> Kernel:
    words = _words_in(game)

    def verify(job: Job, saved: np.ndarray, keys: np.ndarray, true: np.ndarray) -> None:
        share = next_share(job, range(0))
        while share.stop:
            for i in share:
                row = saved[i]
                true[i] = row[words + 1] == _seal(_digests(row, keys, words), row[words])
            share = next_share(job, share)

    return verify
