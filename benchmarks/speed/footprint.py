"""What a batch costs in memory. Runs in a worker, where nothing else holds any."""

import gc
import statistics
import tracemalloc
from typing import NamedTuple

import psutil

import town_envs
from benchmarks.speed import ours
from benchmarks.speed.worker import timed

_LEAK_BATCH = 4096
_SETTLING_STEPS = 200


class Footprint(NamedTuple):
    needed: int  # bytes of the states and of one step's arrays
    used: int


def footprint(game: str, count: int) -> Footprint:
    ours.batch(game, 256, 2).play()  # Loads the compiled code, which is no cost of a batch.
    before = _resident()
    tracemalloc.start()
    with town_envs.batch(game, count, seed=0, threads=2, copy=False) as games:
        games.reset()
        for _ in range(3):
            step = games.step(games.sample_actions())
        needed = games.states.records.nbytes + sum(array.nbytes for array in step)
        # Resident memory misses pages that were reused or are untouched as yet; tracemalloc misses
        # what Python and NumPy did not allocate.
        used = max(tracemalloc.get_traced_memory()[1], _resident() - before)
    tracemalloc.stop()
    return Footprint(needed, used)


def steps_a_second(game: str, count: int, threads: int, seconds: float) -> float:
    loop = ours.batch(game, count, threads)
    timings = [timed(loop, seconds / 3) for _ in range(3)]
    return statistics.median(timing.steps / timing.seconds for timing in timings)


def leak(game: str, steps: int) -> int:
    """The bytes by which resident memory grows over `steps` moves."""
    loop = ours.batch(game, _LEAK_BATCH, 2)
    for _ in range(_SETTLING_STEPS):
        loop.play()
    before = _resident()
    while steps > 0:
        steps -= loop.play()
    return _resident() - before


def _resident() -> int:
    gc.collect()
    resident: int = psutil.Process().memory_info().rss
    return resident
