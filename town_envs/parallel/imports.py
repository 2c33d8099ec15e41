"""Imports the user's modules in every worker, so that workers know what those modules register."""

import importlib
import os
import re
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from town_envs.checks import InputError, shown
from town_envs.games import GAMES

DOTTED_NAME = r"(?!\d)\w+(\.(?!\d)\w+)*"

# For each module that the user named: the top-level modules it imported from the current folder.
_named: dict[str, set[str]] = {}
# In a cluster's worker: for each top-level module that was sent, its files and their folder.
_received: dict[str, tuple[dict[str, bytes], tempfile.TemporaryDirectory[str]]] = {}


class Imports(NamedTuple):
    """The modules that a worker must import.

    `sources[top-level module][path]` is the content of a file, for workers on other machines.
    """

    names: list[str]
    sources: dict[str, dict[str, bytes]]

    def repeat(self) -> None:
        for top, files in self.sources.items():
            _receive(top, files)
        for name in self.names:
            importlib.import_module(name)


def import_everywhere(name: str) -> None:
    """Import a module here, and later in every worker."""
    _, local = import_from_here(name)
    _named.setdefault(name, set()).update(module.partition(".")[0] for module in local)


def import_from_here(name: str) -> tuple[ModuleType, list[str]]:
    """Import a module, which may be in the current folder.

    Return the module, and the names of all modules that this import loaded from that folder.
    """
    if not re.fullmatch(DOTTED_NAME, name) or (name.endswith(".py") and os.path.isfile(name)):
        raise InputError(
            f"name a module as you would in an import, like my_code for my_code.py in the "
            f"current folder, not {shown(name)}"
        )
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    already_loaded = set(sys.modules)
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise InputError(f"cannot import {name}: {error}, here or in {os.getcwd()}") from None
    except SyntaxError as error:
        raise InputError(f"cannot import {name}: SyntaxError: {error}") from None
    return module, [new for new in set(sys.modules) - already_loaded if _is_local(new)]


def named_imports(*, with_sources: bool) -> Imports:
    """Return what workers must import.

    Set `with_sources` if they cannot read the current folder.
    """
    tops = sorted(set().union(*_named.values())) if with_sources else []
    return Imports(list(_named), {top: _sources(top) for top in tops})


def _is_local(module_name: str) -> bool:
    top = module_name.partition(".")[0]
    file, home = getattr(sys.modules[module_name], "__file__", None), Path.cwd() / top
    return (
        top not in ("town_envs", "town_training")
        and isinstance(file, str)
        and (Path(file).is_relative_to(home) or Path(file) == home.with_suffix(".py"))
    )


def _sources(top: str) -> dict[str, bytes]:
    """Read every file of a package, because a game's modules are imported only when needed."""
    files = [*Path().glob(f"{top}.py"), *sorted(Path(top).rglob("*.py"))]
    return {file.as_posix(): file.read_bytes() for file in files}


def _receive(top: str, files: dict[str, bytes]) -> None:
    """Make a module that was sent to this worker importable.

    A cluster's workers keep running between commands, so they may have an older copy to replace.
    """
    if top in _received:
        if _received[top][0] == files:
            return
        if any(_may_use(game.package.partition(".")[0], top) for game in GAMES):
            raise InputError(
                f"{top} has changed since the workers compiled a game from it: restart them"
            )
        # Modules that import the changed one must be run again too.
        for name in [name for name in sys.modules if name.partition(".")[0] in _received]:
            del sys.modules[name]
        sys.path.remove(_received[top][1].name)
    folder = tempfile.TemporaryDirectory(prefix="town-envs-")
    for path, content in files.items():
        Path(folder.name, path).parent.mkdir(parents=True, exist_ok=True)
        Path(folder.name, path).write_bytes(content)
    _received[top] = files, folder
    sys.path.insert(0, folder.name)


def _may_use(user: str, used: str) -> bool:
    sources = _received[user][0].values() if user in _received else ()
    return user == used or any(re.search(rb"\b%b\b" % used.encode(), text) for text in sources)
