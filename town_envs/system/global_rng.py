"""The generators that a whole process shares: those of `random`, NumPy and torch."""

import contextlib
import contextvars
import os
import random
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

_one_borrower = threading.RLock()
# Inside `seeded_globals`, the lock at which the borrower's own helper threads take turns.
_inner_lock = contextvars.ContextVar[Any]("inner_lock", default=None)


def _forget_other_threads() -> None:
    global _one_borrower
    _one_borrower = threading.RLock()
    _inner_lock.set(None)


if hasattr(os, "register_at_fork"):  # The thread that holds a lock does not exist in a child.
    os.register_at_fork(after_in_child=_forget_other_threads)


@contextlib.contextmanager
def seeded_globals(seed: int | None) -> Iterator[None]:
    """Lend the global generators, seeded if there is a seed, and give them back as they were.

    Threads take turns, so that none draws from another's stream. A thread that runs in a copy of
    the borrower's context works for the borrower, and so does not wait for it.
    """
    with _inner_lock.get() or _one_borrower, contextlib.ExitStack() as restore:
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
    """If torch has been imported: the CPU's, and those of any GPUs that are in use."""
    torch: Any = sys.modules.get("torch")
    if hasattr(torch, "default_generator"):
        for generator in torch.default_generator, *torch.cuda.default_generators:
            yield generator.get_state, generator.set_state, generator.manual_seed
        if torch.backends.mps.is_available():
            yield torch.mps.get_rng_state, torch.mps.set_rng_state, torch.mps.manual_seed
