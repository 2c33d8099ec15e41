"""What a game's `symmetry.py` is written with.

A *renaming* is an array `[rows, count]`: in row `i`, number `k` becomes `renaming[i, k]`.
"""

import numpy as np

from town_envs.core.chance import derive_keys


class Draws:
    """Chance for each row, from its own key. Rows with the same key get the same symmetry."""

    def __init__(self, keys: np.ndarray) -> None:
        self._streams, self._drawn = keys, 0

    def renaming(self, count: int) -> np.ndarray:
        return self._keys(count).argsort(axis=1)

    def below(self, count: int | np.ndarray) -> np.ndarray:
        numbers: np.ndarray = (self._keys(1)[:, 0] >> np.uint64(1)).astype(np.int64) % count
        return numbers

    def _keys(self, count: int) -> np.ndarray:
        self._drawn += count
        return derive_keys(self._streams[:, None], np.arange(self._drawn - count, self._drawn))


def rename(values: np.ndarray, renaming: np.ndarray, axis: int = 1) -> None:
    """In place, move each entry along one axis of `[rows, ...]` to its new number."""
    along = values.swapaxes(1, axis)
    along[np.arange(len(values))[:, None], renaming] = along.copy()


def pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The renaming of numbers that stand for two others, as `count of second * first + second`."""
    both = second.shape[1] * first[:, :, None] + second[:, None, :]
    return both.reshape(len(both), first.shape[1] * second.shape[1])


def unchanged(rows: int, count: int) -> np.ndarray:
    return np.tile(np.arange(count), (rows, 1))
