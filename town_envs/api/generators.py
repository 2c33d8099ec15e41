"""Copying an environment's random generators, which are dear to make and seldom used."""

import functools
from typing import Any

import numpy as np


class CopiesGeneratorLazily:
    """For a class that keeps a generator in `_np_random`, as Gymnasium's do."""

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
        """In a shallow copy, keep only the state of the original's generator."""
        if (generator := vars(self).get("_np_random")) is not None:
            del self._np_random
            self._generator_state = type(generator.bit_generator), generator.bit_generator.state
