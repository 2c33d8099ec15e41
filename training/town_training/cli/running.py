"""What all commands share: the `--import` option, safe printing, and exit statuses for errors."""

import contextlib
import dataclasses
import functools
import inspect
import io
import json
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

if TYPE_CHECKING:
    from town_envs.arena.reports import Report

MISTAKE, FAULT = 2, 1

Imports = Annotated[
    list[str] | None,
    typer.Option(
        "--import",
        metavar="MODULE",
        help="Import a Python module that registers your own games, agents, policies or "
        "algorithms. The module is looked for in the current folder and in the installed "
        "packages, and is also imported in every worker. Repeat the flag to import several "
        "modules.",
    ),
]


@dataclasses.dataclass
class Output:
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the result on standard output as one JSON object.")
    ] = False

    @contextlib.contextmanager
    def reporting(self) -> "Iterator[Callable[[Report], None]]":
        """Yield a function that prints a command's result on standard output.

        Everything else that is printed, for example by a user's agent, goes to standard error. If a
        result's files could not be written, the result is still printed.
        """
        from town_envs.arena.outputs import UnsavedError

        stdout = sys.stdout

        def report(result: "Report") -> None:
            if stdout is not None:
                print(json.dumps(result.to_dict()) if self.as_json else result, file=stdout)

        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield report
        except UnsavedError as error:
            report(error.result)
            raise


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command's function, to add the `--import` option and the handling of errors.

    If a parameter of the function is a dataclass, each field of the dataclass becomes an option.
    """
    signature, parameters, groups = inspect.signature(function), [], {}
    for name, parameter in signature.parameters.items():
        if isinstance(kind := parameter.annotation, type) and dataclasses.is_dataclass(kind):
            fields = inspect.signature(kind).parameters
            groups[name] = kind, list(fields)
            parameters += [field.replace(kind=field.KEYWORD_ONLY) for field in fields.values()]
        else:
            parameters.append(parameter)

    @functools.wraps(function)
    def command(*, imports: list[str] | None = None, **arguments: Any) -> None:
        from town_envs.parallel.failures import is_mistake
        from town_envs.parallel.imports import import_everywhere
        from town_envs.system.signals import Interrupted, interruptible

        for name, (kind, fields) in groups.items():
            arguments[name] = kind(**{field: arguments.pop(field) for field in fields})
        try:
            with contextlib.redirect_stdout(sys.stderr):
                for module in imports or []:
                    import_everywhere(module)
            with contextlib.redirect_stdout(sys.stdout and _Escaping(sys.stdout)), interruptible():
                function(**arguments)
        except Interrupted as stop:
            raise typer.Exit(128 + stop.signal_number) from None
        except (typer.Exit, typer.Abort, typer.BadParameter):
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, BrokenPipeError) and is_mistake(error):
                raise  # The reader has closed the pipe, as `| head` does. Typer then exits quietly.
            if is_mistake(error):
                say(f"error: {error}")
                raise typer.Exit(MISTAKE) from None
            say("".join(traceback.format_exception(error)).rstrip())
            raise typer.Exit(FAULT) from None

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters.append(inspect.Parameter("imports", keyword, default=None, annotation=Imports))
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def say(message: str) -> None:
    """Print a message on standard error."""
    if sys.stderr is not None:
        print(message, file=_Escaping(sys.stderr))


class _Escaping(io.TextIOBase):
    """A text stream that escapes control codes, and characters that the encoding does not have."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        from town_envs.system.progress import printable

        safe = "\n".join(map(printable, text.split("\n")))
        self._stream.write(safe.encode(self.encoding, "backslashreplace").decode(self.encoding))
        return len(text)

    def flush(self) -> None:
        if not self._stream.closed:
            self._stream.flush()

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._stream.encoding or "utf-8"

    def fileno(self) -> int:
        return self._stream.fileno()
