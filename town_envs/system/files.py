"""Writing files and folders that appear whole or not at all."""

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
    """A hidden place to write a file or a folder, which becomes `path` if the block succeeds.

    Each writer has a draft of its own, so several may aim at one path.
    """
    # A link's target is replaced, not the link.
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
    """Windows refuses while either is open, as a reader or a virus scanner has it for a moment."""
    for wait in _WAITS:
        with contextlib.suppress(PermissionError):
            return path.replace(target)
        time.sleep(wait)
    return path.replace(target)


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}{DRAFT_SUFFIX}")


def write_atomically(path: Path, content: bytes) -> None:
    """The file has its old content or its new, whatever happens."""
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        path.write_bytes(content)
        return
    with drafting(path) as draft:
        draft.write_bytes(content)
        if path.exists():
            shutil.copymode(path, draft)


def is_draft(path: Path) -> bool:
    """Whether this is what a writer that was killed left behind."""
    ours = r".*\.[0-9a-f]{8}|step_\d+|config\.yaml|progress\.csv"  # The last three are format 1's.
    return re.fullmatch(rf"\.({ours})\{DRAFT_SUFFIX}\d*", path.name, re.DOTALL) is not None


def unused(path: Path) -> Path:
    """The path, or if it is taken the first free one of `NAME-2`, `NAME-3`, …"""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(free for free in itertools.chain([path], numbered) if not free.exists())


def discard(path: Path) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _flush_to_disk(file: Path) -> None:
    with contextlib.suppress(PermissionError), file.open("rb+") as opened:
        os.fsync(opened.fileno())
