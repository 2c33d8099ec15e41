"""`town train`."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from town_training import require_training
from town_training.cli.evaluate import Cluster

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
    resume: Annotated[
        bool, typer.Option("--resume", help="Carry on from the last whole checkpoint.")
    ] = False,
    seeds: Annotated[
        str | None, typer.Option(metavar="0,1,2", help="One run for each seed, and a summary.")
    ] = None,
    workers: Annotated[int, typer.Option(help="With --seeds: runs at the same time.")] = 1,
    cluster: Cluster = None,
) -> None:
    """Train a policy with PPO."""
    if seeds is None and (workers != 1 or cluster is not None):
        raise ValueError("--workers and --cluster share out several runs, so they need --seeds")
    if seeds is not None and seed is not None:
        raise ValueError("give --seed or --seeds, not both")
    if seeds is not None and not re.fullmatch(r" *\d+( *, *\d+)* *", seeds, re.ASCII):
        raise ValueError(f"--seeds takes whole numbers joined by commas, like 0,1,2, not {seeds!r}")
    from town_training.configs.settings import read_config

    read_config(config, overrides or ())  # Mistakes are reported without waiting for torch.
    require_training("town train")
    from town_training.runs import several_seeds, trainer

    try:
        if seeds is None:
            run = trainer.train(config, out, seed=seed, overrides=overrides or (), resume=resume)
            print(trainer.summary(run))
        else:
            numbers = [int(number) for number in seeds.split(",")]
            print(
                several_seeds.train_seeds(
                    config, numbers, out, overrides or (), resume, workers, cluster
                )
            )
    except trainer.Stopped as stop:
        print(f"stopped, and saved {stop.checkpoint}; --resume carries on", file=sys.stderr)
        raise typer.Exit(128 + stop.signal_number) from None
