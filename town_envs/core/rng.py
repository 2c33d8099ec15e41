"""Random streams (SplitMix64) that are the same on every platform and NumPy version.

A *key* is 64 random bits. New keys are always derived from a key by hashing, so that consecutive
seeds give unrelated streams.
"""

import hashlib
import secrets
from typing import Any

import numpy as np

from town_envs.checks import whole_number
from town_envs.jit import State, compiled
from town_envs.jit.bits import lowest, nth, only, size
from town_envs.jit.records import if_has

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FIRST_FACTOR = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_FACTOR = np.uint64(0x94D049BB133111EB)


def seed_key(seed: int | None, purpose: str) -> np.uint64:
    """Turn a user's seed into the key for one purpose. Without a seed, return a random key."""
    if seed is None:
        return np.uint64(secrets.randbits(64))
    text = f"{purpose}:{whole_number('seed', seed, 0)}"
    return np.uint64(int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little"))


def derive_keys(key: np.uint64 | np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Do the same as `derive`, but for whole arrays and from Python."""
    keys: np.ndarray = _scramble(key + (indices.astype(np.uint64) + np.uint64(1)) * _STRIDE)
    return keys


@compiled
def _scramble(bits: Any) -> Any:
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_FACTOR
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_FACTOR
    return bits ^ (bits >> np.uint64(31))


@compiled
def derive(key: np.uint64, index: int) -> np.uint64:
    """Return the key at position `index` in the stream of `key`."""
    derived: np.uint64 = _scramble(key + np.uint64(index + 1) * _STRIDE)
    return derived


@compiled
def pick(key: np.uint64, count: int) -> int:
    """Turn a key into a uniformly random integer from 0 to `count - 1`."""
    return int(np.int64(key >> np.uint64(32)) * count >> 32)


@compiled
def roll(state: State, count: int) -> int:
    """Draw a uniformly random integer, and advance the state's random generator.

    Take all of a game's randomness from `roll` or `draw_from`, so that a seed repeats the game.

    Args:
        state: The game's state, which holds the generator.
        count: The number of possible results. It must be at least 1.

    Returns:
        An integer from 0 to `count - 1`.
    """
    state.rng_key += _STRIDE
    return pick(_scramble(state.rng_key), count)


@compiled
def draw_from(state: State, bits: int) -> int:
    """Draw a uniformly random member of a bit set, and advance the state's random generator.

    Args:
        state: The game's state, which holds the generator.
        bits: A bit set that is not empty.

    Returns:
        The member that was drawn, from 0 to 63. It is not removed from the set.
    """
    return int(if_has(state, "outcomes", _given_member, _random_member)(state, bits))


@compiled
def draw_among(state: State, pile: np.ndarray, count: int) -> int:
    """Draw one of the first `count` numbers in `pile` uniformly, and return its index.

    The numbers must be distinct and less than 64.
    """
    return int(if_has(state, "outcomes", _given_place, _random_place)(state, pile, count))


@compiled
def _random_member(state: State, bits: int) -> int:
    return nth(bits, roll(state, size(bits)))


@compiled
def _random_place(state: State, pile: np.ndarray, count: int) -> int:
    return roll(state, count)


@compiled
def _given_member(state: State, bits: int) -> int:
    """Return the next outcome that `explicit_chance.py` has stored in the state.

    If the stored outcomes have run out, the set for the first missing outcome is written to
    `state.possible`, and the function returns a placeholder.
    """
    state.draws += 1
    if state.draws <= state.outcome_count:
        return int(state.outcomes[state.draws - 1])
    if state.draws == state.outcome_count + 1:
        state.possible = bits
    return int(lowest(bits))


@compiled
def _given_place(state: State, pile: np.ndarray, count: int) -> int:
    bits = place = 0
    for index in range(count):
        bits |= only(np.int64(pile[index]))  # type: ignore[arg-type]
    drawn = _given_member(state, bits)
    while pile[place] != drawn:
        place += 1
    return place
