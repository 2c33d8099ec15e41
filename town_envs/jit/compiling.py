"""Turning a game's plain functions into machine code that is cached on disk."""

import functools
import gc
import hashlib
import importlib
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock

from town_envs.checks import InputError
from town_envs.jit import inlining, notice
from town_envs.jit.cache import CodeCache
from town_envs.jit.fingerprint import Fingerprint
from town_envs.system import locks

Function = TypeVar("Function", bound=Callable[..., Any])
Kernel: TypeAlias = Callable[..., Any]

# One NumPy record, with its fields as attributes: a type that annotations cannot spell.
State: TypeAlias = Any

# Compiled code never allocates, so it can do without reference counts.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORTED_AT = time.time()

locks.TAKEN_LAST.append(global_compiler_lock)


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
    def compiled_for(game: Any, *variant: Any) -> Kernel:
        if numba.config.DISABLE_JIT:
            raise InputError("the games exist only as compiled code: unset NUMBA_DISABLE_JIT")
        function = build(game, *variant)
        fingerprint = Fingerprint([function], _files_of_added(game))
        spelled = [part.__name__ if isinstance(part, ModuleType) else part for part in variant]
        role = f"{function.__module__}.{function.__qualname__} {game.id} {spelled}"
        digest = hashlib.sha256(f"{role} {fingerprint.digest}".encode()).hexdigest()[:12]
        function.__qualname__ = f"{function.__name__}_{game.name}_{digest}"
        dispatcher = numba.njit(function, nogil=True, pipeline_class=_KernelCompiler, **_OPTIONS)
        if all(map(_is_as_imported, fingerprint.files)):
            dispatcher._cache = CodeCache(function, role, fingerprint)
        return cast(Kernel, dispatcher)

    return compiled_for


def specialised(kernel: Any, *examples: Any) -> Kernel:
    """A kernel for arguments like these alone. Choosing among types takes longer than a move."""
    return cast(Kernel, kernel.compile(tuple(map(numba.typeof, examples))))


def _files_of_added(game: Any) -> list[Path]:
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
            with notice.compiling():
                result = super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()
        # An inlined function that calls `print` needs its environment, as after loading.
        for environment in result._find_referenced_environments():
            result.codegen.set_env(environment.env_name, environment)
        return result
