"""The configs and checkpoints that come with the package."""

from os.path import expanduser
from pathlib import Path
from typing import Literal

from town_envs.checks import InputError, suggestion

_PACKAGE = Path(__file__).resolve().parent
_SUFFIXES = (".yaml", ".yml")


def shipped_folder(name: Literal["configs", "checkpoints"]) -> Path:
    """Inside the package when it came from a wheel, and beside it in a checkout."""
    in_wheel = _PACKAGE / "_shipped"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / name


def find_config(name: str | Path, folder: str = "") -> Path:
    """The file at that path, or else the shipped one of that name in `configs/<folder>`.

    The suffix may be left out, and a shipped file may be named by its path in the checkout.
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
    hint = f"; of the shipped ones, {suggestion(given.stem, names)}" if names else ""
    fault = f"{name} is a folder, not a file" if given.is_dir() else f"there is no file {name}"
    raise InputError(fault + hint)
