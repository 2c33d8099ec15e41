"""Writing files and folders that appear whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

DRAFT_SUFFIX = ".partial"


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A hidden place to write a file or a folder, which becomes `path` if the block succeeds.

    Each writer has a draft of its own, so several may aim at one path.
    """
    # A link's target is replaced, not the link.
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}{DRAFT_SUFFIX}")
    try:
        yield draft
        for file in draft.rglob("*") if draft.is_dir() else [draft]:
            if file.is_file():
                _flush_to_disk(file)
        draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        discard(draft)


def write_whole(path: Path, content: bytes) -> None:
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
    return path.name.startswith(".") and DRAFT_SUFFIX in path.name


def discard(path: Path) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _flush_to_disk(file: Path) -> None:
    with contextlib.suppress(PermissionError), file.open("rb+") as opened:
        os.fsync(opened.fileno())
