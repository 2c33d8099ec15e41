"""The command `town balance`."""

from pathlib import Path
from typing import Annotated

import typer

from town_training.cli.options import Cluster, Workers

commands = typer.Typer()


@commands.command()
def balance(
    study: Annotated[
        str,
        typer.Argument(
            metavar="STUDY",
            help="The study to run: the path of a YAML file, or the name of a shipped study such "
            "as `banker`.",
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(
            metavar="DIR",
            help="The folder in which `report.html`, `results.json` and the plots are written.",
        ),
    ],
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change one key of the study, as in `--set games=100`. Repeat the flag to change "
            "several keys.",
        ),
    ] = None,
    cache: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder that stores the finished games. Studies that use the same folder "
            "reuse each other's games. Games in which your own code takes part are always "
            "played again.",
            show_default="the subfolder games of --out",
        ),
    ] = None,
    workers: Workers = 1,
    cluster: Cluster = None,
) -> None:
    """Compare variants of a game's rules, and report how fair each variant is.

    Every variant is played on the same deals. If you run a study again, only the missing games are
    played. This command needs the `balance` extra.
    """
    from town_envs.agents import as_agent
    from town_envs.arena.balance.findings import heading
    from town_envs.arena.balance.run import once_for_each_name, run_study
    from town_training.cli.lineup import agent_named

    # `module:name` imports code, so it is allowed on the command line but not in a study file.
    typed = {override.partition("=")[2].strip() for override in overrides or []}
    resolver = once_for_each_name(
        lambda name: (
            agent_named(name, for_cluster=cluster is not None) if name in typed else as_agent(name)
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
