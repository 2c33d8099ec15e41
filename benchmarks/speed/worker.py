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


# Random play. Each call goes on for a short while and returns the moves made.
Loop = Callable[[], int]


class Timing(NamedTuple):
    steps: int
    seconds: float

    @property
    def speed(self) -> float:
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
    play = _kept_loop(builder, *arguments)
    play()  # Compiles on first use, and later refills the processor's caches.
    steps, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds or not steps:
        steps += play()
    return Timing(steps, elapsed)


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
