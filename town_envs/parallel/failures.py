"""Telling a user's mistake, which needs one line, from a fault in code, which needs a traceback."""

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
    """Whether this is a refusal of what the user asked for, or of the system to do it.

    Whatever has passed through the user's own code is a fault, save the checks of an added game.
    """
    if isinstance(error.__cause__, WorkerError):
        return error.__cause__.is_mistake
    checking = {f"{game.package}.{part}" for game in GAMES for part in ("options", "notation")}
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    users = {frame.f_globals.get("__name__") for frame in frames if _is_users(frame)}
    refusals = ValueError if users else InputError | MissingExtraError | OSError
    return users <= checking and isinstance(error, refusals)


class WorkerError(Exception):
    """The cause of an error that was raised in a worker: its traceback there."""

    is_mistake = False


class Failure(NamedTuple):
    """An error on its way back from a worker, in a form that always unpickles."""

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
    """Frozen and generated code has a name like `<string>`, and Cython's a relative one."""
    file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
    is_ours = module.partition(".")[0] in ("town_envs", "town_training")
    return not is_ours and os.path.isabs(file) and not file.startswith(_LIBRARIES)
