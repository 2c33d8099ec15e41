"""The `town` command. Commands import what they need when run, so `--help` answers at once."""

import sys
from typing import Annotated

import typer

from town_training.cli import balance, evaluate, play, train

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for _module in train, evaluate, play, balance:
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
    try:
        app(arguments, prog_name="town")
    except (ValueError, OSError, ImportError) as mistake:
        print(f"error: {mistake}", file=sys.stderr)
        sys.exit(2)
