"""Worker processes on this machine."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from types import ModuleType

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class Processes:
    def __init__(self, pool: ProcessPoolExecutor) -> None:
        self._pool = pool

    def run(
        self, task: Callable[[bytes, bytes], bytes], function: bytes, chunks: list[bytes]
    ) -> Iterator[tuple[int, bytes]]:
        try:
            with _what_workers_inherit():  # The pool starts its processes as work is submitted.
                futures = [self._pool.submit(task, function, chunk) for chunk in chunks]
            indices = {future: index for index, future in enumerate(futures)}
            for future in as_completed(futures):
                yield indices[future], future.result()
        except BrokenProcessPool as error:
            raise ChildProcessError(
                "a worker process died; if memory ran out, use fewer workers"
            ) from error


@contextlib.contextmanager
def start_processes(count: int) -> Iterator[Processes]:
    """Workers that end with this block, or with this process however that ends."""
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, context, initializer=_follow, initargs=(lifeline,))
    with lifeline, held_end:
        try:
            yield Processes(pool)
        except BaseException:
            held_end.close()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _what_workers_inherit() -> Iterator[None]:
    """One thread each for torch and BLAS, and no main script to run again.

    What the script defines travels by value, so it needs no `if __name__ == "__main__"`.
    """
    main, limits = sys.modules["__main__"], {name: os.getenv(name) for name in _THREAD_LIMITS}
    sys.modules["__main__"] = ModuleType("__main__")
    os.environ.update(dict.fromkeys(limits, "1"))
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        for name, value in limits.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _follow(lifeline: Connection) -> None:
    """Leave Ctrl-C and standard output to the parent, and stop when it lets go of the pipe."""

    def exit_when_cut() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    sys.stdout = sys.stderr
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_when_cut, daemon=True).start()
