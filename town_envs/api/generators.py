"""Copies random generators lazily, because creating one is slow and most copies never use it."""

import functools
from typing import Any

import numpy as np


class CopiesGeneratorLazily:
    """A mixin for a class that stores its generator in `_np_random`, as Gymnasium's classes do."""

    _generator_state: tuple[Any, dict[str, Any]] | None = None

    @functools.cached_property
    def _np_random(self) -> Any:
        if self._generator_state is None:
            return None
        kind, state = self._generator_state
        generator = np.random.Generator(kind(0))
        generator.bit_generator.state = state
        return generator

    def _unshare_generator(self) -> None:
        """Stop a shallow copy from sharing its generator with the original object.

        Only the generator's state is stored. A new generator is built from that state on first use.
        """
        if (generator := vars(self).get("_np_random")) is not None:
            del self._np_random
            self._generator_state = type(generator.bit_generator), generator.bit_generator.state
