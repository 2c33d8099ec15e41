"""What a batch on two threads costs. Runs in a worker, where nothing else holds memory."""

import gc
import statistics
import tracemalloc
from typing import NamedTuple

import psutil

import town_envs
from benchmarks.speed import ours
from benchmarks.speed.worker import timed

_THREADS = 2
_LEAK_BATCH = 4096
_SETTLING_STEPS = 200


class Footprint(NamedTuple):
    needed: int  # bytes of the states and of one step's arrays
    used: int
    steps_a_second: float


def footprint(game: str, count: int, seconds: float) -> Footprint:
    ours.batch(game, 256, _THREADS).play()  # Loads the compiled code, which no batch is to pay for.
    before = _resident()
    tracemalloc.start()
    with town_envs.batch(game, count, seed=0, threads=_THREADS, copy=False) as games:
        games.reset()
        step = games.step(games.sample_actions())
        traced = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        timings = [timed(ours.batch_loop(games), seconds) for _ in range(3)]
        needed = games.states.records.nbytes + sum(array.nbytes for array in step)
        # Resident memory misses pages that were reused or are untouched as yet; tracemalloc misses
        # what Python and NumPy did not allocate.
        used = max(traced, _resident() - before)
    return Footprint(needed, used, statistics.median(timing.rate for timing in timings))


def leak(game: str, steps: int) -> int:
    """The bytes by which resident memory grows over `steps` moves."""
    loop = ours.batch(game, _LEAK_BATCH, _THREADS)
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
