"""Locks that a forked child finds free."""

import os
import threading
import weakref
from typing import Any

_locks: "weakref.WeakSet[Any]" = weakref.WeakSet()
_registry = threading.RLock()
_held: list[Any] = []

TAKEN_LAST: list[Any] = []  # Other libraries' locks, which a holder of ours may be waiting for.


def fork_safe_lock() -> Any:
    """A fork waits for it, so the child gets what it guards between two changes."""
    with _registry:
        _locks.add(lock := threading.RLock())
    return lock


def _acquire_all() -> None:
    _registry.acquire()
    _held.append(_registry)
    for lock in [*_locks, *TAKEN_LAST]:
        lock.acquire()
        _held.append(lock)


def _release_all() -> None:
    while _held:
        _held.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all
    )
