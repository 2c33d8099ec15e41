"""`town train`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from town_training import require_training
from town_training.cli.options import Cluster, Variants
from town_training.cli.running import say

commands = typer.Typer()


@commands.command()
def train(
    config: Annotated[
        str, typer.Argument(metavar="CONFIG", help="A YAML file, or a shipped one like quickstart.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder.", show_default="in runs/")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="In place of the config's seed.")] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Like ppo.learning_rate=1e-3; repeatable."),
    ] = None,
    variants: Variants = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Carry on from the last whole checkpoint.")
    ] = False,
    seeds: Annotated[
        str | None, typer.Option(metavar="0,1,2", help="One run for each seed, and a summary.")
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=[A,B]", help="Runs for each of a key's values; repeatable."),
    ] = None,
    workers: Annotated[int, typer.Option(help="With --seeds or --vary: runs at a time.")] = 1,
    cluster: Cluster = None,
) -> None:
    """Train a policy with PPO, by expert iteration, or with an algorithm of your own."""
    from town_envs.checks import InputError

    is_grid, changes = seeds is not None or bool(vary), overrides or []
    if variants is not None:
        changes = [*changes, f"variants={variants}"]
    if not is_grid and workers != 1:
        raise InputError("--workers share out several runs, so they need --seeds or --vary")
    if seeds is not None and seed is not None:
        raise InputError("give --seed or --seeds, not both")
    if seeds is not None and not re.fullmatch(r" *\d+( *, *\d+)* *", seeds, re.ASCII):
        raise InputError(f"--seeds takes whole numbers joined by commas, like 0,1,2, not {seeds!r}")
    from town_training.configs.grids import settings_of
    from town_training.configs.reading import read_config

    for setting in settings_of(vary or []):  # Mistakes are reported without waiting for torch.
        read_config(config, [*changes, *setting.overrides])
    require_training("town train")
    from town_envs.system.signals import Interrupted
    from town_training.runs import grids, trainer

    try:
        if is_grid:
            numbers = (
                [int(n) for n in seeds.split(",")] if seeds else [] if seed is None else [seed]
            )
            print(
                grids.train_grid(
                    config, numbers, vary or [], out, changes, resume, workers, cluster
                )
            )
        else:
            run = trainer.train(
                config, out, seed=seed, overrides=changes, resume=resume, cluster=cluster
            )
            print(trainer.summary(run))
    except Interrupted as stop:
        saved = f", and saved {stop.checkpoint}" if isinstance(stop, trainer.Stopped) else ""
        say(f"stopped{saved}; --resume carries on")
        raise
