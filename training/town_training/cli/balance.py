"""`town balance`."""

from pathlib import Path
from typing import Annotated

import typer

from town_training.cli.options import Cluster, Workers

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
    from town_envs.agents import as_agent
    from town_envs.arena.balance.findings import heading
    from town_envs.arena.balance.run import once_for_each_name, run_study
    from town_training.cli.lineup import agent_named

    # `module:name` is an import, which the command line may ask for and a file may not.
    typed = {override.partition("=")[2].strip() for override in overrides or []}
    resolver = once_for_each_name(
        lambda name: (
            agent_named(name, travelling=cluster is not None) if name in typed else as_agent(name)
        )
    )
    results = run_study(
        study,
        out,
        overrides or [],
        cache=cache,
        workers=workers,
        cluster=cluster,
        resolver=resolver,
    )
    for variant, sentences in results["findings"].items():
        print(": ".join(filter(None, heading(results, variant))), *sentences, sep="\n  ")
    print(f"Wrote {out / 'report.html'} and {out / 'results.json'}")
