"""Threads that run one compiled loop together, each with working memory of its own."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Team:
    """Unlike a batch's crew, helpers sleep between jobs, so that runs can share a machine."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._helpers = ThreadPoolExecutor(max(threads - 1, 1), "town_training")

    def run(self, job: Callable[..., Any], shared: tuple[Any, ...], own: Iterable[Any]) -> None:
        """Call `job(*shared, memory)` for each memory in `own`, the first on this thread."""
        first, *others = own
        helping = [self._helpers.submit(job, *shared, memory) for memory in others]
        try:
            job(*shared, first)
        finally:
            wait([future for future in helping if not future.cancel()])
        for future in helping:
            if not future.cancelled():
                future.result()
