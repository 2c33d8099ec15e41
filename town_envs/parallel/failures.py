"""Tells a user's mistake, which gets a one-line message, from a bug, which gets a traceback."""

import os
import pickle
import sysconfig
import traceback
from types import FrameType
from typing import NamedTuple, Self

import cloudpickle

from town_envs.checks import InputError, MissingExtraError
from town_envs.games import GAMES

_LIBRARIES = tuple(sysconfig.get_path(kind) + os.sep for kind in ("stdlib", "purelib", "platlib"))


def is_mistake(error: BaseException) -> bool:
    """Return whether the error is bad input or a failed system call, and not a bug.

    An error that passed through the user's own code counts as a bug. The exception is a
    `ValueError` from the `options` or `notation` module of an added game, because those modules
    check input.
    """
    if isinstance(error.__cause__, WorkerError):
        return error.__cause__.is_mistake
    checking = {f"{game.package}.{part}" for game in GAMES for part in ("options", "notation")}
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    users = {frame.f_globals.get("__name__") for frame in frames if _is_users(frame)}
    refusals = ValueError if users else InputError | MissingExtraError | OSError
    return users <= checking and isinstance(error, refusals)


class WorkerError(Exception):
    """Holds a worker's traceback. It is set as the cause of the error that the worker raised."""

    is_mistake = False


class Failure(NamedTuple):
    """An error that a worker sends back, in a form that can always be unpickled."""

    pickled: bytes
    summary: str
    traceback: str
    is_mistake: bool

    @classmethod
    def of(cls, error: BaseException) -> Self:
        try:
            pickled = cloudpickle.dumps(error)
        except Exception:
            pickled = b""
        summary = f"{type(error).__name__}: {error}"
        return cls(pickled, summary, "".join(traceback.format_exception(error)), is_mistake(error))

    def error(self) -> BaseException:
        try:
            error = pickle.loads(self.pickled)
        except Exception:
            error = None
        if not isinstance(error, Exception | KeyboardInterrupt):
            error = RuntimeError(f"a worker raised {self.summary}")
        error.__cause__ = cause = WorkerError(f"\n{self.traceback.rstrip()}")
        cause.is_mistake = self.is_mistake
        return error


def _is_users(frame: FrameType) -> bool:
    """Return whether the frame runs the user's code, and not ours or an installed library's.

    Frozen modules, generated code and Cython have no absolute file name, so they are not the
    user's.
    """
    file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
    is_ours = module.partition(".")[0] in ("town_envs", "town_training")
    return not is_ours and os.path.isabs(file) and not file.startswith(_LIBRARIES)
