"""The generators that a whole process shares: those of `random`, NumPy and torch."""

import contextlib
import os
import random
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

_one_borrower = threading.RLock()
if hasattr(os, "register_at_fork"):  # The thread that holds it does not exist in a child.
    os.register_at_fork(after_in_child=lambda: globals().update(_one_borrower=threading.RLock()))


@contextlib.contextmanager
def seeded_globals(seed: int | None) -> Iterator[None]:
    """Lend the global generators, seeded if there is a seed, and give them back as they were.

    Threads take turns, so that none draws from another's stream.
    """
    with _one_borrower, contextlib.ExitStack() as restore:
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
