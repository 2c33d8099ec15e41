"""Handles Ctrl-C and SIGTERM, which every long job treats in the same way."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended a job."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


def is_ignored(number: int) -> bool:
    return signal.getsignal(number) is signal.SIG_IGN


def interruptible() -> contextlib.AbstractContextManager[None]:
    """Make both signals raise `Interrupted` inside the block, so that it can save its work."""

    def interrupt(number: int) -> None:
        raise Interrupted(number)

    return _handled_by(interrupt)


@contextlib.contextmanager
def deferred_signals(on_first: Callable[[], object] = lambda: None) -> Iterator[list[int]]:
    """Delay both signals until the block ends, and then raise the first that was received.

    `on_first` is called when the first signal arrives. A third signal interrupts the block at once.
    """
    received: list[int] = []

    def note(number: int) -> None:
        received.append(number)
        if len(received) == 1:
            on_first()
        elif len(received) > 2:
            raise KeyboardInterrupt

    with _handled_by(note):
        yield received
    if received:
        signal.raise_signal(received[0])


@contextlib.contextmanager
def _handled_by(handler: Callable[[int], None]) -> Iterator[None]:
    """Handle both signals with `handler` inside the block.

    A signal that is being ignored stays ignored. For example, a shell script makes its background
    jobs ignore Ctrl-C.
    """
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                if is_ignored(number):
                    continue
                before = signal.signal(number, lambda number, _: handler(number))
                restore.callback(signal.signal, number, before)
        yield
