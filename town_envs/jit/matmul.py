"""Multiplies small matrices, at close to the processor's peak speed.

BLAS does not fit here. It is tuned for large matrices, it cannot be called from code that must not
allocate, and its rounding of one row depends on the other rows. This module adds up every sum in a
fixed order, so a move's score does not depend on the batch that the move is in.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, register_jitable
from numba.np.arrayobj import populate_array

from town_envs.jit.compiling import Function

LANES = 16  # Every layer's width is padded to a multiple of this.

# The widest tiles whose sums and operands fit in the registers. The tile size affects only speed.
_TARGETS_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
_TALL_TILE, _SHORT_TILE = (64, 64) if "+avx512f" in _TARGETS_FEATURES else (16, 32)


def numeric(function: Function) -> Function:
    """Decorate a function of array arithmetic so that compiled code can call it.

    Unlike the decorator `compiled`, this allows fast math and does not force inlining.
    """
    options = {"_nrt": False, "error_model": "numpy", "forceinline": False}
    register_jitable(fastmath={"reassoc", "contract", "nsz", "arcp"}, **options)(function)
    return function


def viewing(function: Function) -> Function:
    """Decorate a function that returns a NumPy view of an array, so that compiled code can call it.

    Without reference counting, numba lets a function return a view only if numba itself inlines
    that function.
    """
    register_jitable(inline="always", _nrt=True)(function)
    return function


def padded(width: int) -> int:
    """Round a layer's width up to a multiple of `LANES`, the number of floats in a SIMD vector."""
    return -(-width // LANES) * LANES


@intrinsic
def matrix(_: Any, numbers: Any, start: Any, rows: Any, columns: Any) -> Any:
    """Return `numbers[start : start + rows * columns].reshape(rows, columns)`, without copying."""
    result = types.Array(types.float32, 2, "C")

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        flat, item = context.make_array(numbers)(context, builder, args[0]), cgutils.intp_t(4)
        if context.enable_boundscheck:
            stop = builder.add(args[1], builder.mul(args[2], args[3]))
            cgutils.do_boundscheck(context, builder, stop, builder.add(flat.nitems, stop.type(1)))
        view = context.make_array(result)(context, builder)
        strides = [builder.mul(args[3], item), item]
        populate_array(view, builder.gep(flat.data, [args[1]]), args[2:], strides, 4, meminfo=None)
        return view._getvalue()

    return result(numbers, types.int64, types.int64, types.int64), generate


@intrinsic(prefer_literal=True)
def _add_tile(
    _: Any, out: Any, left: Any, right: Any, row: Any, column: Any, height: Any, width: Any
) -> Any:
    """Compute `out += left @ right` for one block of `out`, keeping the sums in registers.

    The block starts at `out[row, column]`, and has `height` rows and `width` columns.
    """
    if not isinstance(height, types.IntegerLiteral) or not isinstance(width, types.IntegerLiteral):
        return None
    lanes = width.literal_value
    vector = ir.VectorType(ir.FloatType(), lanes)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def address(argument: int, *indices: Any) -> Any:
            kind = signature.args[argument]
            array = context.make_array(kind)(context, builder, args[argument])
            return cgutils.get_item_pointer(context, builder, kind, array, indices)

        def vector_at(argument: int, row: Any) -> Any:
            return builder.bitcast(address(argument, row, args[4]), vector.as_pointer())

        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{lanes}f32"
        )
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)
        rows = [builder.add(args[3], cgutils.intp_t(i)) for i in range(height.literal_value)]
        sums = [
            cgutils.alloca_once_value(builder, builder.load(vector_at(0, row), align=4))
            for row in rows
        ]
        depth = builder.extract_value(context.make_array(left)(context, builder, args[1]).shape, 1)
        with cgutils.for_range(builder, depth) as loop:
            weights = builder.load(vector_at(2, loop.index), align=4)
            for row, total in zip(rows, sums, strict=True):
                number = builder.load(address(1, row, loop.index))
                one = builder.insert_element(vector(ir.Undefined), number, ir.IntType(32)(0))
                spread = builder.shuffle_vector(one, one, everywhere)
                builder.store(builder.call(fused, [spread, weights, builder.load(total)]), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), vector_at(0, row), align=4)

    return types.void(out, left, right, types.int64, types.int64, height, width), generate


@numeric
def add_product(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """Compute `out += left @ right`.

    The rows of `out` and `right` must be contiguous, and their width must be a multiple of `LANES`.
    """
    rows, width = len(left), out.shape[1]
    in_sixes, in_fours = rows - rows % 6, rows - rows % 6 % 4
    tall, short = width - width % _TALL_TILE, width - width % _SHORT_TILE
    for column in range(0, tall, _TALL_TILE):
        for row in range(0, in_sixes, 6):
            _add_tile(out, left, right, row, column, 6, _TALL_TILE)
        if in_fours > in_sixes:
            _add_tile(out, left, right, in_sixes, column, 4, _TALL_TILE)
    for column in range(tall, width, LANES):
        for row in range(0, in_sixes, 6):
            _add_tile(out, left, right, row, column, 6, LANES)
        if in_fours > in_sixes:
            _add_tile(out, left, right, in_sixes, column, 4, LANES)
    for column in range(0, short, _SHORT_TILE):
        if rows - in_fours >= 2:
            _add_tile(out, left, right, in_fours, column, 2, _SHORT_TILE)
        if rows % 2:
            _add_tile(out, left, right, rows - 1, column, 1, _SHORT_TILE)
    for column in range(short, width, LANES):
        for row in range(in_fours, rows):
            _add_tile(out, left, right, row, column, 1, LANES)


@numeric
def copy_row(out: np.ndarray, row: int, source: np.ndarray, source_row: int) -> None:
    target, given = out[row], source[source_row]
    for i in range(len(target)):
        target[i] = given[i]


@numeric
def copy_rows(out: np.ndarray, source: np.ndarray) -> None:
    """Fill `out` from the first rows of `source`."""
    target, given = flat(out), flat(source)
    for i in range(len(target)):
        target[i] = given[i]


@viewing
def flat(rows: np.ndarray) -> np.ndarray:
    """Return a matrix as a one-dimensional array, without copying.

    One loop over that array is much faster than a short loop for each row.
    """
    view: np.ndarray = matrix(rows, 0, 1, rows.size)[0]
    return view


@numeric
def clear(rows: np.ndarray) -> None:
    numbers = flat(rows)
    for i in range(len(numbers)):
        numbers[i] = 0


def aligned_zeros(size: int) -> np.ndarray:
    """Return float32 zeros that start at a cache line, so that no SIMD vector spans two lines."""
    spare = np.zeros(size + 16, np.float32)
    return spare[-spare.ctypes.data // 4 % 16 :][:size]
