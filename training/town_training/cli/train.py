"""The command `town train`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from town_training import require_training
from town_training.cli.options import Variants
from town_training.cli.running import say

commands = typer.Typer()


@commands.command()
def train(
    config: Annotated[
        str,
        typer.Argument(
            metavar="CONFIG",
            help="The training config: the path of a YAML file, or the name of a shipped config "
            "such as `quickstart`.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The run's folder. The folder must be new or empty, unless you use `--resume`.",
            show_default="a new folder in runs/",
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="A seed to use in place of the config's `seed`.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change one key of the config, as in `--set ppo.learning_rate=1e-3`. Repeat the "
            "flag to change several keys.",
        ),
    ] = None,
    variants: Variants = None,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume",
            help="Continue a stopped run from its last complete checkpoint. A resumed run may "
            "change only the keys `total_timesteps`, `checkpoint_every`, `keep_checkpoints`, "
            "`device`, `threads`, `evaluation.every` and `evaluation.games`. With `--seeds` "
            "or `--vary`, the command finishes the existing runs, and adds runs for any new "
            "seeds or values.",
        ),
    ] = False,
    seeds: Annotated[
        str | None,
        typer.Option(
            metavar="0,1,2",
            help="Train one run for each of these seeds. Each run gets a subfolder `seed_N`, and "
            "`summary.json` gives the mean of the runs' last evaluations.",
        ),
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=[A,B]",
            help="Train with each of the listed values of a config key, as in `--vary "
            '"ppo.ent_coef=[0.05,0.15]"`. If you repeat the flag, every combination of the '
            "values is trained. Each combination gets a subfolder, which is listed in "
            "`grid.json`.",
        ),
    ] = None,
    workers: Annotated[
        int,
        typer.Option(
            help="The number of runs that train at the same time, with `--seeds` or `--vary`. The "
            "machine's cores are divided among the runs."
        ),
    ] = 1,
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Use a Dask cluster, whose scheduler has this address, such as `tcp://HOST:8786`. "
            "With `--seeds` or `--vary`, the cluster's workers train whole runs, each with "
            "one thread unless the config sets `threads`. For a single run with `algorithm: "
            "search`, the workers play the games. This option needs the `cluster` extra and a "
            "trusted network.",
        ),
    ] = None,
) -> None:
    """Train a network with PPO, with expert iteration, or with an algorithm of your own.

    The command writes a run folder with the complete config, the logs and the checkpoints. Other
    commands accept the run folder as an agent: `RUN` means the run's latest checkpoint, and
    `RUN/best` means its best checkpoint. Ctrl-C or SIGTERM finishes the current update, saves a
    checkpoint and stops. This command needs the `train` extra.
    """
    from town_envs.checks import InputError

    is_grid, changes = seeds is not None or bool(vary), overrides or []
    if variants is not None:
        changes = [*changes, f"variants={variants}"]
    if not is_grid and workers != 1:
        raise InputError("--workers trains several runs at once, so it needs --seeds or --vary")
    if seeds is not None and seed is not None:
        raise InputError("give --seed or --seeds, not both")
    if seeds is not None and not re.fullmatch(r" *\d+( *, *\d+)* *", seeds, re.ASCII):
        raise InputError(f"--seeds takes whole numbers joined by commas, like 0,1,2, not {seeds!r}")
    from town_training.configs.grids import settings_of
    from town_training.configs.reading import read_config

    for setting in settings_of(vary or []):  # Report mistakes before torch's slow import.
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
        say(f"stopped{saved}; use --resume to continue")
        raise
