"""Lets JAX call a numba function without Python, through XLA's foreign function interface (FFI).

XLA calls a handler, which is a C function. The handler's argument is a call frame, which holds the
input and output buffers. The handler splits the frame's buffers into chunks of rows, and shares the
chunks with XLA's own threads. The C structures are defined in `xla/ffi/api/c_api.h`, which comes
with jaxlib. This module reads them as arrays of 64-bit words.
"""

import ctypes
import functools
import itertools
import math
import pickle
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from town_envs.jit.atomic import atomic_add
from town_envs.jit.compiling import Kernel, compiled, kernel
from town_envs.jit.stack import zeros
from town_envs.system.hardware import cores

_EXTENSION, _API, _CONTEXT, ARGUMENTS, RESULTS = 1, 2, 3, 9, 14  # in XLA_FFI_CallFrame
_DATA, _RANK, _DIMENSIONS = 3, 4, 5  # in XLA_FFI_Buffer
_CREATE_ERROR, _DESTROY_ERROR, _SCHEDULE = 6, 8, 17  # in XLA_FFI_Api
_TYPE, _METADATA, _IS_METADATA = 1, 3, 1  # in XLA_FFI_Metadata_Extension
_VERSION, _VERSION_0_1 = 3, 1 << 32  # in XLA_FFI_Metadata: the major and the minor version
_INVALID_ARGUMENT = 3

# A job is one call of a handler. It is on the heap, because a helper thread may start only after
# the call has returned.
_FRAME, _RUN, _ROWS, _CHUNK, _CLAIMED, _DONE, _FAILURE, _OWNERS = range(8)

_WORD = ir.IntType(64)
_calloc = types.ExternalFunction("calloc", types.int64(types.int64, types.int64))
_free = types.ExternalFunction("free", types.void(types.int64))
_numbers = itertools.count()
_keep_alive: list[Any] = []  # Machine code holds the addresses of these objects.


class Buffer(NamedTuple):
    """Describes one input or output array of a call from XLA.

    `shape` is the shape of one row. The array's leading axes are flattened into one axis of rows.
    """

    side: int  # ARGUMENTS or RESULTS
    number: int
    dtype: np.dtype
    shape: tuple[int, ...]


def handler(
    game: Any,
    loop: Kernel,
    constants: Sequence[Any],
    scratch: Sequence[Any],
    buffers: Sequence[Buffer],
    chunk: int,
) -> Any:
    """Return a C function for XLA that calls `loop(*constants, *scratch, *buffers)` in chunks.

    Each call of the loop gets up to `chunk` rows of the buffers. `constants` and `scratch` hold
    numbers, arrays, and named tuples of numbers and arrays. Each call of the loop gets its own copy
    of `scratch`. An exception in the loop is reported as an XLA error.
    """

    def rows_of_buffers(builder: Any, copies: list[Any], frame: Any, first: Any, stop: Any) -> Any:
        return [
            *(_constant(builder, value) for value in constants),
            *(_constant(builder, value, copies) for value in scratch),
            *(_rows(builder, frame, buffer, first, stop) for buffer in buffers),
        ]

    _keep_alive.append((constants, scratch))
    counted = next(buffer for buffer in buffers if (buffer.side, buffer.number) == (RESULTS, 0))
    run = _c_function(loop, 3, rows_of_buffers)
    report = ctypes.cast(_report, ctypes.c_void_p).value
    settings = run, _helper(game), report, math.prod(counted.shape), chunk, cores()
    return ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(_bound(_main_kernel(game), *settings))


@kernel
def _main_kernel(game: Any) -> Kernel:
    def lead(
        frame: int, run: int, helper: int, report: int, row_size: int, chunk: int, threads: int
    ) -> int:
        extension = _words(frame)[_EXTENSION]
        if extension and np.int32(_words(extension)[_TYPE]) == _IS_METADATA:
            _words(_words(extension)[_METADATA])[_VERSION] = _VERSION_0_1
            return 0
        result, size = _words(_words(_words(frame)[RESULTS])[0]), 1
        for axis in range(result[_RANK]):
            size *= _words(result[_DIMENSIONS])[axis]
        rows, address = size // row_size, _calloc(_OWNERS + 1, 8)
        job = _words(address)
        job[_FRAME], job[_RUN], job[_ROWS], job[_CHUNK], job[_OWNERS] = frame, run, rows, chunk, 1
        for _ in range(min(threads, rows // chunk) - 1):
            _schedule(frame, helper, address)
        _run_chunks(job)
        while atomic_add(job, _DONE, 0) < rows:
            pass
        failure = job[_FAILURE]
        _release(address)
        return int(_call(report, (frame, failure))) if failure else 0

    return lead


@kernel
def _helper_kernel(game: Any) -> Kernel:
    def assist(address: int) -> None:
        _run_chunks(_words(address))
        _release(address)

    return assist


@functools.cache
def _helper(game: Any) -> int:
    return _bound(_helper_kernel(game))


@compiled
def _run_chunks(job: np.ndarray) -> None:
    """Take the job's next unprocessed rows and run the loop on them, until no rows are left.

    XLA's arguments are valid only while some rows are unfinished, so this thread reads them only
    after it has taken rows.
    """
    while True:
        first = atomic_add(job, _CLAIMED, job[_CHUNK])
        if first >= job[_ROWS]:
            return
        stop = min(first + job[_CHUNK], job[_ROWS])
        failure = _call(job[_RUN], (job[_FRAME], first, stop))
        if failure:
            job[_FAILURE] = failure
        atomic_add(job, _DONE, stop - first)


@compiled
def _schedule(frame: int, helper: int, address: int) -> None:
    """Ask XLA to run `helper(address)` on one of its threads. XLA refuses if it has no threads."""
    api, request = _words(_words(frame)[_API]), zeros(5, np.int64)
    request[0], request[2], request[3], request[4] = 40, _words(frame)[_CONTEXT], helper, address
    atomic_add(_words(address), _OWNERS, 1)
    refusal = _call(api[_SCHEDULE], (request.ctypes.data,))
    if refusal:
        request[0], request[2] = 24, refusal
        _call(api[_DESTROY_ERROR], (request.ctypes.data,))
        _release(address)


@compiled
def _release(address: int) -> None:
    if atomic_add(_words(address), _OWNERS, -1) == 1:
        _free(address)


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
def _report(frame: int, failure: int) -> Any:
    """Create an XLA error from numba's record of an exception, which points to a pickle."""

    def word(address: int, index: int) -> int:
        return ctypes.c_int64.from_address(address + 8 * index).value

    pickled = ctypes.string_at(word(failure, 0), ctypes.c_int32.from_address(failure + 8).value)
    kind, arguments, _ = pickle.loads(pickled)
    text = ctypes.create_string_buffer(f"{kind.__name__}: {kind(*arguments or ())}".encode())
    request = (ctypes.c_int64 * 4)(28, 0, ctypes.addressof(text), _INVALID_ARGUMENT)
    create = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
    return create(word(word(frame, _API), _CREATE_ERROR))(request)


@intrinsic
def _words(_: Any, address: Any) -> Any:
    """View the memory at an address as an array of int64."""
    kind = types.Array(types.int64, 1, "C")

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _array(builder, kind, args[0], [_WORD(1 << 16)])

    return kind(types.int64), generate


@intrinsic
def _call(_: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at `address` with a tuple of int64 arguments, and return its int64."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = ir.FunctionType(_WORD, [_WORD] * len(arguments))
        function = builder.inttoptr(args[0], kind.as_pointer())
        return builder.call(function, cgutils.unpack_tuple(builder, args[1]))

    return types.int64(types.int64, arguments), generate


def _bound(function: Kernel, *numbers: Any) -> int:
    """Return the address of a C function of one int64 `x` that calls `function(x, *numbers)`."""
    return _c_function(
        function,
        1,
        lambda builder, _, word: [(types.int64, each) for each in (word, *map(_WORD, numbers))],
    )


@global_compiler_lock
def _c_function(function: Any, word_count: int, make_arguments: Callable[..., Any]) -> int:
    """Build a C function that calls the numba function `function`, and return its address.

    The C function takes `word_count` int64 values. `make_arguments` turns them into the type and
    the value of each argument of `function`. It also lists the memory that it allocates, which is
    freed after the call. The C function returns the result of `function`, 0 for None, or the
    address of the record of an exception.
    """
    context, name = cpu_target.target_context, f"town_envs_xla_{next(_numbers)}"
    module = context.create_module(name)
    entry = ir.Function(module, ir.FunctionType(_WORD, [_WORD] * word_count), name)
    builder, copies = ir.IRBuilder(entry.append_basic_block()), list[Any]()
    kinds, values = zip(*make_arguments(builder, copies, *entry.args), strict=True)
    function.compile(kinds)
    code = function.overloads[kinds]
    returned, convention = code.signature.return_type, context.call_conv
    callee = builder.inttoptr(
        _WORD(code.library.get_pointer_to_function(code.fndesc.llvm_func_name)),
        convention.get_function_type(returned, kinds).as_pointer(),
    )
    status, result = convention.call_function(builder, callee, returned, kinds, values)
    for copy in copies:
        _call_c_library(builder, "free", ir.VoidType(), copy)
    failure = builder.ptrtoint(status.excinfoptr, _WORD)
    builder.ret(
        builder.select(status.is_error, failure, _WORD(0) if returned == types.none else result)
    )
    library = context.codegen().create_library(name)
    library.add_ir_module(module)
    _keep_alive.append(library)
    return int(library.get_pointer_to_function(name))


def _constant(builder: Any, value: Any, copies: list[Any] | None = None) -> tuple[Any, Any]:
    """Generate a constant, and return its numba type and its LLVM value.

    If `copies` is a list, arrays are copied to the heap, and the addresses are added to that list.
    """
    context, kind = cpu_target.target_context, numba.typeof(value)
    if isinstance(value, tuple):
        items = [_constant(builder, item, copies)[1] for item in value]
        return kind, context.make_tuple(builder, kind, items)
    if not isinstance(value, np.ndarray):
        return kind, context.get_constant(kind, value)
    address = _WORD(value.ctypes.data)
    if copies is not None:
        size = _WORD(value.nbytes)
        copies.append(_call_c_library(builder, "malloc", _WORD, size))
        address = _call_c_library(builder, "memmove", _WORD, copies[-1], address, size)
    return kind, _array(builder, kind, address, list(map(_WORD, value.shape)))


def _rows(builder: Any, frame: Any, buffer: Buffer, first: Any, stop: Any) -> tuple[Any, Any]:
    """Return the numba type and the LLVM value of `buffer[first:stop]`."""
    address = frame
    for index in buffer.side, buffer.number, _DATA:
        words = builder.inttoptr(address, _WORD.as_pointer())
        address = builder.load(builder.gep(words, [_WORD(index)]))
    skipped = builder.mul(first, _WORD(buffer.dtype.itemsize * math.prod(buffer.shape)))
    shape = [builder.sub(stop, first), *map(_WORD, buffer.shape)]
    kind = types.Array(numba.from_dtype(buffer.dtype), len(shape), "C")
    return kind, _array(builder, kind, builder.add(address, skipped), shape)


def _array(builder: Any, kind: Any, address: Any, shape: list[Any]) -> Any:
    context = cpu_target.target_context
    array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
    strides = [_WORD(context.get_abi_sizeof(item))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.inttoptr(address, array.data.type)
    return populate_array(array, data, shape, strides, strides[-1], meminfo=None)._getvalue()


def _call_c_library(builder: Any, name: str, returned: Any, *words: Any) -> Any:
    kind = ir.FunctionType(returned, [_WORD] * len(words))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), words)


@intrinsic
def state_in(_: Any, row: Any, like: Any) -> Any:
    """Reinterpret the first bytes of `row` as a game state with the dtype of the array `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(row)(context, builder, args[0]).data
        return builder.bitcast(data, context.get_value_type(signature.return_type))

    return like.dtype(row, like), generate
