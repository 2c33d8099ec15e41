"""The `town` command. Each command imports its libraries only when it runs, so `--help` is fast."""

from typing import Annotated

import typer

from town_training.cli import balance, compile, evaluate, play, research, train
from town_training.cli.running import as_command

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
for _module in train, evaluate, research, play, balance, compile:
    for _command in _module.commands.registered_commands:
        assert _command.callback is not None
        _command.callback = as_command(_command.callback)
    app.add_typer(_module.commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"town-envs {version('town-envs')}")
        raise typer.Exit


@app.callback()
def _town(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, help="Print the version of town-envs, and exit."
        ),
    ] = False,
) -> None:
    """Train, evaluate and play the board games TOWN66 and Town Builders.

    Run `town COMMAND --help` to see a command's arguments and options.

    The exit status is 0 after success. It is 2 after a mistake in the command or its input files,
    an illegal move, or a file that cannot be written. It is 1 after any other exception, or if
    `town verify` rejects an entry. It is 130 after Ctrl-C, and 143 after SIGTERM.
    """


def main(arguments: list[str] | None = None) -> None:
    app(arguments, prog_name="town")
