"""Machine code on disk, in the folder that numba would choose.

numba's own cache watches only a function's own file, trusts whatever it reads, and has an index
that is not safe against two writers. Here an entry is one file, named after all that went into it:
a checksum, a line of JSON that says where it came from, and numba's pickle.
"""

import contextlib
import hashlib
import json
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize

from town_envs.core.files import discard, write_whole
from town_envs.core.ingredients import Ingredients, file_digest

_SUFFIX = ".town.nbc"
_CHECKSUM_SIZE = 32
_FIRST_RELEASES_ENTRY = re.compile(r"\w+\.\w+_[0-9a-f]{12}-\d+\.py\d+\w*(\.nbi|\.\d+\.nbc)")
_SETTINGS = "BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT"


class CodeCache(caching.NullCache):
    """One kernel's entries. Raises `RuntimeError` if there is no folder to write in."""

    def __init__(self, function: Callable[..., Any], role: str, ingredients: Ingredients) -> None:
        self._function, self._role, self._ingredients = function, role, ingredients
        self._numba = caching.CompileResultCacheImpl(function)
        self._folder = Path(self._numba.locator.get_cache_path())

    @property
    def cache_path(self) -> str:
        return str(self._folder)

    def load_overload(self, signature: Any, context: Any) -> Any:
        path = self._path(_target(signature, context.codegen()))
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, body = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
        if checksum != _checksum(path, body):
            return None
        if (
            b"NRT_" in body
        ):  # Only code that allocates needs numba's runtime, which is slow to load.
            context.refresh()
        return self._numba.rebuild(context, pickle.loads(body.partition(b"\n")[2]))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not self._numba.check_cachable(result):
            return
        target = _target(signature, result.codegen)
        path = self._path(target)
        files = {str(file): digest for file, digest in self._ingredients.files.items()}
        origin = {"purpose": [self._role, target, sorted(files)], "files": files}
        body = json.dumps(origin).encode() + b"\n" + serialize.dumps(self._numba.reduce(result))
        with contextlib.suppress(OSError):  # A full or read-only disk only costs the next start.
            self._folder.mkdir(parents=True, exist_ok=True)
            # numba's locators give each installation its own folders. Other locators may not.
            if type(self._numba.locator).__module__ == caching.__name__:
                self._prune(origin["purpose"])
            write_whole(path, _checksum(path, body) + body)

    def _path(self, target: str) -> Path:
        return self._folder / f"{self._function.__qualname__}_{target}{_SUFFIX}"

    def _prune(self, replaced: object) -> None:
        for path in self._folder.iterdir():
            is_ours = path.name.endswith(_SUFFIX)
            if _is_stale(path, replaced) if is_ours else _FIRST_RELEASES_ENTRY.fullmatch(path.name):
                discard(path)


def _is_stale(path: Path, replaced: object) -> bool:
    try:
        with path.open("rb") as entry:
            entry.seek(_CHECKSUM_SIZE)
            origin = json.loads(entry.readline())
        return origin["purpose"] == replaced or any(
            file_digest(Path(file)) != digest for file, digest in origin["files"].items()
        )
    except (ValueError, LookupError, TypeError):
        return True
    except OSError:
        return False


def _target(signature: Any, codegen: Any) -> str:
    """Stands for the argument types, the processor and the compiler."""
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
    settings = [getattr(numba.config, name) for name in _SETTINGS]
    settings[0] = bool(settings[0])
    described = f"{signature} {codegen.magic_tuple()} {versions} {settings}"
    return hashlib.sha256(described.encode()).hexdigest()[:12]


def _checksum(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).digest()
