"""What a time was measured on."""

import functools
import platform
import re
from pathlib import Path

import loky


def processor() -> str:
    cpus = Path("/proc/cpuinfo")  # On Linux, `platform` knows only the architecture.
    found = re.search(r"model name\s*: (.+)", cpus.read_text()) if cpus.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


@functools.cache
def hardware() -> str:
    return f"{loky.cpu_count()} cores of {processor()}, {platform.system()}"
