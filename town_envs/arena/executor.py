"""Running independent chunks of work: in this process, in worker processes, or on a cluster."""

import contextlib
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

import cloudpickle

from town_envs.arena.progress import progress
from town_envs.core.checks import whole_number

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

MOST_WORKERS = 1024


class Workers(Protocol):
    def run(
        self, task: Callable[[bytes, bytes], bytes], function: bytes, chunks: list[bytes]
    ) -> Iterator[tuple[int, bytes]]:
        """Each chunk's index and `task(function, chunk)`, in the order that they finish."""


class Executor:
    """What `open_executor` gives."""

    def __init__(self, workers: Workers | None, quiet: bool) -> None:
        self._workers, self._quiet = workers, quiet

    def map(
        self, function: Callable[[Chunk], Result], chunks: Iterable[Chunk], *, label: str = ""
    ) -> list[Result]:
        """`function` of each chunk, in order. The first error ends the run and is raised here.

        Workers get a fresh copy of `function` for each chunk, and a cluster may run a chunk twice.
        """
        chunks = list(chunks)
        results: dict[int, Result] = {}
        with progress(label, len(chunks), quiet=self._quiet) as advance:
            for index, result in self._finished(function, chunks):
                results[index] = result
                advance()
        return [results[index] for index in range(len(chunks))]

    def _finished(
        self, function: Callable[[Chunk], Result], chunks: list[Chunk]
    ) -> Iterator[tuple[int, Result]]:
        if self._workers is None:
            yield from enumerate(function(chunk) for chunk in chunks)
            return
        parcels = [_packed(chunk) for chunk in chunks]
        for index, result in self._workers.run(_unpack_and_run, _packed(function), parcels):
            yield index, pickle.loads(result)


@contextlib.contextmanager
def open_executor(
    workers: int = 1, cluster: str | None = None, *, quiet: bool = False
) -> Iterator[Executor]:
    """Work in this process, in `workers` new ones, or on the Dask scheduler at `cluster`.

    Progress goes to standard error unless `quiet`.
    """
    workers = whole_number("workers", workers, 1, MOST_WORKERS)
    if cluster is not None:
        if workers > 1:
            raise ValueError("give workers or cluster, not both: a cluster has its own workers")
        from town_envs.arena.cluster import connect

        with connect(cluster, quiet=quiet) as remote:
            yield Executor(remote, quiet)
    elif workers > 1:
        from town_envs.arena.processes import start_processes

        with start_processes(workers) as local:
            yield Executor(local, quiet)
    else:
        yield Executor(None, quiet)


def _packed(value: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"the work cannot be sent to other processes ({error}): use one worker, or a player "
            "that can be pickled"
        ) from error


def _unpack_and_run(function: bytes, chunk: bytes) -> bytes:
    return bytes(cloudpickle.dumps(pickle.loads(function)(pickle.loads(chunk))))
