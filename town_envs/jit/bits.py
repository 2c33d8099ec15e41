"""Bit sets: sets of numbers from 0 to 63, held in the bits of one 64-bit integer.

The games use them for cells, tiles, towns and moves. The intrinsics in this module work only in
compiled code, where each becomes a few processor instructions.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl, lower_builtin
from numba.extending import intrinsic, models, register_model

from town_envs.jit.compiling import compiled
from town_envs.jit.simd import write_ends

_WORD = ir.IntType(64)
_ZERO_IS_DEFINED = ir.Constant(ir.IntType(1), 0)
# On these AMD processors, the `pdep` instruction is slow.
_SLOW_TO_DEPOSIT = "bdver4", "znver1", "znver2"


@intrinsic
def size(_: Any, bits: Any) -> Any:
    """Count the members of a bit set. This works only in compiled code.

    Args:
        bits: A bit set.

    Returns:
        The number of bits that are 1.
    """
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def lowest(_: Any, bits: Any) -> Any:
    """Find the smallest member of a bit set. This works only in compiled code.

    Args:
        bits: A bit set.

    Returns:
        The smallest member, or 64 if the set is empty.
    """
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(
        args[0], _ZERO_IS_DEFINED
    )


@compiled
def only(member: int) -> int:
    """Make a bit set with one member.

    Args:
        member: A number from 0 to 63.

    Returns:
        The bit set `1 << member`. Use `|` to join sets, and `only(n) - 1` for all numbers below
        `n`.
    """
    return 1 << np.int64(member)  # type: ignore[return-value]


@compiled
def has(bits: int, member: int) -> bool:
    """Test whether a number is a member of a bit set.

    Args:
        bits: A bit set.
        member: A number from 0 to 63.

    Returns:
        True if bit number `member` is 1.
    """
    return bits & only(member) != 0


@compiled
def nth(bits: int, index: int) -> int:
    """Find a member of a bit set by its sorted position. This works only in compiled code.

    Args:
        bits: A bit set.
        index: The position, which must be below `size(bits)`. The smallest member is at 0.

    Returns:
        The member that is larger than exactly `index` other members.
    """
    return int(lowest(only_nth(bits, index) | only(63)))


@intrinsic
def only_nth(_: Any, bits: Any, index: Any) -> Any:
    """Keep only one set bit of `bits`: the one with exactly `index` set bits below it.

    This equals `only(nth(bits, index))`, and takes half the time.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, processor, features = context.codegen().magic_tuple()
        if "+bmi2" not in features.split(",") or processor in _SLOW_TO_DEPOSIT:
            return context.get_function(_only_nth_by_halving, signature)(builder, args)
        kind = ir.FunctionType(_WORD, [_WORD, _WORD])
        deposit = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.bmi.pdep.64")
        return builder.call(deposit, [builder.shl(_WORD(1), args[1]), args[0]])

    return types.int64(types.int64, types.int64), generate


@compiled
def _only_nth_by_halving(bits: int, index: int) -> int:
    """Keep only the set bit of `bits` that has exactly `index` set bits below it.

    This is a binary search without branches, for processors that lack a fast `pdep` instruction.
    """
    member = 0
    for step in range(6):
        width = 32 >> step
        below = size((bits >> member) & ((1 << width) - 1))
        is_above = -(index >= below)
        index -= below & is_above
        member += width & is_above
    return only(member)


class _Members(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("members", types.int64)


@register_model(_Members)
class _MembersModel(models.StructModel):
    def __init__(self, manager: Any, iterator: _Members) -> None:
        super().__init__(manager, iterator, [("left", types.EphemeralPointer(types.int64))])


@intrinsic
def members(_: Any, bits: Any) -> Any:
    """Iterate over a bit set, as in `for cell in members(cells)`.

    This works only in compiled code.

    Args:
        bits: A bit set.

    Returns:
        An iterator over the members, from the smallest to the largest.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        iterator = context.make_helper(builder, signature.return_type)
        iterator.left = cgutils.alloca_once_value(builder, args[0])
        return iterator._getvalue()

    return _Members()(types.int64), generate


@lower_builtin("iternext", _Members)
@iternext_impl(RefType.UNTRACKED)
def _next_member(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    iterator = context.make_helper(builder, signature.args[0], args[0])
    left = builder.load(iterator.left)
    result.set_valid(builder.icmp_unsigned("!=", left, _WORD(0)))
    result.yield_(builder.and_(builder.cttz(left, _ZERO_IS_DEFINED), _WORD(63)))
    builder.store(builder.and_(left, builder.sub(left, _WORD(1))), iterator.left)


@compiled
def write_bits(out: np.ndarray, start: int, bits: int, count: int) -> None:
    """Write a bit set into an observation as zeros and ones. This works only in compiled code.

    Args:
        out: A contiguous one-dimensional array, usually the one that `observe` is given.
        start: The index in `out` at which to write bit 0.
        bits: A bit set. `out[start + n]` becomes 1 if `n` is a member, and 0 if it is not.
        count: How many values to write, at most 64.
    """
    if count < 8:
        for member in range(count):
            out[start + member] = has(bits, member)
    elif count <= 16:
        write_ends(out, start, bits, count, 8, 8)
    elif count < 32:
        write_ends(out, start, bits, count, 16, 16)
    elif count <= 40:
        write_ends(out, start, bits, count, 32, 8)
    else:
        write_ends(out, start, bits, count, 32, 32)


@compiled
def read_bits(values: np.ndarray, start: int, count: int) -> int:
    """Return the bit set that `write_bits` wrote into `values`."""
    bits = 0
    for member in range(count):
        bits |= (values[np.uint64(start + member)] > 0) << member
    return bits
