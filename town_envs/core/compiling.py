"""Turning a game's plain functions into machine code that is cached on disk."""

import functools
import hashlib
import sys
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


def compiled(function: Function) -> Function:
    """Let kernels and other compiled functions call `function`."""
    # Inlining is for safety as well as speed: numba names a symbol after a per-process number
    # for its record type, so two games cached by two processes could share a symbol.
    register_jitable(forceinline=True, **_OPTIONS)(function)
    return function


def kernel(build: Callable[["Game"], Kernel]) -> Callable[["Game"], Kernel]:
    """Make `build(game)` return its inner function compiled for that game, callable from Python.

    The inner function may close over the game's modules and over plain numbers. It must always
    be called with the same argument types.
    """

    @functools.cache
    def compiled_for(game: "Game") -> Kernel:
        function = build(game)
        # numba's cache watches only the function's own file, and its index is not safe against
        # two processes adding different entries. A name for each version avoids both problems.
        function.__qualname__ = f"{function.__name__}_{game.name}_{_fingerprint(function, game)}"
        try:
            return cast(Kernel, numba.njit(function, cache=True, nogil=True, **_OPTIONS))
        except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
            return cast(Kernel, numba.njit(function, nogil=True, **_OPTIONS))

    return compiled_for


def _fingerprint(function: Callable[..., Any], game: "Game") -> str:
    packages = {"town_envs", game.package.partition(".")[0]}
    waiting = [function, *(cell.cell_contents for cell in function.__closure__ or ())]
    sources: dict[str, bytes] = {}
    while waiting:
        value = waiting.pop()
        is_module = isinstance(value, ModuleType)
        name = value.__name__ if is_module else getattr(value, "__module__", None)
        if not isinstance(name, str) or name in sources or name.partition(".")[0] not in packages:
            continue
        module = sys.modules[name]
        if module.__file__ and not hasattr(module, "__path__"):
            sources[name] = Path(module.__file__).read_bytes()
            waiting.extend(vars(module).values())
    digest = hashlib.sha256(f"{game.id} {numba.config.BOUNDSCHECK}".encode())  # type: ignore[attr-defined]
    for name in sorted(sources):
        digest.update(sources[name])
    return digest.hexdigest()[:12]
