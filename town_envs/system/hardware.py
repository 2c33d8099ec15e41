"""Finds the name of the processor, and the number of cores that this process may use."""

import functools
import platform
import re
from pathlib import Path


def processor() -> str:
    cpus = Path("/proc/cpuinfo")  # On Linux, `platform` knows only the architecture.
    found = re.search(r"model name\s*: (.+)", cpus.read_text()) if cpus.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


@functools.cache
def hardware() -> str:
    return f"{cores()} cores of {processor()}, {platform.system()}"


def cores() -> int:
    """Count the usable cores. loky respects both a container's CPU quota and the CPU affinity."""
    import loky

    return int(loky.cpu_count())
