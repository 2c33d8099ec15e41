"""Locks that are always unlocked in a forked child process."""

import os
import threading
import weakref
from typing import Any

_locks: "weakref.WeakSet[Any]" = weakref.WeakSet()
_registry = threading.RLock()
_held: list[Any] = []

# Locks of other libraries. A fork takes them last, because a thread that holds one of our locks may
# be waiting for one of them.
TAKEN_LAST: list[Any] = []


def fork_safe_lock() -> Any:
    """Return a lock that a fork waits for, so a child never sees the guarded data half changed."""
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
