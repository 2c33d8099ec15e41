"""A process that takes measurements on request, possibly in another Python environment.

The peers' environment runs this file too, so it imports only the standard library.
"""

import contextlib
import functools
import json
import os
import pkgutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

ROOT = Path(__file__).parents[2]


class Loop(NamedTuple):
    """Random play. Each call of `play` goes on for a short while and returns the moves made."""

    play: Callable[[], int]
    observation_size: int
    action_count: int


class Timing(NamedTuple):
    steps: int
    seconds: float
    cpu_seconds: float
    observation_size: int
    action_count: int

    @property
    def rate(self) -> float:
        return self.steps / self.seconds


class Worker:
    def __init__(self, python: str | Path = sys.executable) -> None:
        self._process = subprocess.Popen(
            [python, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env=os.environ | {"JAX_PLATFORMS": "cpu", "PYGAME_HIDE_SUPPORT_PROMPT": "1"},
        )

    def call(self, function: str, *arguments: Any) -> Any:
        """The result of `function`, named `module:name` within this package."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        print(json.dumps([function, *arguments]), file=requests, flush=True)
        if not (answer := answers.readline()):
            raise ChildProcessError(f"the measurement {function}{arguments} failed")
        return json.loads(answer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._process.communicate()


def time_loop(seconds: float, builder: str, *arguments: Any) -> Timing:
    """Time the `Loop` that `builder(*arguments)` makes, which is kept for the next request."""
    return timed(_kept_loop(builder, *arguments), seconds)


def timed(loop: Loop, seconds: float) -> Timing:
    loop.play()  # Compiles on first use, and later refills the processor's caches.
    steps, cpu_start, start = 0, time.process_time(), time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds or not steps:
        steps += loop.play()
    cpu_seconds = time.process_time() - cpu_start
    return Timing(steps, elapsed, cpu_seconds, loop.observation_size, loop.action_count)


@functools.cache
def _kept_loop(builder: str, *arguments: Any) -> Any:
    return _find(builder)(*arguments)


def _find(function: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{function}")


def _serve() -> None:
    for request in sys.stdin:
        function, *arguments = json.loads(request)
        with contextlib.redirect_stdout(sys.stderr):
            answer = _find(function)(*arguments)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve()
