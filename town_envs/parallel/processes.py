"""Runs chunks of work in worker processes on this machine."""

import _thread
import contextlib
import itertools
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import Any

import loky

from town_envs.system.signals import STOP_SIGNALS, Interrupted, deferred_signals, is_ignored

_ONE_THREAD_EACH = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "MKL_NUM", "OPENBLAS_NUM", "VECLIB_MAXIMUM")
}

# loky restarts a worker whose memory grows, and it mistakes importing torch for such a leak.
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}

# These two are used only inside a worker.
_is_busy = False
_asked_to_stop = threading.Event()


class Processes:
    are_remote = False

    def __init__(self, pool: loky.ProcessPoolExecutor, count: int, signals: list[int]) -> None:
        self._pool, self._signals = pool, signals
        # This is enough to keep every worker busy, without letting unread results pile up.
        self._max_started = 4 * count

    def run(
        self, task: Callable[[bytes, bytes], bytes], function: bytes, chunks: list[bytes]
    ) -> Iterator[tuple[int, bytes]]:
        waiting = enumerate(chunks)
        begun: dict[Future[bytes | None], int] = {}
        try:
            while True:
                room = 0 if self._signals else self._max_started - len(begun)
                for index, chunk in itertools.islice(waiting, room):
                    begun[self._pool.submit(_unless_stopped, task, function, chunk)] = index
                if not begun:
                    break
                for future in wait(begun, return_when=FIRST_COMPLETED).done:
                    index = begun.pop(future)
                    if (result := future.result()) is not None:
                        yield index, result
                    elif not self._signals:  # Only the worker was interrupted.
                        signal.raise_signal(signal.SIGINT)
                        if is_ignored(signal.SIGINT):  # The chunk's result is lost, so stop anyway.
                            self._signals.append(signal.SIGINT)
        except BrokenProcessPool as error:
            if not self._signals:
                raise ChildProcessError(
                    "a worker process died; if memory ran out, use fewer workers"
                ) from error
        if self._signals:
            raise Interrupted(self._signals[0])


@contextlib.contextmanager
def start_processes(count: int, *, graceful: bool = False) -> Iterator[Processes]:
    """Start workers that end when this block ends, or when this process ends for any reason."""
    lifeline, held_end = multiprocessing.Pipe(duplex=False)
    stop_line, stop_end = multiprocessing.Pipe(duplex=False)
    lines = lifeline, stop_line if graceful else None
    pool = loky.ProcessPoolExecutor(
        count, initializer=_set_up_worker, initargs=lines, env=_ONE_THREAD_EACH | _NO_RESTARTS
    )
    requests: Any = deferred_signals(stop_end.close) if graceful else contextlib.nullcontext([])
    with lifeline, held_end, stop_line, stop_end, requests as signals:
        try:
            yield Processes(pool, count, signals)
        except BaseException:
            held_end.close()
            raise
        finally:
            pool.shutdown(kill_workers=held_end.closed)


def _set_up_worker(lifeline: Connection, stop_line: Connection | None) -> None:
    """Set up a worker. It leaves Ctrl-C and standard output to the parent process.

    The worker exits when the parent closes `lifeline`, and interrupts its current chunk when the
    parent closes `stop_line`.
    """
    sys.stdout = sys.stderr
    if stop_line is None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    else:
        if hasattr(signal, "pthread_sigmask"):  # A terminal's Ctrl-C would otherwise count twice.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        for number in STOP_SIGNALS:
            signal.signal(number, _interrupt_chunk)
        _when_closed(stop_line, _ask_to_stop)
    _when_closed(lifeline, lambda: os._exit(1))


def _when_closed(line: Connection, action: Callable[[], object]) -> None:
    def listen() -> None:
        with contextlib.suppress(EOFError, OSError):
            line.recv()
        action()

    threading.Thread(target=listen, daemon=True).start()


def _ask_to_stop() -> None:
    _asked_to_stop.set()
    _thread.interrupt_main()


def _interrupt_chunk(number: int, _: object) -> None:
    global _is_busy
    if _is_busy:
        _is_busy = False
        raise KeyboardInterrupt


def _unless_stopped(
    task: Callable[[bytes, bytes], bytes], function: bytes, chunk: bytes
) -> bytes | None:
    global _is_busy
    try:
        _is_busy = True
        return None if _asked_to_stop.is_set() else task(function, chunk)
    except KeyboardInterrupt:
        _asked_to_stop.set()
        return None
    finally:
        _is_busy = False
