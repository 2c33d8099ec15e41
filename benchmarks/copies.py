"""Measure the cost of copies and of the option `history`: `python -m benchmarks.copies`."""

import copy
import random
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import town_envs
from benchmarks.speed.report import table
from town_envs.registration import make_env

ROUNDS = 15


def seconds(call: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def play(env: Any, seed: int, copies: list[Any] | None = None) -> int:
    """Play one random game in the same way as `make bench`, and return its number of steps."""
    env.reset(seed=seed)
    rng, steps, is_aec = random.Random(seed), 0, isinstance(env, town_envs.AECGame)
    mask = env.action_masks()
    while len(legal := mask.nonzero()[0]):
        if copies is not None:
            copies.append(copy.deepcopy(env))
        stepped, steps = env.step(legal[int(rng.random() * len(legal))]), steps + 1
        mask = env.last()[0]["action_mask"] if is_aec else stepped[4]["action_mask"]
    return steps


def single(game: str) -> list[str]:
    env: Any = make_env(game) if game == "town66_solo" else town_envs.AECGame(game)
    positions: list[Any] = []
    steps, ratios = sum(play(env, seed, positions) for seed in range(20)), []
    for _ in range(ROUNDS):
        step = sum(seconds(play, env, seed) for seed in range(20))
        deep = sum(seconds(copy.deepcopy, each) for each in positions)
        dealt = sum(seconds(each.resampled, 1) for each in positions)
        ratios.append((1e6 * step / steps, deep / step, dealt / step))
    step, deep, dealt = map(statistics.median, zip(*ratios, strict=True))
    return [f"`{game}`", f"{step:.1f} µs", f"{deep:.1f}", f"{dealt:.1f}"]


def with_history(dtype: Any, threads: int) -> float:
    settings = {"seed": 0, "copy": False, "dtype": dtype, "threads": threads}
    batches = [town_envs.batch("town66", 4096, history=moves, **settings) for moves in (0, 16)]
    for games in batches:
        games.reset()

    def run(games: Any) -> None:
        for _ in range(60):
            games.step(games.sample_actions())

    return statistics.median(
        seconds(run, batches[0]) / seconds(run, batches[1]) for _ in range(ROUNDS)
    )


def main() -> None:
    rows = [single(game) for game in ("town66", "town66_solo", "town_builders")]
    print(
        table(["game", "a step", "`deepcopy`, in steps", "`resampled`, in steps"], rows), end="\n\n"
    )
    rows = [
        [
            str(threads),
            *(f"{with_history(dtype, threads):.2f}×" for dtype in (np.float32, np.uint8)),
        ]
        for threads in (1, 2)
    ]
    print("The speed of 4,096 games with `history=16`, relative to `history=0`:", end="\n\n")
    print(table(["threads", "float32", "uint8"], rows))


if __name__ == "__main__":
    main()
