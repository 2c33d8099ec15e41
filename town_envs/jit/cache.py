"""A disk cache for compiled kernels, in the folder that numba would choose.

numba's own cache has three problems: it notices changes only to the function's own file, it does
not check what it reads, and two processes that write at once can corrupt its index.

In this cache an entry is one file, whose name is a hash of everything that went into the kernel.
The file holds a checksum, a line of JSON that lists the source files, and numba's pickle.
"""

import contextlib
import hashlib
import json
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.compiler import CompileResult

from town_envs.jit.fingerprint import Fingerprint, file_digest
from town_envs.system.files import discard, write_atomically

_SUFFIX = ".town.nbc"
_CHECKSUM_SIZE = 32
_SETTINGS = "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT"


class CodeCache(caching.NullCache):
    """The disk cache of one compiled function. `cache_path` is None if no folder is writable."""

    def __init__(self, function: Callable[..., Any], role: str, fingerprint: Fingerprint) -> None:
        self._function, self._role, self._fingerprint = function, role, fingerprint
        try:
            self._locator = caching.CompileResultCacheImpl(function).locator
        except RuntimeError:
            self._locator = None

    @property
    def cache_path(self) -> str | None:
        return self._locator and str(self._locator.get_cache_path())

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._name(_target(signature, context.codegen()))
        for folder in filter(None, [self.cache_path, self._preferred_folder()]):
            if body := _checked_body(Path(folder, name)):
                if b"NRT_" in body:  # Only code that allocates needs numba's slow-loading runtime.
                    context.refresh()
                return CompileResult._rebuild(context, *pickle.loads(body.partition(b"\n")[2]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if self.cache_path is None or result.library.has_dynamic_globals:
            return
        target = _target(signature, result.codegen)
        path = Path(self.cache_path, self._name(target))
        files = {str(file): digest for file, digest in self._fingerprint.files.items()}
        origin = {"purpose": [self._role, target, sorted(files)], "files": files}
        body = json.dumps(origin).encode() + b"\n" + serialize.dumps(result._reduce())
        # If the disk is full or read-only, the next process just compiles again.
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            # numba's own locators give each installation a separate folder. With another locator,
            # pruning could delete the entries of another installation.
            if type(self._locator).__module__ == caching.__name__:
                _prune(path.parent, origin["purpose"])
            write_atomically(path, _checksum(path, body) + body)

    def _name(self, target: str) -> str:
        return f"{self._function.__qualname__}_{target}{_SUFFIX}"

    def _preferred_folder(self) -> Path:
        """Return numba's first choice of cache folder, even if that folder is read-only.

        A container image may have entries there that were compiled when the image was built.
        """
        source = self._function.__code__.co_filename
        if not numba.config.CACHE_DIR:
            return Path(source).with_name("__pycache__")
        return Path(
            numba.config.CACHE_DIR, caching._CacheLocator.get_suitable_cache_subpath(source)
        )


def _checked_body(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, body = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
    return body if checksum == _checksum(path, body) else None


def _prune(folder: Path, replaced: object) -> None:
    for path in folder.glob(f"*{_SUFFIX}"):
        if _is_stale(path, replaced):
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
    """Return a hash of the argument types, the processor, and the compiler and its settings."""
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
    settings = [bool(numba.config.BOUNDSCHECK), *(getattr(numba.config, n) for n in _SETTINGS)]
    described = f"{signature} {codegen.magic_tuple()} {versions} {settings}"
    return hashlib.sha256(described.encode()).hexdigest()[:12]


def _checksum(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).digest()
