"""`town compare`, `town exploit`, `town collect` and `town export`."""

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
            metavar="AGENT...",
            help="Agents as in town eval, folders of town train --seeds, or one grid's folder.",
        ),
    ],
    *,
    games: Annotated[int, typer.Option(help="Games for each agent, or each seed.")] = 1000,
    setup: GamesAgainst,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the results and learning curves: PNG, SVG or PDF."),
    ] = None,
    references: Annotated[
        list[str] | None,
        typer.Option("--reference", metavar="CONFIG", help="Add its shipped curve; repeatable."),
    ] = None,
    output: Output,
) -> None:
    """Tell whether one agent, or one way of training, beats another."""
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
            help="built-in, fine-tuned or search; repeatable.",
            show_default="all three",
        ),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(help="Of fine-tuning.", show_default="see the manual")
    ] = None,
    games: Annotated[
        int | None,
        typer.Option(help="Fresh games for the best attempt.", show_default="see the manual"),
    ] = None,
    setup: Games,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Give it again to resume.", show_default="in runs/"),
    ] = None,
    output: Output,
) -> None:
    """Find the most that we can win at a table of this agent: a lower bound."""
    require_training("town exploit")
    import town_training

    with output.reporting() as report:
        (player,) = setup.agents([agent])
        result = town_training.exploit(
            player, methods=methods, steps=steps, games=games, out=out, **setup.keywords([player])
        )
        report(result)


@commands.command()
def collect(
    agent: Agent,
    *,
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="Where the arrays are saved.")],
    games: Annotated[int, typer.Option(help="Games to play, each on its own deal.")] = 1000,
    states: Annotated[bool, typer.Option("--states", help="Add each mover's full state.")] = False,
    setup: Games,
) -> None:
    """Save an agent's moves at a table of itself, as a data set to learn from."""
    import town_envs

    with contextlib.redirect_stdout(sys.stderr):
        (player,) = setup.agents([agent])
        town_envs.collect(player, games=games, states=states, out=out, **setup.keywords([player]))


@commands.command()
def export(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="A checkpoint, a run or FILE.zip.")],
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx")],
) -> None:
    """Write a network as one ONNX file, which plays with no torch and none of its code."""
    require_training("town export")
    from town_envs.arena.outputs import writable_file
    from town_training.cli.lineup import agent_named
    from town_training.policies import export

    export.export(agent_named(agent), writable_file("FILE.onnx", file))
    print(f"Wrote {file}")
