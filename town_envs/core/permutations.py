"""Compiled helper functions for a game's `symmetry.py`.

A permutation is an array of integers that maps the number `k` to `permutation[k]`.
"""

import numpy as np

from town_envs.core.rng import derive
from town_envs.jit import compiled
from town_envs.jit.stack import empty

_LONGEST = 256


@compiled
def draw_permutation(key: np.uint64, first: int, permutation: np.ndarray) -> None:
    """Fill the array with a uniformly random permutation.

    The function uses one key for each entry, from the stream of `key`, starting at index `first`.
    """
    keys, count = empty(_LONGEST, np.uint64), len(permutation)
    if count > _LONGEST:
        raise ValueError("draw_permutation fills at most 256 entries")
    for index in range(count):
        keys[index] = derive(key, first + index)
    for index in range(count):
        rank = 0
        for other in range(count):
            rank += keys[other] < keys[index]
        permutation[rank] = index


@compiled
def draw_below(key: np.uint64, index: int, count: int) -> int:
    """Return a uniformly random integer below `count`, from the stream's key at `index`."""
    return int(np.int64(derive(key, index) >> np.uint64(1)) % count)


@compiled
def copy_values(out: np.ndarray, to: int, given: np.ndarray, start: int, count: int) -> None:
    # With unsigned indices numba omits its check for negative ones, so the loop can be vectorised.
    for offset in range(np.uint64(count)):
        out[np.uint64(to) + offset] = given[np.uint64(start) + offset]


@compiled
def permute(
    out: np.ndarray, to: int, given: np.ndarray, start: int, permutation: np.ndarray, width: int
) -> None:
    """Copy block `k` of `given`, which has `width` values, to block `permutation[k]` of `out`."""
    for block in range(len(permutation)):
        copy_values(out, to + width * permutation[block], given, start + width * block, width)
