"""Checks output paths before a run begins, and keeps the result if writing fails later."""

import os
import tempfile
from pathlib import Path

from town_envs.arena.reports import Report
from town_envs.checks import InputError, shown


class UnsavedError(OSError):
    """The error for a run that played all its games, but could not write a file.

    Attributes:
        result: The result that the run would have returned.
    """

    result: Report

    @classmethod
    def after(cls, result: Report, message: str) -> "UnsavedError":
        error = cls(message)
        error.result = result
        return error


def path_of(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise InputError(f"{name} must be a path, not {shown(value)}")
    return Path(os.path.expanduser(value))


def writable_file(name: str, value: object) -> Path:
    """Return the path of an output file, after creating its folder and testing a write there."""
    path = path_of(name, value)
    if path.is_dir():
        raise IsADirectoryError(f"{name} must be a file, and {path} is a folder")
    if path.is_file() or not path.exists():
        try_folder(Path(os.path.realpath(path)).parent)
    return path


def try_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
            trial.write(b"\0")
    except OSError as error:
        reason = "it is a file" if folder.is_file() else error.strerror
        raise type(error)(f"cannot write in {folder}: {reason}") from None
