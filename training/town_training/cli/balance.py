"""`town balance`."""

from pathlib import Path
from typing import Annotated

import typer

from town_training.cli.evaluate import Cluster, Workers

commands = typer.Typer()


@commands.command()
def balance(
    study: Annotated[
        str, typer.Argument(metavar="STUDY", help="A YAML file, or a shipped study such as banker.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where report.html and results.json are written.")
    ],
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the study; repeatable."),
    ] = None,
    cache: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Where finished games are kept. Studies that share it share their games.",
            show_default="games in --out",
        ),
    ] = None,
    workers: Workers = 1,
    cluster: Cluster = None,
) -> None:
    """Play variants of a game's rules on the same deals, and report how they differ."""
    from town_envs.arena.balance import run_study
    from town_training.agents import agent_for

    run_study(
        study,
        out,
        overrides or [],
        cache=cache,
        workers=workers,
        cluster=cluster,
        resolver=agent_for,
    )
    print(f"Wrote {out / 'report.html'} and {out / 'results.json'}")
