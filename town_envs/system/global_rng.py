"""Seeds and restores the global random generators of `random`, NumPy and torch."""

import contextlib
import contextvars
import os
import random
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

_outer_lock = threading.RLock()
# Inside `seeded_globals`, threads that the block itself starts use this lock instead.
_inner_lock = contextvars.ContextVar[Any]("inner_lock", default=None)


def _forget_other_threads() -> None:
    global _outer_lock
    _outer_lock = threading.RLock()
    _inner_lock.set(None)


if hasattr(os, "register_at_fork"):  # After a fork, the thread that held a lock is gone.
    os.register_at_fork(after_in_child=_forget_other_threads)


@contextlib.contextmanager
def seeded_globals(seed: int | None) -> Iterator[None]:
    """Seed the global generators for a block, and restore their states afterwards.

    If `seed` is None, the states are only restored. One thread at a time runs such a block, so that
    no thread draws from another thread's stream. A thread that runs in a copy of the block's
    `contextvars` context counts as part of the block, and so does not wait for the block to end.
    """
    with _inner_lock.get() or _outer_lock, contextlib.ExitStack() as restore:
        restore.callback(_inner_lock.reset, _inner_lock.set(threading.RLock()))
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))
        if seed is not None:
            random.seed(seed)
            np.random.seed(seed)
        for get_state, set_state, manual_seed in _torch_generators():
            restore.callback(set_state, get_state())
            if seed is not None:
                manual_seed(seed)
        yield


def _torch_generators() -> Iterator[tuple[Any, Any, Any]]:
    """Yield functions to get, set and seed each generator of torch, if torch has been imported.

    These are the generators of the CPU and of the GPUs that are in use.
    """
    torch: Any = sys.modules.get("torch")
    if hasattr(torch, "default_generator"):
        for generator in torch.default_generator, *torch.cuda.default_generators:
            yield generator.get_state, generator.set_state, generator.manual_seed
        if torch.backends.mps.is_available():
            yield torch.mps.get_rng_state, torch.mps.set_rng_state, torch.mps.manual_seed
