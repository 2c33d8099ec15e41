"""Measure what rule variants cost a batch: `python -m benchmarks.variant_speed`."""

import statistics
from typing import Any

import town_envs
from benchmarks.copies import seconds
from benchmarks.speed.report import table

ROUNDS, STEPS = 25, 100
SETTINGS: list[dict[str, Any]] = [
    {},
    {"variants": "train:1000"},
    {"variants": "train:1000", "observe_rules": True},
]


def play(games: Any) -> None:
    for _ in range(STEPS):
        games.step(games.sample_actions())


def row(count: int, dtype: str) -> list[str]:
    """The batches take turns, so that a change in the machine's speed affects them equally."""
    shared: dict[str, Any] = {"seed": 0, "copy": False, "dtype": dtype}
    batches = [town_envs.batch("town_builders", count, **shared, **each) for each in SETTINGS]
    for games in batches:
        games.reset()
        play(games)
    rounds = [[seconds(play, games) for games in batches] for _ in range(ROUNDS)]
    ratios = [statistics.median(times[0] / times[i] for times in rounds) for i in (1, 2)]
    return [f"{count:,}", dtype, *(f"{ratio:.2f}" for ratio in ratios)]


if __name__ == "__main__":
    rows = [row(count, dtype) for count in (64, 1024, 4096) for dtype in ("float32", "uint8")]
    print(table(["games", "dtype", "1,000 variants", "also with `observe_rules`"], rows))
