"""The generators that a whole process shares: those of `random`, NumPy and torch."""

import contextlib
import random
import sys
import threading
from collections.abc import Iterator

import numpy as np

_one_borrower = threading.RLock()


@contextlib.contextmanager
def seeded_globals(seed: int | None) -> Iterator[None]:
    """Lend the global generators, seeded if there is a seed, and give them back as they were.

    Threads take turns, so that none draws from another's stream. Torch's generator for the CPU
    is covered if torch has been imported.
    """
    generator = getattr(sys.modules.get("torch"), "default_generator", None)
    with _one_borrower, contextlib.ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))
        if generator is not None:
            restore.callback(generator.set_state, generator.get_state())
        if seed is not None:
            random.seed(seed)
            np.random.seed(seed)
            if generator is not None:
                generator.manual_seed(seed)
        yield
