"""Manages the folder in which `evaluate` saves the records of finished games."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from town_envs.arena.outputs import path_of, try_folder
from town_envs.arena.reports import counted
from town_envs.system.files import discard, write_atomically
from town_envs.system.progress import tell

# This file describes the request, and is deleted once every game has been saved. While it exists,
# the same request may use the folder again.
_UNFINISHED = ".unfinished"
_LOCK = ".recording.lock"


class Recording:
    def __init__(self, folder: Path, games: int) -> None:
        self.folder, self.games = folder, games
        self.saved = 0
        self.failure: OSError | None = None

    def save(self, first: int, records: list[str]) -> None:
        """Save some records. After a write has failed, skip all writes so that play can finish."""
        digits = max(4, len(str(self.games - 1)))
        try:
            for number, text in enumerate([] if self.failure else records, first):
                write_atomically(self.folder / f"game-{number:0{digits}}.json", text.encode())
                self.saved += 1
        except OSError as error:
            self.failure = error

    def __str__(self) -> str:
        if self.saved == self.games:
            return f"saved {counted(self.games, 'game')} in {self.folder}"
        reason = f" ({self.failure.strerror or self.failure})" if self.failure else ""
        return (
            f"saved {self.saved:,} of {counted(self.games, 'game')} in {self.folder}{reason}; "
            "the same command saves them all"
        )


@contextlib.contextmanager
def recording(path: object, request: Mapping[str, Any], *, quiet: bool) -> Iterator[Recording]:
    """Lock a folder for the games that `request` describes, and finally report what was saved."""
    folder, described = path_of("record", path), json.dumps(request).encode()
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"records go in a folder, and {folder} is a file")
    try_folder(folder)
    with _locked(folder):
        note, started = folder / _UNFINISHED, Recording(folder, request["games"])
        if _has_games(folder) and not (note.is_file() and note.read_bytes() == described):
            raise FileExistsError(f"{folder} already holds recorded games; choose another folder")
        write_atomically(note, described)
        try:
            yield started
        finally:
            if started.saved == started.games or not _has_games(folder):
                discard(note)
            tell(str(started), quiet=quiet or not started.saved or bool(started.failure))


def _has_games(folder: Path) -> bool:
    return any(folder.glob("game-*.json"))


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise FileExistsError(f"another run is writing in {folder} right now") from None
    try:
        with lock:
            yield
    finally:
        discard(folder / _LOCK)
