"""What a batch on two threads costs. Runs in a worker, where nothing else holds memory."""

import gc
import tracemalloc

import psutil

import town_envs
from benchmarks.speed import ours

_THREADS = 2
_LEAK_BATCH = 4096
_SETTLING_STEPS = 200


def footprint(game: str, count: int, dtype: str) -> int:
    """The bytes that a batch takes."""
    ours.batch(game, count, _THREADS, dtype)  # Loads the compiled code, which is no batch's cost.
    before = _resident()
    tracemalloc.start()
    with town_envs.batch(game, count, seed=0, threads=_THREADS, copy=False, dtype=dtype) as games:
        games.reset()
        games.step(games.sample_actions())
        traced = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        # Resident memory misses pages that were reused or are untouched as yet; tracemalloc misses
        # what Python and NumPy did not allocate.
        return max(traced, _resident() - before)


def leak(game: str, steps: int) -> int:
    """The bytes by which resident memory grows over `steps` moves."""
    play = ours.batch(game, _LEAK_BATCH, _THREADS, "float32")
    for _ in range(_SETTLING_STEPS):
        play()
    before = _resident()
    while steps > 0:
        steps -= play()
    return _resident() - before


def _resident() -> int:
    gc.collect()
    resident: int = psutil.Process().memory_info().rss
    return resident
