"""What every command shares: `--import`, output that is safe to print, and how errors end it."""

import contextlib
import functools
import inspect
import io
import sys
import traceback
from collections.abc import Callable
from typing import Annotated, Any, TextIO

import typer

MISTAKE, FAULT = 2, 1

Imports = Annotated[
    list[str] | None,
    typer.Option(
        "--import",
        metavar="MODULE",
        help="Import a module for the games, agents or policies that it registers; repeatable.",
    ),
]


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(function)
    def command(*, imports: list[str] | None = None, **arguments: Any) -> None:
        from town_envs.parallel.failures import is_mistake
        from town_envs.parallel.imports import import_everywhere
        from town_envs.system.signals import Interrupted, interruptible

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
                raise  # As after `| head`: Typer ends quietly.
            if is_mistake(error):
                say(f"error: {error}")
                raise typer.Exit(MISTAKE) from None
            say("".join(traceback.format_exception(error)).rstrip())
            raise typer.Exit(FAULT) from None

    signature = inspect.signature(function)
    added = inspect.Parameter(
        "imports", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Imports
    )
    parameters = [*signature.parameters.values(), added]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {**function.__annotations__, "imports": Imports}
    return command


def say(message: str) -> None:
    """Print on standard error."""
    if sys.stderr is not None:
        print(message, file=_Escaping(sys.stderr))


class _Escaping(io.TextIOBase):
    """Writes as escapes what a terminal would obey, or the stream's encoding cannot hold."""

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
