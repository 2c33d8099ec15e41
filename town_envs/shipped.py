"""Finds the configs and checkpoints that are shipped with the package."""

from os.path import expanduser
from pathlib import Path
from typing import Literal

from town_envs.checks import InputError, suggestion

_PACKAGE = Path(__file__).resolve().parent
_SUFFIXES = (".yaml", ".yml")


def shipped_folder(name: Literal["configs", "checkpoints"]) -> Path:
    """Return the path of the shipped configs or checkpoints.

    In an installed wheel the folder is inside the package. In a checkout of the repository it is
    beside the package.
    """
    in_wheel = _PACKAGE / "_shipped"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / name


def find_config(name: str | Path, folder: str = "") -> Path:
    """Find a config file by its path, or by the name of a shipped file in `configs/<folder>`.

    An existing path takes priority over a shipped file. The suffix may be left out. A shipped file
    may also be named by the path that it has in the repository.
    """
    given = Path(expanduser(name))
    shipped = shipped_folder("configs") / folder
    places = [given]
    if given.parent in (Path(), Path("configs", folder)):
        places.append(shipped / given.name)
    for place in places:
        for path in (place, *(Path(f"{place}{suffix}") for suffix in _SUFFIXES)):
            if path.exists() and not path.is_dir():
                return path
    names = sorted(path.stem for path in shipped.glob("*.yaml"))
    hint = f"; among the shipped files, {suggestion(given.stem, names)}" if names else ""
    fault = f"{name} is a folder, not a file" if given.is_dir() else f"there is no file {name}"
    raise InputError(fault + hint)
