"""Refuses work that would not fit in memory, before any memory is allocated for it."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from town_envs.checks import InputError

_ALWAYS_FITS = 100_000_000
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# Each limit on a process, and the field of psutil's `memory_info` that counts toward it.
_PROCESS_LIMITS = {"RLIMIT_AS": "vms", "RLIMIT_DATA": "data"}


class BatchTooLargeError(MemoryError, InputError):
    """The request needs more memory than this machine or this process has available."""


def require_memory(needed_bytes: int, what: str) -> None:
    """Raise `BatchTooLargeError` unless `needed_bytes` of memory are available.

    `what` is a plural noun phrase that starts the message, as in "4,096 games need 3.0 GB".
    """
    if needed_bytes > _ALWAYS_FITS and needed_bytes > (available := _available()):
        raise BatchTooLargeError(
            f"{what} need {figure(Decimal(int(needed_bytes)) / 10**9, '.1f')} GB of memory, "
            f"and {available / 1e9:,.1f} GB is available"
        )


def figure(number: Decimal, precision: str) -> str:
    """Format a number for a message, in scientific notation if it is huge."""
    return format(number, f",{precision}" if number < 10**15 else ".1e")


def _available() -> int:
    import psutil  # Imported here, so that small batches do not wait for it.

    room = [psutil.virtual_memory().available, *_cgroup_limits()]
    process = psutil.Process()
    for name, used in _PROCESS_LIMITS.items():
        if hasattr(psutil, name):  # Linux and FreeBSD enforce these.
            limit, _ = process.rlimit(getattr(psutil, name))
            if limit != psutil.RLIM_INFINITY:
                room.append(max(limit - getattr(process.memory_info(), used), 0))
    return int(min(room))


def _cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's control group and of each of its ancestors.

    psutil and Dask are not enough here, because they read at most the limit of the root group.
    """
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controller, group = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents) if name else ():
            path = _CGROUPS / controller / level / str(name)
            if path.exists() and (text := path.read_text().strip()).isdigit():
                yield int(text)
