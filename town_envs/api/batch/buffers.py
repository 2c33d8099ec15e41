"""Arrays for a step to fill, made of memory that earlier steps have finished with."""

import math
import weakref
from typing import Any

import numpy as np

from town_envs.jit.simd import LINE

_SMALLEST_KEPT = 1 << 17  # bytes; the C library reuses smaller blocks well by itself
_MAX_KEPT = 2


class Buffers:
    """Fresh memory is zeroed by the system page by page, which can take longer than the step."""

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        self._shape, self._dtype = shape, np.dtype(dtype)
        self.nbytes = math.prod(shape) * self._dtype.itemsize
        self._kept: list[tuple[memoryview, weakref.ref[np.ndarray]]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffers, (self._shape, self._dtype)

    def take(self) -> np.ndarray:
        """An array that nothing else refers to. A large one has whole lines of the cache."""
        if self.nbytes < _SMALLEST_KEPT:
            return np.empty(self._shape, self._dtype)
        free = [index for index, (_, lent) in enumerate(self._kept) if lent() is None]
        memory = self._kept.pop(free[-1])[0] if free else self._allocate()
        # Every view of the array keeps `flat` alive, as the nearest array that has no array below.
        flat = np.frombuffer(memory, self._dtype)
        self._kept.append((memory, weakref.ref(flat)))
        del self._kept[:-_MAX_KEPT]
        return flat.reshape(self._shape)

    def _allocate(self) -> memoryview:
        block = np.empty(self.nbytes + 2 * LINE, np.uint8)
        start = -block.ctypes.data % LINE
        return block[start : start + self.nbytes].data
