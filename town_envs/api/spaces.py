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
    """The action space of our environments: Gymnasium's `Discrete` with a faster `sample`.

    The class takes the same arguments as `gymnasium.spaces.Discrete`. It exists because Gymnasium's
    own masked `sample` takes longer than several steps of our games.

    Example:
        >>> import numpy as np
        >>> import town_envs
        >>> int(town_envs.Discrete(3).sample(np.array([0, 0, 1], np.int8)))
        2
    """

    __module__ = "town_envs"  # Saved models refer to this class as `town_envs.Discrete`.
    _pending_seed: int | None = None

    def seeded_copy(self, seed: int) -> Self:
        """Return a copy of this space that has its own random generator.

        Args:
            seed: The seed of the copy's generator. To save time, the generator is created only when
                it is first used.

        Returns:
            The copy.
        """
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
        """Seed the random generator that `sample` uses.

        Args:
            seed: A non-negative integer, or `None` to let the space choose a seed.

        Returns:
            The seed that was used.

        Raises:
            ValueError: If the seed is not a non-negative integer.
        """
        pending, self._pending_seed = self._pending_seed, None
        return super().seed(pending if seed is None else checked_seed(seed))

    def sample(self, mask: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Choose an action uniformly at random.

        Args:
            mask: int8 or bool `[n]`. Only actions whose entry is not zero can be chosen. With
                `None`, every action can be chosen.
            *args: Further arguments for Gymnasium's `Discrete.sample`.
            **kwargs: Further keywords for Gymnasium's `Discrete.sample`, such as `probability`.

        Returns:
            The action, as a NumPy integer. If the mask allows no action, the result is the first
            action of the space.
        """
        is_plain = type(mask) is np.ndarray and mask.itemsize == mask.ndim == 1
        if is_plain and len(mask) == int(self.n) and not args and not kwargs:
            legal = mask.view(_BOOL).nonzero()[0]
            return legal[int(self.np_random.random() * len(legal))] if len(legal) else self.start
        return super().sample(mask, *args, **kwargs)
