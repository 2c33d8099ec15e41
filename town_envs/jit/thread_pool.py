"""A thread pool that splits one compiled loop over a batch among threads, by work stealing.

Waking a sleeping thread takes about as long as stepping a thousand games. So each thread takes
small chunks of the loop as soon as it is awake. When a helper thread has finished, it busy-waits in
compiled code, without the GIL, for a fraction of a millisecond in case another job follows.

Each thread starts in its own region of the batch, because those games are still in its processor's
cache, and then helps in the other regions. numba's `parallel=True` is not used, because its OpenMP
does not survive `fork`.
"""

import os
import queue
import threading
import weakref
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from town_envs.jit.atomic import atomic_add
from town_envs.jit.compiling import Kernel, compiled

CHUNK = 64
_MIN_GAMES_PER_THREAD = 128
_SPINS = 500_000

# A job's counters are a header and then two counters for each region. Each pair is in its own cache
# line. The thread that starts the next job sets _REPLACED in the previous job's header.
_COUNT, _REGIONS, _REGION_LENGTH, _REPLACED, _FAILED = range(5)
_CLAIMED, _DONE = 16, 17
_REGION = 16

# This job's counters, the previous job's counters, and the thread's number (0 is the caller).
Job = tuple[np.ndarray, np.ndarray, int]

# The counters of the latest job of any pool. They are shared so that a new job also ends the
# busy-waiting of other pools' helpers, which would otherwise occupy cores.
_latest = [np.zeros(_REGION, np.int64)]


@intrinsic
def _read(_: Any, counters: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = context.make_array(counters)(context, builder, args[0]).data
        return builder.load_atomic(builder.gep(data, [args[1]]), "acquire", 8)

    return types.int64(counters, types.int64), generate


@compiled
def next_chunk(job: Job, finished: range) -> range:
    """Mark the loop indices in `finished` as done, and return the next indices for this thread.

    Pass `range(0)` in the first call. An empty result means that no work is left.
    """
    counters, previous, thread = job
    count, regions, length = counters[_COUNT], counters[_REGIONS], counters[_REGION_LENGTH]
    region = thread
    if finished.stop > 0:
        region = finished.start // length
        atomic_add(counters, _DONE + _REGION * region, finished.stop - finished.start)
    elif thread == 0:
        atomic_add(previous, _REPLACED, 1)
    for _ in range(regions):
        claimed = atomic_add(counters, _CLAIMED + _REGION * region, CHUNK)
        first = length * region + claimed
        if claimed < length and first < count:
            return range(first, first + CHUNK if first + CHUNK < count else count)
        region = region + 1 if region + 1 < regions else 0
    if thread == 0:
        done = 0
        while done < count and not _read(counters, _FAILED):
            done = 0
            for region in range(regions):
                done += _read(counters, _DONE + _REGION * region)
    else:
        for _ in range(_SPINS):
            if _read(counters, _REPLACED):
                break
    return range(0)


def _run_helper(jobs: "queue.SimpleQueue[Any]", errors: list[BaseException]) -> None:
    while work := jobs.get():
        try:
            work[0](*work[1:])
        except BaseException as error:
            errors.append(error)
            work[1][0][_FAILED] = 1
        del work  # An idle helper must not keep the last step's arrays alive.


def _stop_helpers(queues: "list[queue.SimpleQueue[Any]]") -> None:
    for jobs in queues:
        jobs.put(None)


class ThreadPool:
    """Splits one compiled loop at a time among the calling thread and `threads - 1` helper threads.

    The helper threads start when they are first needed. `count` is the full length of the loop.
    """

    def __init__(self, threads: int, count: int) -> None:
        self._threads, self._count = threads, count
        self._queues: list[queue.SimpleQueue[Any]] = []
        self._errors: list[BaseException] = []
        self._process: int | None = None
        self._fresh_counters = self._counters_for(count)

    def __reduce__(self) -> tuple[Any, ...]:
        return ThreadPool, (self._threads, self._count)

    def run(self, kernel: Kernel, *arguments: Any, count: int | None = None) -> None:
        """Call `kernel(job, *arguments)` on every thread, and return when the whole loop is done.

        The compiled function `kernel` passes `job` to `next_chunk` to get its loop indices.

        If `count` is given, the loop covers only that many items. An error in any thread is raised
        after all threads have stopped.
        """
        whole = count is None or count == self._count
        counters = self._fresh_counters.copy() if whole else self._counters_for(count or 0)
        previous, _latest[0] = _latest[0], counters
        regions = counters.item(_REGIONS)
        if regions == 1 or not kernel.overloads:  # type: ignore[attr-defined]
            kernel((counters, previous, 0), *arguments)
            return
        if self._process != os.getpid():
            self._start_helpers()
        try:
            for thread, jobs in enumerate(self._queues[: regions - 1], 1):
                jobs.put((kernel, (counters, previous, thread), *arguments))
            kernel((counters, previous, 0), *arguments)
            if self._errors:
                raise self._errors[0]
        except BaseException:
            self._wait_for_helpers()
            self._errors.clear()
            raise

    def close(self) -> None:
        _stop_helpers(self._queues)
        self._process = None

    def _counters_for(self, count: int) -> np.ndarray:
        regions = max(min(self._threads, count // _MIN_GAMES_PER_THREAD), 1)
        counters = np.zeros(_REGION * (regions + 1), np.int64)
        counters[:_REPLACED] = count, regions, CHUNK * -(-count // (CHUNK * regions))
        return counters

    def _start_helpers(self) -> None:
        self._process = os.getpid()
        self._queues = [queue.SimpleQueue() for _ in range(self._fresh_counters[_REGIONS] - 1)]
        weakref.finalize(self, _stop_helpers, self._queues)
        for jobs in self._queues:
            arguments = jobs, self._errors
            threading.Thread(
                target=_run_helper, args=arguments, name="town_envs", daemon=True
            ).start()

    def _wait_for_helpers(self) -> None:
        for jobs in self._queues:
            idle = threading.Event()
            jobs.put((idle.set,))
            idle.wait()
