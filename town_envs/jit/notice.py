"""Prints a notice during a long compilation, so that users do not think the program has hung."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

NOTICE = "town_envs is compiling code for its first use; `town compile` does it all in advance"
_SECONDS_BEFORE_NOTICE = 2.0  # counted over all compilations of this process


class _Compiling:
    """Tracks how long this process has spent compiling, and whether the notice was printed.

    No lock is needed, because numba compiles one function at a time.
    """

    depth = 0
    seconds = 0.0
    said = False


def is_compiling() -> bool:
    """Whether some thread of this process is compiling a kernel now."""
    return _Compiling.depth > 0


def keep_quiet() -> None:
    _Compiling.said = True


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    timer = threading.Timer(max(_SECONDS_BEFORE_NOTICE - _Compiling.seconds, 0), _say_once)
    timer.start()
    start = time.monotonic()
    _Compiling.depth += 1
    try:
        yield
    finally:
        _Compiling.depth -= 1
        _Compiling.seconds += time.monotonic() - start
        timer.cancel()
        timer.join()


def _say_once() -> None:
    if not _Compiling.said and sys.stderr is not None:
        keep_quiet()
        with contextlib.suppress(OSError, ValueError):  # Standard error may be closed.
            print(NOTICE, file=sys.stderr, flush=True)
