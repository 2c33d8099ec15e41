"""Shows progress and the time left on standard error: a bar in a terminal, or lines in a log."""

import contextlib
import datetime
import re
import sys
import time
from collections.abc import Callable, Iterator

FIRST_LINE_AFTER = 2.0
SECONDS_BETWEEN_LINES = 10.0

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape control characters, changes of text direction, and unpaired surrogates."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def tell(message: str, *, quiet: bool = False) -> None:
    """Print one line on standard error."""
    if not quiet and sys.stderr is not None:
        print(printable(message), file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress(label: str, total: int, *, quiet: bool) -> Iterator[Callable[[], None]]:
    """Yield a function that the caller calls each time one of `total` steps is done."""
    label = printable(label)
    if quiet or sys.stderr is None:
        yield lambda: None
    elif sys.stderr.isatty():
        with _bar(label, total) as advance:
            yield advance
    else:
        yield _Lines(label, total).advance


@contextlib.contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[], None]]:
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        speed_estimate_period=float("inf"),
    ) as bar:
        task = bar.add_task(label, total=total)
        bar.advance(task, 0)  # The estimate then counts from the start.
        yield lambda: bar.advance(task)


class _Lines:
    def __init__(self, label: str, total: int) -> None:
        self.prefix, self.total, self.done = f"{label}: " if label else "", total, 0
        self.began = time.monotonic()
        self.next_line_at = FIRST_LINE_AFTER

    def advance(self) -> None:
        self.done += 1
        elapsed = time.monotonic() - self.began
        if self.done == 1:
            # The first step may include compiling, so the estimate leaves it out.
            self.first_took = elapsed
        if elapsed >= (FIRST_LINE_AFTER if self.done == self.total else self.next_line_at):
            self.next_line_at = elapsed + SECONDS_BETWEEN_LINES
            line = f"{self.prefix}{self.done / self.total:.0%} after {_clock(elapsed)}"
            if 1 < self.done < self.total:
                pace = (elapsed - self.first_took) / (self.done - 1)
                line += f", about {_clock(pace * (self.total - self.done))} left"
            print(line, file=sys.stderr, flush=True)


def _clock(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))
