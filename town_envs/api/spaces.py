"""Observation and action spaces."""

from typing import Any, Self

import numpy as np
from gymnasium import spaces

from town_envs.api.generators import CopiesGeneratorLazily
from town_envs.checks import checked_seed
from town_envs.core.layout import Layout
from town_envs.core.observing import FLOAT32

_BOOL = np.dtype(np.bool_)


def vector_space(layout: Layout, dtype: np.dtype = FLOAT32) -> spaces.Box:
    return spaces.Box(0, 1 if dtype == FLOAT32 else 255, (layout.size,), dtype.type)


class Discrete(CopiesGeneratorLazily, spaces.Discrete):  # type: ignore[override]
    """Gymnasium's `Discrete`, whose own masked `sample` takes longer than several of our steps."""

    __module__ = "town_envs"  # Saved models name it.
    _pending_seed: int | None = None

    def seeded_copy(self, seed: int) -> Self:
        """A copy with a generator of its own, which is made only if it is needed."""
        clone = object.__new__(type(self))
        clone.__dict__ = vars(self) | {"_np_random": None, "_pending_seed": seed}
        clone._generator_state = None
        return clone

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone = object.__new__(type(self))
        clone.__dict__ = vars(self).copy()
        clone._unshare_generator()
        return clone

    def seed(self, seed: int | None = None) -> Any:
        pending, self._pending_seed = self._pending_seed, None
        return super().seed(pending if seed is None else checked_seed(seed))

    def sample(self, mask: Any = None, *args: Any, **kwargs: Any) -> Any:
        is_plain = type(mask) is np.ndarray and mask.itemsize == mask.ndim == 1
        if is_plain and len(mask) == int(self.n) and not args and not kwargs:
            legal = mask.view(_BOOL).nonzero()[0]
            return legal[int(self.np_random.random() * len(legal))] if len(legal) else self.start
        return super().sample(mask, *args, **kwargs)
