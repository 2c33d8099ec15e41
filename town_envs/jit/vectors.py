"""A SIMD vector of eight float32 values, for compiled code. Each of the eight places is a lane.

The compiler seldom vectorises short loops by itself. Vectors support `+ - * /`, and `>` gives 1 or
0 in each lane. A plain number is broadcast to all lanes. A `table` here is a flat float32 array
that holds one vector in each row.

No fused or approximate instructions are used, so every machine computes exactly the same results.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from town_envs.jit.compiling import compiled
from town_envs.jit.simd import pointer_to

Vector: TypeAlias = Any
WIDTH = 8
_FLOATS, _WORDS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
_TABLE = types.Array(types.float32, 1, "C")


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("vector")


_VECTOR = _Vector()
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _VECTOR:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, _WORDS(None))


def _define(function: Any, build: Callable[[Any, Any, Any], Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _VECTOR if _VECTOR in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return build(builder, *(_broadcast(context, builder, *pair) for pair in pairs))

    type_callable(function)(lambda _: typer)
    for kinds in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
        lower_builtin(function, *kinds)(lower)


def _choice(comparison: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _exceeds(builder: Any, left: Any, right: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered(">", left, right), _FLOATS)


def larger(left: Vector, right: Vector) -> Vector:
    """Return the element-wise maximum of two SIMD vectors."""


def smaller(left: Vector, right: Vector) -> Vector:
    """Return the element-wise minimum of two SIMD vectors."""


for _function, _build in {
    operator.add: ir.IRBuilder.fadd,
    operator.iadd: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.isub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.imul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
    operator.gt: _exceeds,
    larger: _choice(">"),
    smaller: _choice("<"),
}.items():
    _define(_function, _build)


@intrinsic
def all_of(_: Any, number: Any) -> Any:
    """Return a SIMD vector whose eight elements all equal `number`."""
    return _VECTOR(number), lambda context, builder, _, args: _broadcast(
        context, builder, args[0], number
    )


def _row(context: Any, builder: Any, table: Any, row: Any) -> Any:
    start = builder.mul(row, row.type(WIDTH))
    return pointer_to(context, builder, _TABLE, table, start, _FLOATS, WIDTH)


@intrinsic
def load(_: Any, table: Any, row: Any) -> Any:
    """Return `table[8 * row : 8 * row + 8]` as a SIMD vector."""
    return _VECTOR(_TABLE, types.int64), lambda context, builder, _, args: builder.load(
        _row(context, builder, *args), align=4
    )


@intrinsic
def store(_: Any, table: Any, row: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _row(context, builder, *args[:2]), align=4)

    return types.void(_TABLE, types.int64, _VECTOR), generate


@compiled
def add(table: np.ndarray, row: int, vector: Vector) -> None:
    store(table, row, load(table, row) + vector)


@compiled
def copy_lanes(table: np.ndarray, rows: np.ndarray, first_column: int) -> None:
    """Transpose a flat array of SIMD vectors into `rows`, starting at `first_column`.

    Element `i` of vector `j` in `table` goes to `rows[i, first_column + j]`.
    """
    for lane in range(len(rows)):
        for column in range(len(table) // WIDTH):
            rows[lane, first_column + column] = table[WIDTH * column + lane]


@intrinsic
def flags(_: Any, lanes: Any) -> Any:
    """Return a SIMD vector whose element `i` is bit `i` of the integer `lanes`, as 0 or 1."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.trunc(args[0], ir.IntType(WIDTH))
        return builder.uitofp(builder.bitcast(bits, ir.VectorType(ir.IntType(1), WIDTH)), _FLOATS)

    return _VECTOR(types.int64), generate


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Return the sum of a SIMD vector's eight elements."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        sums = args[0]
        for step in 4, 2, 1:
            across = _WORDS([lane ^ step for lane in range(WIDTH)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, across))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float32(_VECTOR), generate


@intrinsic
def root(_: Any, vector: Any) -> Any:
    """Return the element-wise square root of a SIMD vector."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        sqrt = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f32")
        return builder.call(sqrt, args)

    return _VECTOR(_VECTOR), generate


@intrinsic
def _exponent_and_fraction(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], _WORDS)
        exponent = builder.sub(builder.lshr(bits, _WORDS([23] * WIDTH)), _WORDS([127] * WIDTH))
        fraction = builder.and_(bits, _WORDS([2**23 - 1] * WIDTH))
        parts = [builder.sitofp(part, _FLOATS) for part in (exponent, fraction)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_VECTOR, 2)(_VECTOR), generate


@compiled
def log2(positive: Vector) -> Vector:
    """Return the element-wise base-2 logarithm of a SIMD vector, with an error below 0.002."""
    exponent, fraction = _exponent_and_fraction(positive)
    x = fraction * 2.0**-23
    return exponent + x + x * (1 - x) * (0.4209 - 0.1564 * x)
