"""A counter that threads can share in compiled code."""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def atomic_add(_: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add `amount` to `counters[index]`, an int64, atomically. Return the previous value."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = context.make_array(counters)(context, builder, args[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [args[1]]), args[2], "acq_rel")

    return types.int64(counters, types.int64, types.int64), generate
