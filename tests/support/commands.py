"""The `town` command, run in this process or in a new one."""

import contextlib
import io
import os
import shlex
import subprocess
import sys
from typing import NamedTuple
from unittest import mock

from town_envs.parallel import imports
from town_envs.system import progress
from town_training.cli import main

_PROGRAM = [sys.executable, "-P", "-c", "from town_training.cli import main; main()"]


class Finished(NamedTuple):
    status: int
    out: str
    err: str


def town(line, *more):
    """Run a command here. `line` is split as by a shell; each of `more` is one argument."""
    out, err = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch.object(sys, "path", sys.path.copy()),
        mock.patch.object(imports, "_named", {}),
        mock.patch.object(progress, "FIRST_LINE_AFTER", float("inf")),
    ):
        try:
            main(_arguments(line, more))
        except SystemExit as stopped:
            return Finished(stopped.code, out.getvalue(), err.getvalue())
    raise AssertionError("the command gave no status")


def town_process(line, *more, **settings):
    """Run a command in a new process. `settings` are for `subprocess.Popen`."""
    with start_town(line, *more, **settings) as process:
        out, err = process.communicate()
    return Finished(process.returncode, out, err)


def start_town(line, *more, env=None, **settings):
    """The `Popen` of a command, with pipes of text. `env` adds to this process's environment."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*_PROGRAM, *_arguments(line, more)]
    return subprocess.Popen(command, env=os.environ | (env or {}), **(pipes | settings))


def _arguments(line, more):
    return [*shlex.split(line), *map(str, more)]
