"""Writes files and folders atomically, so that a reader never sees one that is half written."""

import contextlib
import itertools
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

DRAFT_SUFFIX = ".partial"
_WAITS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2) if os.name == "nt" else ()  # seconds


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield a hidden temporary path, and rename it to `path` if the block succeeds.

    The block may write a file or a folder there. Each call gets its own temporary path, so several
    processes may write to the same `path` at once.
    """
    # If `path` is a symbolic link, the link stays and its target is replaced.
    target = Path(os.path.realpath(path))
    draft = draft_of(target)
    try:
        yield draft
        for file in draft.rglob("*") if draft.is_dir() else [draft]:
            if file.is_file():
                _flush_to_disk(file)
        _replace(draft, target)
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        discard(draft)


def _replace(path: Path, target: Path) -> Path:
    """Rename `path` to `target`, with several attempts on Windows.

    Windows refuses the rename while a reader or a virus scanner has either file open.
    """
    for wait in _WAITS:
        with contextlib.suppress(PermissionError):
            return path.replace(target)
        time.sleep(wait)
    return path.replace(target)


def draft_of(path: Path) -> Path:
    """Return a new hidden temporary name next to `path`."""
    return path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}{DRAFT_SUFFIX}")


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that it has either its old or its new content, even after a crash."""
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        path.write_bytes(content)
        return
    with drafting(path) as draft:
        draft.write_bytes(content)
        if path.exists():
            shutil.copymode(path, draft)


def is_draft(path: Path) -> bool:
    """Return whether this is one of our temporary paths, as a killed process leaves behind."""
    # The last three patterns are the temporary names in run folders of format 1.
    ours = r".*\.[0-9a-f]{8}|step_\d+|config\.yaml|progress\.csv"
    return re.fullmatch(rf"\.({ours})\{DRAFT_SUFFIX}\d*", path.name, re.DOTALL) is not None


def unused(path: Path) -> Path:
    """Return `path` if it does not exist, or else the first free one of `NAME-2`, `NAME-3`, …"""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(free for free in itertools.chain([path], numbered) if not free.exists())


def discard(path: Path) -> None:
    """Delete a file or a folder, and ignore any failure."""
    with contextlib.suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _flush_to_disk(file: Path) -> None:
    with contextlib.suppress(PermissionError), file.open("rb+") as opened:
        os.fsync(opened.fileno())
