"""Output arrays for a step, which reuse the memory of earlier arrays that are no longer in use."""

import math
import weakref
from typing import Any

import numpy as np

from town_envs.jit.simd import LINE

_SMALLEST_KEPT = 1 << 17  # In bytes. The C library already reuses smaller blocks efficiently.
_MAX_KEPT = 2


class Buffers:
    """A pool of reusable arrays that all have the same shape and dtype.

    The operating system fills new memory with zeros page by page, which can take longer than the
    step itself.
    """

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        self._shape, self._dtype = shape, np.dtype(dtype)
        self.nbytes = math.prod(shape) * self._dtype.itemsize
        self._kept: list[tuple[memoryview, weakref.ref[np.ndarray]]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffers, (self._shape, self._dtype)

    def take(self) -> np.ndarray:
        """Return an array that nothing else refers to. A large array occupies whole cache lines."""
        if self.nbytes < _SMALLEST_KEPT:
            return np.empty(self._shape, self._dtype)
        free = [index for index, (_, lent) in enumerate(self._kept) if lent() is None]
        memory = self._kept.pop(free[-1])[0] if free else self._allocate()
        # NumPy makes `flat` the `base` of every view of this array. The weak reference to `flat`
        # therefore stays alive for as long as any view exists.
        flat = np.frombuffer(memory, self._dtype)
        self._kept.append((memory, weakref.ref(flat)))
        del self._kept[:-_MAX_KEPT]
        return flat.reshape(self._shape)

    def _allocate(self) -> memoryview:
        block = np.empty(self.nbytes + 2 * LINE, np.uint8)
        start = -block.ctypes.data % LINE
        return block[start : start + self.nbytes].data
