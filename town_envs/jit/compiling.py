"""Compiles a game's plain functions to machine code that is cached on disk."""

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

State: TypeAlias = Any
"""The annotation for a game's state: one NumPy record, whose fields are read as attributes.

Python's type system cannot describe such a record, so this is an alias of `Any`.
"""
# Compiled code never allocates memory, so numba's reference counting is switched off.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORTED_AT = time.time()

locks.TAKEN_LAST.append(global_compiler_lock)


def compiled(function: Function) -> Function:
    """Decorate a function so that compiled code, such as a game's rules, can call it.

    numba compiles the function when an environment first needs it. The function must not allocate
    memory, so it cannot make lists or new arrays. It can call other functions that have this
    decorator. Indices are not checked unless the environment variable `NUMBA_BOUNDSCHECK` is 1.

    Args:
        function: A function in the subset of Python that numba supports.

    Returns:
        The same function. A call from Python runs it without compiling, which works only if it uses
        nothing that exists only in compiled code, such as `size` or `members`.
    """
    inlining.register(function)
    return function


def kernel(build: Callable[..., Kernel]) -> Callable[..., Kernel]:
    """Decorate a function `build(game, *variant)` that returns an inner function to compile.

    The decorated function returns the compiled inner function, a kernel, which Python can call. The
    inner function may use modules and plain numbers from the enclosing scope. It is compiled once
    for each set of argument types. The extra arguments `variant` select a version of the kernel.
    Each of them must be a module, or a hashable value that its `repr` describes completely.
    """

    @functools.cache
    def compiled_for(game: Any, *variant: Any) -> Kernel:
        if numba.config.DISABLE_JIT:
            raise InputError("the games exist only as compiled code: unset NUMBA_DISABLE_JIT")
        function = build(game, *variant)
        fingerprint = Fingerprint([function], _files_of_added(game))
        variant_names = [
            part.__name__ if isinstance(part, ModuleType) else part for part in variant
        ]
        role = f"{function.__module__}.{function.__qualname__} {game.id} {variant_names}"
        digest = hashlib.sha256(f"{role} {fingerprint.digest}".encode()).hexdigest()[:12]
        function.__qualname__ = f"{function.__name__}_{game.name}_{digest}"
        dispatcher = numba.njit(function, nogil=True, pipeline_class=_KernelCompiler, **_OPTIONS)
        if all(map(_is_as_imported, fingerprint.files)):
            dispatcher._cache = CodeCache(function, role, fingerprint)
        return cast(Kernel, dispatcher)

    return compiled_for


def specialised(kernel: Any, *examples: Any) -> Kernel:
    """Compile a numba function for the types of `examples`, and return that compiled version.

    Calling the result skips numba's dispatch on the argument types, which takes longer than one
    move of a game. So the arguments must have exactly those types.
    """
    return cast(Kernel, kernel.compile(tuple(map(numba.typeof, examples))))


def _files_of_added(game: Any) -> list[Path]:
    """Return all the source files of a game that a user registered, or none for a built-in game.

    A user's game may use numba's overloads, which `Fingerprint` cannot follow. So a change to any
    of its files must invalidate the cache.
    """
    if game.package.startswith("town_envs."):
        return []
    folders = importlib.import_module(game.package).__path__
    return [path for folder in folders for path in Path(folder).rglob("*.py")]


def _is_as_imported(path: Path) -> bool:
    """Return whether the file exists and is unchanged since this process imported `town_envs`."""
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
        # An inlined function that calls `print` needs its numba environment. numba sets that up
        # only when it loads code from a cache, so we set it up here.
        for environment in result._find_referenced_environments():
            result.codegen.set_env(environment.env_name, environment)
        return result
