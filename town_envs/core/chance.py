"""Random streams that are the same on every platform and NumPy version (SplitMix64).

A *key* is 64 random bits. Keys are derived from one another by hashing, never by adding, so
that neighbouring seeds share nothing.
"""

import hashlib
import secrets
from typing import Any

import numpy as np

from town_envs.checks import whole_number
from town_envs.jit import State, compiled
from town_envs.jit.bits import nth, size

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FIRST_FACTOR = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_FACTOR = np.uint64(0x94D049BB133111EB)


def seed_key(seed: int | None, purpose: str) -> np.uint64:
    """The key that a user's seed gives for one purpose; a fresh one if there is no seed."""
    if seed is None:
        return np.uint64(secrets.randbits(64))
    text = f"{purpose}:{whole_number('seed', seed, 0)}"
    return np.uint64(int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little"))


def derive_keys(key: np.uint64 | np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`derive` for arrays, from Python."""
    keys: np.ndarray = _scramble(key + (indices.astype(np.uint64) + np.uint64(1)) * _STRIDE)
    return keys


@compiled
def _scramble(bits: Any) -> Any:
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_FACTOR
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_FACTOR
    return bits ^ (bits >> np.uint64(31))


@compiled
def derive(key: np.uint64, index: int) -> np.uint64:
    """The `index`-th key of the stream that `key` names."""
    derived: np.uint64 = _scramble(key + np.uint64(index + 1) * _STRIDE)
    return derived


@compiled
def pick(key: np.uint64, count: int) -> int:
    """The number below `count` that a key stands for."""
    return int(np.int64(key >> np.uint64(32)) * count >> 32)


@compiled
def roll(state: State, count: int) -> int:
    """A uniform number below `count`, from the game's own chance."""
    state.chance += _STRIDE
    return pick(_scramble(state.chance), count)


@compiled
def draw_from(state: State, bits: int) -> int:
    """A uniform member of a set that is not empty, from the game's own chance."""
    return nth(bits, roll(state, size(bits)))
