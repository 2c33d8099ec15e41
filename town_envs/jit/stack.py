"""Working memory for compiled code, which cannot allocate on the heap.

The memory is on the stack of the function that asks for it, so that function must not return it.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array


@intrinsic
def copy_of(_: Any, state: Any) -> Any:
    """Return a copy of a state, for example to try out a move."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        copy = cgutils.alloca_once(builder, context.get_data_type(state))
        copy.align = 8
        cgutils.raw_memcpy(builder, copy, args[0], cgutils.intp_t(1), state.size)
        return copy

    return state(state), generate


@intrinsic(prefer_literal=True)
def zeros(_: Any, length: Any, dtype: Any) -> Any:
    """Like `np.zeros`, for a length that is a constant."""
    return _on_the_stack(length, dtype, zeroed=True)


@intrinsic(prefer_literal=True)
def empty(_: Any, length: Any, dtype: Any) -> Any:
    """Like `np.empty`, for a length that is a constant."""
    return _on_the_stack(length, dtype, zeroed=False)


def _on_the_stack(length: Any, dtype: Any, *, zeroed: bool) -> Any:
    if not isinstance(length, types.IntegerLiteral):
        return None
    array_type = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        item = context.get_data_type(array_type.dtype)
        count, width = length.literal_value, context.get_abi_sizeof(item)
        data = cgutils.alloca_once(builder, item, size=count)
        if zeroed:
            cgutils.memset(builder, data, cgutils.intp_t(count * width), 0)
        else:
            data.align = 32
        array = context.make_array(array_type)(context, builder)
        shape, strides = [cgutils.intp_t(count)], [cgutils.intp_t(width)]
        populate_array(array, data, shape, strides, width, meminfo=None)
        return array._getvalue()

    return array_type(length, dtype), generate
