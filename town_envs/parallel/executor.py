"""Runs independent chunks of work in this process, in worker processes, or on a cluster."""

import contextlib
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

import cloudpickle

from town_envs.checks import InputError, whole_number
from town_envs.parallel.failures import Failure
from town_envs.parallel.imports import named_imports
from town_envs.system.progress import progress

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

MAX_WORKERS = 1024

_importing = threading.Lock()  # A cluster's worker may have several threads.


class Workers(Protocol):
    are_remote: bool

    def run(
        self, task: Callable[[bytes, bytes], bytes], function: bytes, chunks: list[bytes]
    ) -> Iterator[tuple[int, bytes]]:
        """Yield each chunk's index and `task(function, chunk)`, as the chunks finish."""


class Executor:
    """Applies a function to chunks of work. Create one with `open_executor`."""

    def __init__(self, workers: Workers | None, quiet: bool) -> None:
        self._workers, self._quiet = workers, quiet

    def map(
        self, function: Callable[[Chunk], Result], chunks: Iterable[Chunk], *, label: str = ""
    ) -> list[Result]:
        """Return the list of `function(chunk)` for each chunk, in order."""
        return list(self.in_order(function, chunks, label=label))

    def in_order(
        self, function: Callable[[Chunk], Result], chunks: Iterable[Chunk], *, label: str = ""
    ) -> Iterator[Result]:
        """Yield the results in order, each as soon as it and all earlier ones are ready."""
        early: dict[int, Result] = {}
        due = 0
        for index, result in self.as_finished(function, chunks, label=label):
            early[index] = result
            while due in early:
                yield early.pop(due)
                due += 1

    def as_finished(
        self, function: Callable[[Chunk], Result], chunks: Iterable[Chunk], *, label: str = ""
    ) -> Iterator[tuple[int, Result]]:
        """Yield each chunk's index and result as soon as the chunk finishes.

        The first error stops the work and is raised here. Workers get a fresh copy of `function`
        for each chunk, and a cluster may run a chunk twice.
        """
        chunks = list(chunks)
        with progress(label, len(chunks), quiet=self._quiet) as advance:
            for finished in self._run(function, chunks):
                yield finished
                advance()

    def _run(
        self, function: Callable[[Chunk], Result], chunks: list[Chunk]
    ) -> Iterator[tuple[int, Result]]:
        if self._workers is None:
            yield from enumerate(function(chunk) for chunk in chunks)
            return
        imports = named_imports(with_sources=self._workers.are_remote)
        work, packed_chunks = (
            _packed((imports, _packed(function))),
            [_packed(one) for one in chunks],
        )
        for index, packed in self._workers.run(_unpack_and_run, work, packed_chunks):
            result = pickle.loads(packed)
            if isinstance(result, Failure):
                raise result.error()
            yield index, result


@contextlib.contextmanager
def open_executor(
    workers: int = 1, cluster: str | None = None, *, quiet: bool = False, graceful: bool = False
) -> Iterator[Executor]:
    """Yield an executor for this process, for `workers` new processes, or for a Dask `cluster`.

    Progress is shown on standard error unless `quiet` is true.

    By default, Ctrl-C ends the worker processes at once. If `graceful` is true, Ctrl-C or SIGTERM
    is passed on to each running chunk as one SIGINT, and no further chunk starts. `Interrupted` is
    raised when the running chunks have ended, or at once after a third signal.
    """
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    if cluster is not None:
        if workers > 1:
            raise InputError("give workers or cluster, not both: a cluster has its own workers")
        from town_envs.parallel.cluster import connect

        with connect(cluster, quiet=quiet) as remote:
            yield Executor(remote, quiet)
    elif workers > 1:
        from town_envs.parallel.processes import start_processes  # loky is slow to import.

        with start_processes(workers, graceful=graceful) as local:
            yield Executor(local, quiet)
    else:
        yield Executor(None, quiet)


def _packed(value: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError, RuntimeError) as error:
        raise InputError(
            f"the work cannot be sent to other processes ({error}): use one worker, or an agent "
            "that can be pickled"
        ) from error


def _unpack_and_run(work: bytes, chunk: bytes) -> bytes:
    try:
        imports, packed = pickle.loads(work)
        with _importing:
            imports.repeat()
            function, argument = pickle.loads(packed), pickle.loads(chunk)
        return bytes(cloudpickle.dumps(function(argument)))
    except (Exception, SystemExit) as error:
        return pickle.dumps(Failure.of(error))
