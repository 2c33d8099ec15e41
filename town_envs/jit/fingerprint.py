"""Computes a hash, the fingerprint, that changes whenever a function must be compiled again.

The fingerprint covers the source files of all functions that the function calls, directly or
indirectly, and the constants that those functions read. Constants are included by value, because an
imported number does not say which file it came from.
"""

import dis
import enum
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

# The name of each cache entry covers the versions of these libraries, so their code is not hashed.
_LIBRARIES = {"numpy", "numba", "llvmlite", *sys.stdlib_module_names}
_PLAIN = int | float | complex | str | bytes | np.generic | np.dtype | enum.Enum | None
_COMPILER = [Path(__file__).with_name(name) for name in ("compiling.py", "inlining.py")]


class Fingerprint:
    """A hash of the source code of some functions, and of the functions and constants they use.

    Attributes:
        functions: The given functions, and all that they call, directly or indirectly.
        files: A digest of each source file.
        digest: One digest of all the source files and constants.
    """

    def __init__(self, functions: Iterable[Callable[..., Any]], files: Iterable[Path] = ()) -> None:
        self._paths = {*_COMPILER, *files}
        self._facts: set[str] = set()
        self.functions: set[Callable[..., Any]] = set()
        self._modules: set[ModuleType] = set()
        self._attributes: set[str] = set()
        for function in functions:
            self._add_value("", function)
        tried: set[tuple[ModuleType, str]] = set()
        while untried := self._module_attributes() - tried:
            tried |= untried
            for module, name in untried:
                self._add_value(f"{module.__name__}.{name}", vars(module)[name])
        self.files = {path: file_digest(path) for path in self._paths}
        facts = sorted([*self._facts, *map(str, self.files.values())])
        self.digest = hashlib.sha256(repr(facts).encode()).hexdigest()

    def _module_attributes(self) -> set[tuple[ModuleType, str]]:
        """Return each pair of a module and an attribute name that the functions might read.

        A module can be passed as an argument, so any attribute name could refer to any module.
        """
        return {(each, name) for each in self._modules for name in self._attributes & {*vars(each)}}

    def _add_value(self, name: str, value: Any) -> None:
        if isinstance(value, _PLAIN):
            self._facts.add(f"{name} {value!r}")
        elif isinstance(value, np.ndarray):
            content = hashlib.sha256(value.tobytes()).hexdigest()
            self._facts.add(f"{name} {value.dtype} {value.shape} {content}")
        elif isinstance(value, tuple | enum.EnumMeta):
            self._facts.add(f"{name} {getattr(value, '_fields', '')}")
            for index, item in enumerate(value):
                self._add_value(f"{name}[{index}]", item)
        elif isinstance(value, ModuleType):
            self._facts.add(f"{name} {value.__name__}")
            if not _is_library(value.__name__):
                self._modules.add(value)
        elif callable(value):
            function = inspect.unwrap(value)  # A jitted function or an intrinsic wraps a plain one.
            label = getattr(function, "__name__", ""), getattr(function, "_fields", "")
            self._facts.add(f"{name} {label}")
            if isinstance(function, FunctionType) and not _is_library(function.__module__):
                self._follow(function)

    def _follow(self, function: FunctionType) -> None:
        code, owner = function.__code__, f"{function.__module__}.{function.__name__}"
        if function in self.functions or Path(code.co_filename) in _COMPILER:
            return
        self.functions.add(function)
        self._paths.add(Path(code.co_filename))
        read_globals, attributes = _names_read(code)
        self._attributes |= attributes
        for name in read_globals & function.__globals__.keys():
            self._add_value(f"{function.__module__}.{name}", function.__globals__[name])
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._add_value(f"{owner}.{name}", cell.cell_contents)
        self._add_value(owner, function.__defaults__)


def file_digest(path: Path) -> str | None:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return None


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


@functools.cache
def _names_read(code: CodeType) -> tuple[set[str], set[str]]:
    """Return the names of the globals and the attributes that code and its inner functions read."""
    read_globals: set[str] = set()
    attributes: set[str] = set()
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            read_globals.add(instruction.argval)
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            attributes.add(instruction.argval)
        elif isinstance(instruction.argval, CodeType):
            inner_globals, inner_attributes = _names_read(instruction.argval)
            read_globals |= inner_globals
            attributes |= inner_attributes
    return read_globals, attributes
