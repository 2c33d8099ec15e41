"""numba intrinsics that inspect the type of a game state, and copy or hash a state with SIMD."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD = ir.IntType(64)


def _blocks(context: Any, builder: Any, kind: Any, value: Any, words: int) -> list[Any]:
    """Return pointers to SIMD vectors over the first `words` 64-bit words of a state or an array.

    The last vector may overlap the one before it.
    """
    is_state = isinstance(kind, types.Record)
    data = value if is_state else context.make_array(kind)(context, builder, value).data
    data, width = builder.bitcast(data, _WORD.as_pointer()), min(words, 4)
    starts = [min(start, words - width) for start in range(0, words, width)]
    block = ir.VectorType(_WORD, width).as_pointer()
    return [builder.bitcast(builder.gep(data, [_WORD(start)]), block) for start in starts]


@intrinsic
def copy_state(_: Any, target: Any, source: Any) -> Any:
    """Copy a game state to the start of an array, or the start of an array to a game state.

    This is faster than calling `memcpy`.
    """
    words = (source if isinstance(source, types.Record) else target).size // 8

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        targets = _blocks(context, builder, target, args[0], words)
        for to, at in zip(targets, _blocks(context, builder, source, args[1], words), strict=True):
            builder.store(builder.load(at, align=8), to, align=8)

    return types.void(target, source), generate


@intrinsic
def size_of(_: Any, state: Any) -> Any:
    """Return the size of a state in bytes."""
    return types.int64(state), lambda *_: _WORD(state.size)


@intrinsic(prefer_literal=True)
def if_has(_: Any, state: Any, field: Any, function: Any, otherwise: Any) -> Any:
    """Return `function` if the state has this field, and `otherwise` if it does not.

    The choice is made at compile time, so the other function is never compiled.
    """
    if not isinstance(field, types.StringLiteral):
        return None
    chosen = function if field.literal_value in state.fields else otherwise
    return chosen(state, field, function, otherwise), lambda context, *_: context.get_dummy_value()


@intrinsic(prefer_literal=True)
def digests(_: Any, row: Any, keys: Any, words: Any) -> Any:
    """Hash the first `words` 64-bit words of `row` into two sums, after XORing them with `keys`.

    As in XXH3, the first sum multiplies the two halves of each word, which is fast with SIMD. That
    sum misses a change to one half if the other half is zero after the XOR. So the second sum adds
    up the words themselves.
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
