"""Intrinsics that write to arrays with SIMD instructions. They work only in compiled code."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LINE = 64  # bytes in a line of the processor's cache
_WORD, _BYTE, _FLOAT = ir.IntType(64), ir.IntType(8), ir.FloatType()
_BYTES = types.Array(types.uint8, 1, "C")


class _Levels(types.Type):
    """A uint8 array in which assigning a value from 0 to 1 stores `round(255 * value)`."""

    def __init__(self) -> None:
        super().__init__("levels")


register_model(_Levels)(lambda manager, _: models.ArrayModel(manager, _BYTES))


@intrinsic
def as_levels(_: Any, out: Any) -> Any:
    """Wrap a uint8 array so that assigning a value from 0 to 1 stores `round(255 * value)`.

    The wrapped array can be written but not read.
    """
    return _Levels()(_BYTES), lambda _, builder, __, args: args[0]


@type_callable(operator.setitem)
def _type_set_level(_: Any) -> Any:
    def typer(out: Any, index: Any, value: Any) -> Any:
        fits = isinstance(out, _Levels) and isinstance(index, types.Integer)
        return types.void if fits else None

    return typer


@lower_builtin(operator.setitem, _Levels, types.Integer, types.Any)
def _set_level(context: Any, builder: Any, signature: Any, args: Any) -> None:
    out, index, value = signature.args
    start = context.cast(builder, args[1], index, types.int64)
    level = _level(builder, context.cast(builder, args[2], value, types.float32))
    builder.store(level, pointer_to(context, builder, out, args[0], start, _BYTE, 1))


def _level(builder: Any, value: Any) -> Any:
    """Generate the LLVM code that computes `round(255 * value)` as uint8.

    Adding 2**23 rounds a float32 to an integer, and leaves that integer in the lowest bits.
    """
    lanes = getattr(value.type, "count", None)
    word, byte = (ir.VectorType(t, lanes) if lanes else t for t in (ir.IntType(32), _BYTE))
    scale, shift = (value.type([x] * lanes if lanes else x) for x in (255.0, 2.0**23))
    return builder.trunc(
        builder.bitcast(builder.fadd(builder.fmul(value, scale), shift), word), byte
    )


def pointer_to(
    context: Any, builder: Any, kind: Any, array: Any, start: Any, pointee: Any, count: int
) -> Any:
    """Generate the LLVM code for a pointer to the `count` items that start at `array[start]`."""
    fields = context.make_array(_stored(kind))(context, builder, array)
    if context.enable_boundscheck:
        for index in start, builder.add(start, _WORD(count - 1)):
            cgutils.do_boundscheck(context, builder, index, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [start]), pointee.as_pointer())


def _stored(kind: Any) -> Any:
    return _BYTES if isinstance(kind, _Levels) else kind


def _is_row(kind: Any) -> bool:
    return bool(_stored(kind).ndim == 1 and _stored(kind).layout == "C")


@intrinsic(prefer_literal=True)
def write_ends(_: Any, out: Any, start: Any, bits: Any, count: Any, head: Any, tail: Any) -> Any:
    """Write the first `head` and the last `tail` of the lowest `count` bits of `bits` to `out`.

    Bit `n` goes to `out[start + n]` as 0 or 1. `head` and `tail` must be constants, and the two
    parts may overlap.
    """
    if not _is_row(out) or not all(isinstance(end, types.IntegerLiteral) for end in (head, tail)):
        return None
    one = 255 if isinstance(out, _Levels) else 1

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        array, start, bits, count = args[:4]
        tail_start = builder.sub(count, _WORD(tail.literal_value))
        for first, lanes in (_WORD(0), head.literal_value), (tail_start, tail.literal_value):
            vector = ir.VectorType(context.get_data_type(_stored(out).dtype), lanes)
            flags = builder.trunc(builder.lshr(bits, first), ir.IntType(lanes))
            flags = builder.bitcast(flags, ir.VectorType(ir.IntType(1), lanes))
            values = builder.select(flags, vector([one] * lanes), vector([0] * lanes))
            target = pointer_to(
                context, builder, out, array, builder.add(start, first), vector, lanes
            )
            builder.store(values, target, align=1)

    return types.void(out, types.int64, types.int64, types.int64, head, tail), generate


def _in_blocks(builder: Any, length: Any, lanes: int) -> Any:
    """Generate a loop over `length` items, and yield the start and the size of each block.

    A block has `lanes` items, and the last block may overlap the one before it. If there are fewer
    than `lanes` items in all, each block is a single item.
    """
    with builder.if_else(builder.icmp_signed(">=", length, _WORD(lanes))) as (enough, too_few):
        with enough, cgutils.for_range_slice(builder, _WORD(0), length, _WORD(lanes)) as (start, _):
            last = builder.sub(length, _WORD(lanes))
            yield builder.select(builder.icmp_signed("<", start, last), start, last), lanes
        with too_few, cgutils.for_range(builder, length) as loop:
            yield loop.index, 1


@intrinsic
def clear(_: Any, out: Any) -> Any:
    """Zero a one-dimensional array. For a few hundred values, this is faster than `memset`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        item = context.get_data_type(out.dtype)
        length = context.make_array(out)(context, builder, args[0]).nitems
        for start, count in _in_blocks(builder, length, 128 // context.get_abi_sizeof(item)):
            vector = ir.VectorType(item, count)
            target = pointer_to(context, builder, out, args[0], start, vector, count)
            builder.store(vector(None), target, align=1)

    return (types.void(out), generate) if _is_row(out) else None


@intrinsic
def write_levels(_: Any, out: Any, values: Any) -> Any:
    """Fill the one-dimensional uint8 array `out` with `round(255 * values)`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        length = context.make_array(out)(context, builder, args[0]).nitems
        for start, count in _in_blocks(builder, length, 32):
            floats, levels = ir.VectorType(_FLOAT, count), ir.VectorType(_BYTE, count)
            source = pointer_to(context, builder, values, args[1], start, floats, count)
            target = pointer_to(context, builder, out, args[0], start, levels, count)
            builder.store(_level(builder, builder.load(source, align=1)), target, align=1)

    return types.void(_BYTES, types.Array(types.float32, 1, "C")), generate


@intrinsic
def prefetch(_: Any, rows: Any, row: Any, half: Any) -> Any:
    """Start to load half of `rows[row]` into the processor's cache, before the row is written.

    `half` is 0 for the first half and 1 for the second. The row may lie beyond the end of the
    array. A row is fetched in halves because a processor fetches only a few cache lines at a time.
    """

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        array = context.make_array(rows)(context, builder, args[0])
        size = builder.extract_value(array.strides, 0)
        length = builder.lshr(size, _WORD(1))
        start = builder.add(builder.mul(size, args[1]), builder.mul(length, args[2]))
        data = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [start])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_write_into_nearest_cache = [cgutils.int32_t(flag) for flag in (1, 3, 1)]
        with cgutils.for_range_slice(builder, _WORD(0), length, _WORD(LINE)) as (offset, _):
            builder.call(fetch, [builder.gep(data, [offset]), *to_write_into_nearest_cache])

    return types.void(rows, types.int64, types.int64), generate


@intrinsic
def stream(_: Any, out: Any, staged: Any, is_last: Any) -> Any:
    """Copy `staged` to the row `out` with non-temporal stores of whole cache lines.

    These stores bypass the cache, so the processor does not have to read the lines first. A row
    usually ends in the middle of a cache line. That end is kept in the 64 bytes before `staged`,
    which the caller must reserve, and is written together with the next row.

    So a series of calls must cover consecutive rows, which together start and end at the boundary
    of a cache line. If `is_last` is true, the final line is filled up with the bytes that follow
    `staged`.
    """

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        target, source = (context.make_array(out)(context, builder, arg) for arg in args[:2])
        size = builder.mul(target.nitems, _WORD(out.dtype.bitwidth // 8))
        address = builder.ptrtoint(target.data, _WORD)
        first = builder.neg(builder.and_(address, _WORD(LINE - 1)))
        stop = builder.select(args[2], size, builder.sub(size, _WORD(LINE - 1)))
        line = ir.VectorType(_WORD, LINE // 8)

        def line_at(array: Any, offset: Any) -> Any:
            start = builder.gep(builder.bitcast(array.data, _BYTE.as_pointer()), [offset])
            return builder.bitcast(start, line.as_pointer())

        past_the_cache = builder.module.add_metadata([ir.IntType(32)(1)])
        with cgutils.for_range_slice(builder, first, stop, _WORD(LINE)) as (offset, _):
            content = builder.load(line_at(source, offset), align=1)
            store = builder.store(content, line_at(target, offset), align=LINE)
            store.set_metadata("nontemporal", past_the_cache)
        end = builder.load(line_at(source, builder.sub(size, _WORD(LINE))), align=1)
        builder.store(end, line_at(source, _WORD(-LINE)), align=1)

    return types.void(out, out, types.boolean), generate


@intrinsic(prefer_literal=True)
def constant_of(_: Any, module: Any, name: Any) -> Any:
    """Return the module's integer constant with this name, or 0 if the module has none."""
    if not isinstance(name, types.StringLiteral):
        return None
    value = getattr(module.pymod, name.literal_value, 0)
    return types.int64(module, name), lambda context, *_: context.get_constant(types.int64, value)
