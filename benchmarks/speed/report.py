"""Markdown tables, and their places in the performance page."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import psutil

from town_envs.system.files import write_atomically


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def machine() -> str:
    cpus = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", cpus.read_text()) if cpus.exists() else None
    processor = found[1] if found else platform.processor() or platform.machine()
    memory = psutil.virtual_memory().total / 2**30
    packages = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "gymnasium"))
    return (
        f"Measured on {os.cpu_count()} cores of {processor} with {memory:.0f} GiB of memory, under "
        f"{platform.system()}, Python {platform.python_version()}, {packages}."
    )


def publish(page: Path, name: str, text: str) -> None:
    """Put `text` between the page's `<!-- name -->` and `<!-- /name -->`."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(opening)
    _, found, after = rest.partition(closing)
    if not found:
        raise ValueError(f"{page} lacks the markers {opening} and {closing}")
    write_atomically(page, f"{before}{opening}\n\n{text}\n\n{closing}{after}".encode())
