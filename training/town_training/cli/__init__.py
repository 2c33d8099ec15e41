"""The `town` command. Commands import what they need when run, so `--help` answers at once."""

from typing import Annotated

import typer

from town_training.cli import balance, compile, evaluate, play, research, train
from town_training.cli.running import as_command

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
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
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Train, evaluate and play TOWN66 and Town Builders."""


def main(arguments: list[str] | None = None) -> None:
    app(arguments, prog_name="town")
