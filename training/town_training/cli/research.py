"""The commands `town compare`, `town exploit`, `town collect` and `town export`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from town_training import require_training
from town_training.cli.options import Agent, Games, GamesAgainst
from town_training.cli.running import Output, say

commands = typer.Typer()


@commands.command()
def compare(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="AGENT",
            help="What to compare: agents as in `town eval`, folders from `town train --seeds`, or "
            "a single folder from `town train --vary`. Give at least two agents or folders of "
            "seeds, unless you use `--plot`.",
        ),
    ],
    *,
    games: Annotated[
        int,
        typer.Option(
            help="The number of games that each agent plays. In a folder of seeds, each seed's "
            "network plays this number of games."
        ),
    ] = 1000,
    setup: GamesAgainst,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Draw the results and the runs' learning curves in this `.png`, `.svg` or `.pdf` "
            "file. This option needs the `balance` extra or the `train` extra.",
        ),
    ] = None,
    references: Annotated[
        list[str] | None,
        typer.Option(
            "--reference",
            metavar="CONFIG",
            help="Add the published learning curve of a shipped config, such as `mlp_baseline`, to "
            "the plot. Your runs must use the game's default rules, and must have `greedy` "
            "last in `evaluation.against`. Repeat the flag to add several curves.",
        ),
    ] = None,
    output: Output,
) -> None:
    """Test whether one agent, or one training setup, is better than another.

    Everything that you name is evaluated on the same deals. For each pair, the report gives the
    difference in mean reward with a 95% confidence interval. For single agents, the interval covers
    only the luck of the deals. For folders from `town train --seeds`, the interval also covers the
    variation between seeds.

    Two runs of the same config differ by luck. To compare training settings, train at least three
    seeds of each setting, and compare the folders of seeds.
    """
    from town_envs.arena.evaluation import comparison, curves
    from town_envs.checks import InputError
    from town_training.cli.contenders import contenders_in, learning_curves

    with output.reporting() as report:
        if references and plot is None:
            raise InputError("--reference adds a curve to the plot, so it needs --plot")
        named = contenders_in(names, is_plotted=plot is not None)
        contenders = {
            name: comparison.Contender(
                setup.agents(each.agents), "seed" if each.is_by_seed else "deal"
            )
            for name, each in named.items()
        }
        others = setup.opponents()
        agents = [agent for each in contenders.values() for agent in each.agents]
        ruleset = setup.ruleset(agents + others)
        if plot is not None:  # Mistakes are reported before the games are played.
            plot, logged = curves.plot_file(plot), learning_curves(named, ruleset, references or [])
        result = comparison.compare(
            contenders, ruleset, against=others, games=games, **setup.seed_and_workers()
        )
        report(result)
        if plot is not None:
            curves.draw(plot, result, *logged)
            say(f"saved the plot in {plot}")


@commands.command()
def exploit(
    agent: Agent,
    *,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            metavar="NAME",
            help="A method of looking for a best response. `built-in` tries each built-in agent. "
            "`fine-tuned` trains the `ppo` network against the target. `search` plays "
            "rollouts with the target in the other seats. Repeat the flag to choose several "
            "methods.",
            show_default="all three methods",
        ),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(
            help="The number of training steps for the method `fine-tuned`. Training always runs "
            "on this machine, even with `--cluster`.",
            show_default="1,000,000, or 20,000 for a slow target",
        ),
    ] = None,
    games: Annotated[
        int | None,
        typer.Option(
            help="The number of games that the best attempt plays on new deals. Before the best "
            "attempt is chosen, each attempt plays at most twice this number.",
            show_default="from 100 to 20,000, depending on the speed of the target and the attempt",
        ),
    ] = None,
    setup: Games,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder that keeps the progress and the exploiters. To resume after an "
            "interruption, run the same command with the same folder.",
            show_default="a new folder in runs/",
        ),
    ] = None,
    output: Output,
) -> None:
    """Estimate how exploitable an agent is, by looking for a best response to the agent.

    The target agent plays every seat but one. The command makes several attempts to beat the target
    from the remaining seat, and scores the best attempt again on new deals. That score is a lower
    bound on the reward of a true best response. This command needs the `train` extra.

    The default amounts of work are smaller for a slow target. A target counts as slow if it
    searches, or if it is an object of your own or a language model. If the target is a language
    model that you pay for, use `--method built-in` and a small `--games`.
    """
    require_training("town exploit")
    import town_training

    with output.reporting() as report:
        (loaded,) = setup.agents([agent])
        result = town_training.exploit(
            loaded, methods=methods, steps=steps, games=games, out=out, **setup.keywords([loaded])
        )
        report(result)


@commands.command()
def collect(
    agent: Agent,
    *,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE.npz",
            help="The compressed NumPy file to write. Until the games are finished, the file's "
            "folder needs room for the uncompressed arrays.",
        ),
    ],
    games: Annotated[
        int, typer.Option(help="The number of games to play. Each game has a different deal.")
    ] = 1000,
    states: Annotated[
        bool,
        typer.Option(
            "--states",
            help="Also save the array `state`, which holds the full state at each move, including "
            "the hidden tiles.",
        ),
    ] = False,
    setup: Games,
) -> None:
    """Save an agent's moves as a data set, for imitation learning or offline learning.

    The agent plays every seat. The data set has one row for each move, with the arrays
    `observation`, `action_mask`, `action`, `seat`, `game` and `outcome`. For an agent that
    searches, the array `weights` holds the weight that the search gave each action. The deals
    differ from the deals of evaluations and benchmarks.
    """
    import town_envs

    with contextlib.redirect_stdout(sys.stderr):
        (loaded,) = setup.agents([agent])
        town_envs.collect(loaded, games=games, states=states, out=out, **setup.keywords([loaded]))


@commands.command()
def export(
    agent: Annotated[
        str,
        typer.Argument(
            metavar="AGENT",
            help="The network to export: a checkpoint's folder, a run's folder, or a `.zip` file "
            "saved by `MaskablePPO`.",
        ),
    ],
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE.onnx", help="The file to write. Its name must end in `.onnx`."
        ),
    ],
) -> None:
    """Save a trained network as an ONNX file, which can play without torch or the network's code.

    The file has the inputs `observations` and `action_masks`, and the outputs `logits` and
    `values`. The command writes the file only if the file gives the same outputs as the network.
    Recurrent networks cannot be exported. Neither can the `moves` policy, because that policy needs
    the game's rules. This command needs the `train` and `onnx` extras.
    """
    require_training("town export")
    from town_envs.arena.outputs import writable_file
    from town_training.cli.lineup import agent_named
    from town_training.policies import export

    export.export(agent_named(agent), writable_file("FILE.onnx", file))
    print(f"Wrote {file}")
