"""Runs chunks of work on the workers of a Dask scheduler."""

import contextlib
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from town_envs.checks import InputError, require, shown

SECONDS_TO_CONNECT = 5

_MIN_THREADS = 16  # Assume at least this many threads, because more workers may still join.


class Cluster:
    are_remote = True

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def run(
        self, task: Callable[[bytes, bytes], bytes], function: bytes, chunks: list[bytes]
    ) -> Iterator[tuple[int, bytes]]:
        from distributed import KilledWorker, as_completed

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Make the function the result of a task. It is then sent only once, and Dask can
            # compute it again if a worker dies. But Dask runs a small group of tasks on the one
            # worker that has their input. So if there are few chunks, each task gets its own copy
            # of the function.
            threads = max(sum(self._client.nthreads().values()), _MIN_THREADS)
            is_small = len(chunks) <= 2 * threads
            shared = function if is_small else self._client.submit(bytes, function, pure=False)
            futures = self._client.map(task, [shared] * len(chunks), chunks, pure=False)
        indices = {future.key: index for index, future in enumerate(futures)}
        try:
            for future in as_completed(futures, loop=self._client.loop):
                yield indices[future.key], future.result()
                future.release()
        except KilledWorker as error:
            raise ChildProcessError(
                f"the same chunk was running on several workers at {self._address} when they "
                "died; see their logs"
            ) from error
        except CancelledError as error:
            raise ConnectionError(
                f"the Dask scheduler at {self._address} went away or cancelled the work"
            ) from error


@contextlib.contextmanager
def connect(address: str, *, quiet: bool) -> Iterator[Cluster]:
    found = isinstance(address, str) and re.fullmatch(
        r"(?:(?:tcp|tls)://)?[^/\s]+:(\d{1,5})", address
    )
    if not found or not 0 < int(found[1]) < 1 << 16:
        raise InputError(f"cluster must be an address like tcp://HOST:PORT, not {shown(address)}")
    distributed = require("distributed", "cluster", "running on a cluster")
    try:
        client = distributed.Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (TypeError, RuntimeError) as error:
        if not address.startswith("tls:"):
            raise
        raise InputError(
            f"{address} needs certificates: give them in Dask's configuration, under "
            f"distributed.comm.tls ({error})"
        ) from error
    except OSError as error:
        raise ConnectionError(
            f"no Dask scheduler answered at {address} within {SECONDS_TO_CONNECT} seconds"
        ) from error
    # `with client` would make this client the default for the caller's own Dask work.
    with contextlib.closing(client):
        if not quiet and not client.nthreads():
            print(f"waiting for workers to join the scheduler at {address}", file=sys.stderr)
        yield Cluster(client, address)
