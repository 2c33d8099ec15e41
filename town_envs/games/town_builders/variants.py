"""Generates the fixed sets of rule variants, called splits, for training and testing.

Benchmarks depend on every value, so the results must never change.
"""

import hashlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from town_envs.core.variants import SPLITS

_NAME_BY_SKILL = {
    "none": "citizen",
    "vp": "patron",
    "cubes": "banker",
    "anywhere": "planner",
    "same_town": "specialist",
    "extend": "architect",
    "move": "broker",
    "swap": "lobbyist",
}


def generate(split: str) -> Iterator[dict[str, Any]]:
    """Yield an endless sequence of the rule variants that belong to the data split `split`.

    A hash of a variant's rules decides which split it belongs to, so no variant is in two splits.
    """
    seen = set()
    for attempt in itertools.count():
        variant = _random_variant(_dice(f"{split} {attempt}"))
        digest = digest_of_rules(variant)
        if SPLITS[digest % len(SPLITS)] == split and digest not in seen:
            seen.add(digest)
            yield variant


def _dice(seed: str) -> Callable[[int, int], int]:
    """Return a seeded function `roll(low, high)` that gives a random integer, ends included.

    The numbers come from a hash, because a library's random generator might change between
    versions.
    """
    stream = iter(hashlib.shake_128(seed.encode()).digest(128))
    return lambda low, high: low + (256 * next(stream) + next(stream)) % (high - low + 1)


def _random_variant(roll: Callable[[int, int], int]) -> dict[str, Any]:
    skills = [list(_NAME_BY_SKILL)[roll(0, 7)] for _ in range(roll(6, 9))]
    characters = []
    for number, skill in enumerate(skills):
        copies = skills[: number + 1].count(skill)
        name = _NAME_BY_SKILL[skill] + f"_{copies}" * (copies > 1)
        characters.append({"name": name, "invest": roll(1, 4), "skill": skill})
    points, head_start = [roll(0, 12) for _ in range(5)], roll(0, 2)
    return {
        "characters": characters,
        "row_vp": sorted(points) if roll(0, 1) else points,
        "colours": roll(3, 4),
        "colour_bonus": ("all_tied", "max_only")[roll(0, 1)],
        "start_cubes": roll(1, 5),
        "start_vp": [head_start * seat for seat in range(5)],
        "last_round": ("cut", "finish")[roll(0, 1)],
    }


def digest_of_rules(variant: dict[str, Any]) -> int:
    """Hash a variant's rules, ignoring starting cubes and points, and character names and order."""
    characters = sorted((each["skill"], each["invest"]) for each in variant["characters"])
    others = [variant[key] for key in ("row_vp", "colours", "colour_bonus", "last_round")]
    return int.from_bytes(hashlib.sha256(repr([characters, others]).encode()).digest()[:8])
