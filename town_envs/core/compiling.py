"""Turning a game's plain functions into machine code that is cached on disk."""

import functools
import gc
import hashlib
import importlib
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

import numba
from numba.core.compiler import Compiler

from town_envs.core import inlining, waiting
from town_envs.core.code_cache import CodeCache
from town_envs.core.ingredients import Ingredients

if TYPE_CHECKING:
    from town_envs.core.game import Game

Function = TypeVar("Function", bound=Callable[..., Any])
Kernel: TypeAlias = Callable[..., Any]

# One NumPy record, with its fields as attributes: a type that annotations cannot spell.
State: TypeAlias = Any

# Compiled code never allocates, so it can do without reference counts.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORTED_AT = time.time()


def compiled(function: Function) -> Function:
    """Let kernels and other compiled functions call `function`."""
    inlining.register(function)
    return function


def kernel(build: Callable[..., Kernel]) -> Callable[..., Kernel]:
    """Make `build(game, *variant)` return its inner function compiled, callable from Python.

    The inner function may close over modules and over plain numbers. It is compiled for each
    set of argument types. The variant is modules, or hashable values that `repr` spells.
    """

    @functools.cache
    def compiled_for(game: "Game", *variant: Any) -> Kernel:
        if numba.config.DISABLE_JIT:
            raise ValueError("the games exist only as compiled code: unset NUMBA_DISABLE_JIT")
        function = build(game, *variant)
        ingredients = Ingredients([function], _files_of_added(game))
        spelled = [part.__name__ if isinstance(part, ModuleType) else part for part in variant]
        role = f"{function.__module__}.{function.__qualname__} {game.id} {spelled}"
        fingerprint = hashlib.sha256(f"{role} {ingredients.digest}".encode()).hexdigest()[:12]
        function.__qualname__ = f"{function.__name__}_{game.name}_{fingerprint}"
        dispatcher = numba.njit(function, nogil=True, pipeline_class=_KernelCompiler, **_OPTIONS)
        if all(map(_is_as_imported, ingredients.files)):
            dispatcher._cache = CodeCache(function, role, ingredients)
        return cast(Kernel, dispatcher)

    return compiled_for


def _files_of_added(game: "Game") -> list[Path]:
    """An added game may use numba's overloads, which cannot be traced. So all its files count."""
    if game.package.startswith("town_envs."):
        return []
    folders = importlib.import_module(game.package).__path__
    return [path for folder in folders for path in Path(folder).rglob("*.py")]


def _is_as_imported(path: Path) -> bool:
    """A file edited while this process runs may no longer hold the code that was imported."""
    return path.is_file() and not _IMPORTED_AT < path.stat().st_mtime <= time.time()


class _KernelCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        was_collecting = gc.isenabled()
        gc.disable()  # The compiler makes many objects and frees few.
        try:
            with waiting.compiling():
                result = super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()
        # An inlined function that calls `print` needs its environment, as after loading.
        for environment in result._find_referenced_environments():
            result.codegen.set_env(environment.env_name, environment)
        return result
