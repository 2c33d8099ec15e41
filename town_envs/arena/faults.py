"""Telling a user's mistake, which needs one line, from a fault in code, which needs a traceback."""

import dis
import os
import pickle
import sysconfig
import traceback
from types import FrameType, TracebackType
from typing import NamedTuple, Self

import cloudpickle

from town_envs.games import GAMES

_LIBRARIES = tuple(sysconfig.get_path(kind) + os.sep for kind in ("stdlib", "purelib", "platlib"))


def is_mistake(error: BaseException) -> bool:
    """Whether this is a refusal of what the user asked for, or of the system to do it.

    A refusal is a `ValueError` or `ImportError` straight from a `raise` statement of ours, or an
    `OSError`. Whatever has passed through the user's own code is a fault.
    """
    if isinstance(error.__cause__, WorkerError):
        return error.__cause__.is_mistake
    steps = _steps(error.__traceback__)
    if not steps or not all(_is_ours(step.tb_frame) or _is_library(step) for step in steps):
        return False
    last = steps[-1]
    is_raised = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    is_refusal = is_raised and _is_ours(last.tb_frame)
    return isinstance(error, OSError) or (
        is_refusal and isinstance(error, ValueError | ImportError)
    )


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


def _steps(step: TracebackType | None) -> list[TracebackType]:
    steps = []
    while step is not None:
        steps.append(step)
        step = step.tb_next
    return steps


def _is_ours(frame: FrameType) -> bool:
    """The modules of an added game that check what users write count too."""
    module = str(frame.f_globals.get("__name__"))
    checking = (f"{game.package}.{part}" for game in GAMES for part in ("options", "notation"))
    return module.partition(".")[0] in ("town_envs", "town_training") or module in checking


def _is_library(step: TracebackType) -> bool:
    """Frozen and generated code has a name like `<string>`, and Cython's a relative one."""
    file = step.tb_frame.f_code.co_filename
    return file.startswith(_LIBRARIES) or not os.path.isabs(file)
