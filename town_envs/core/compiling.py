"""Turning a game's plain functions into machine code that is cached on disk."""

import functools
import hashlib
import importlib
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

import numba
from numba.extending import register_jitable

if TYPE_CHECKING:
    from town_envs.core.game import Game

Function = TypeVar("Function", bound=Callable[..., Any])
Kernel: TypeAlias = Callable[..., Any]

# One NumPy record, with its fields as attributes: a type that annotations cannot spell.
State: TypeAlias = Any

# Compiled code never allocates, so it can do without reference counts.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_IMPORTED_AT = time.time()


def compiled(function: Function) -> Function:
    """Let kernels and other compiled functions call `function`."""
    # Inlining is for safety as well as speed: numba names a symbol after a per-process number
    # for its record type, so two games cached by two processes could share a symbol.
    register_jitable(forceinline=True, **_OPTIONS)(function)
    return function


def kernel(build: Callable[..., Kernel]) -> Callable[..., Kernel]:
    """Make `build(game, *variant)` return its inner function compiled, callable from Python.

    The inner function may close over modules and over plain numbers. It must always be called
    with the same argument types. The variant is modules, or hashable values that `repr` spells.
    """

    @functools.cache
    def compiled_for(game: "Game", *variant: Any) -> Kernel:
        function = build(game, *variant)
        sources = _source_files(function, game)
        # numba's cache watches only the function's own file, and its index is not safe against
        # two processes adding different entries. A name for each version avoids both problems.
        fingerprint = _fingerprint(sources, game, variant)
        function.__qualname__ = f"{function.__name__}_{game.name}_{fingerprint}"
        # A file edited while this process runs may no longer hold the code that was imported.
        cache = not any(_IMPORTED_AT < path.stat().st_mtime <= time.time() for path in sources)
        try:
            return cast(Kernel, numba.njit(function, cache=cache, nogil=True, **_OPTIONS))
        except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
            return cast(Kernel, numba.njit(function, nogil=True, **_OPTIONS))

    return compiled_for


def _source_files(function: Callable[..., Any], game: "Game") -> list[Path]:
    packages = {"town_envs", "town_training", game.package.partition(".")[0]}
    waiting = [function, *(cell.cell_contents for cell in function.__closure__ or ())]
    files: dict[str, Path] = {}
    while waiting:
        value = waiting.pop()
        is_module = isinstance(value, ModuleType)
        name = value.__name__ if is_module else getattr(value, "__module__", None)
        if not isinstance(name, str) or name in files or name.partition(".")[0] not in packages:
            continue
        module = sys.modules[name]
        if module.__file__ and not hasattr(module, "__path__"):
            files[name] = Path(module.__file__)
            waiting.extend(vars(module).values())
    found = [files[name] for name in sorted(files)]
    if not game.package.startswith("town_envs."):
        # An imported number leaves no trace of its file, so all of an added game's files count.
        for folder in importlib.import_module(game.package).__path__:
            found += sorted(Path(folder).rglob("*.py"))
    return found


def _fingerprint(sources: list[Path], game: "Game", variant: tuple[Any, ...]) -> str:
    spelled = [part.__name__ if isinstance(part, ModuleType) else part for part in variant]
    digest = hashlib.sha256(f"{game.id} {spelled} {numba.config.BOUNDSCHECK}".encode())
    for path in sources:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
