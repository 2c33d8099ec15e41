"""Threads that share one compiled loop over a batch.

Waking a sleeping thread takes about as long as stepping a thousand games. So threads claim small
shares of the loop as they arrive, and a helper that has finished spins in compiled code, without
the GIL, for a fraction of a millisecond in case another job follows. (numba's own `parallel=True`
uses an OpenMP that does not survive `fork`.)
"""

import os
import queue
import threading
import weakref
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from town_envs.core.compiling import Kernel, compiled

SHARE = 64
_FEWEST_GAMES_PER_THREAD = 128
_SPINS = 500_000

# A job's ticket. The next job's leader sets _REPLACED through its own view of this ticket.
_COUNT, _CLAIMED, _DONE, _REPLACED = range(4)

Job = tuple[np.ndarray, np.ndarray, bool]  # the ticket, the previous job's, and whether one leads


@intrinsic
def _add(_: Any, ticket: Any, index: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = context.make_array(ticket)(context, builder, args[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [args[1]]), args[2], "acq_rel")

    return types.int64(ticket, types.int64, types.int64), generate


@intrinsic
def _read(_: Any, ticket: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = context.make_array(ticket)(context, builder, args[0]).data
        return builder.load_atomic(builder.gep(data, [args[1]]), "acquire", 8)

    return types.int64(ticket, types.int64), generate


@compiled
def next_share(job: Job, finished: range) -> range:
    """Report a share as done (`range(0)` at first) and claim another; an empty one ends the job."""
    ticket, previous, leads = job
    if finished.stop > 0:
        _add(ticket, _DONE, finished.stop - finished.start)
    elif leads:
        _add(previous, _REPLACED, 1)
    first = _add(ticket, _CLAIMED, SHARE)
    if first < ticket[_COUNT]:
        return range(first, min(first + SHARE, ticket[_COUNT]))
    if leads:
        while _read(ticket, _DONE) < ticket[_COUNT]:
            pass
    else:
        for _ in range(_SPINS):
            if _read(ticket, _REPLACED):
                break
    return range(0)


def _help(jobs: "queue.SimpleQueue[Any]") -> None:
    while work := jobs.get():
        work[0](*work[1:])
        del work  # An idle helper must not keep the last step's arrays alive.


def _dismiss(queues: "list[queue.SimpleQueue[Any]]") -> None:
    for jobs in queues:
        jobs.put(None)


class Crew:
    """The calling thread and `threads - 1` helpers, which start when first needed."""

    def __init__(self, threads: int, count: int) -> None:
        self._threads, self._count = threads, count
        self._helpers = max(min(threads, count // _FEWEST_GAMES_PER_THREAD) - 1, 0)
        self._queues: list[queue.SimpleQueue[Any]] = []
        self._process: int | None = None
        self._fresh_ticket = np.array([count, 0, 0, 0], np.int64)
        self._ticket = self._fresh_ticket.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return Crew, (self._threads, self._count)

    def run(self, kernel: Kernel, *arguments: Any) -> None:
        """Call `kernel(job, *arguments)` on every thread; return when all shares are done."""
        previous, self._ticket = self._ticket, self._fresh_ticket.copy()
        if self._helpers and kernel.signatures:  # type: ignore[attr-defined]
            if self._process != os.getpid():
                self._start_helpers()
            for jobs in self._queues:
                jobs.put((kernel, (self._ticket, previous, False), *arguments))
        kernel((self._ticket, previous, True), *arguments)

    def _start_helpers(self) -> None:
        self._process = os.getpid()
        self._queues = [queue.SimpleQueue() for _ in range(self._helpers)]
        weakref.finalize(self, _dismiss, self._queues)
        for jobs in self._queues:
            threading.Thread(target=_help, args=(jobs,), name="town_envs", daemon=True).start()

    def close(self) -> None:
        _dismiss(self._queues)
        self._process = None
