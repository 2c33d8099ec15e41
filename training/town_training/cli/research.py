"""`town compare`, `town exploit`, `town collect` and `town export`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from town_training import require_training
from town_training.cli.evaluate import (
    Against,
    Agent,
    AsJson,
    Cluster,
    Game,
    Options,
    Players,
    Sample,
    SampleOpponents,
    Seed,
    Workers,
    print_result,
)
from town_training.cli.running import say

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
    game: Game = None,
    players: Players = None,
    against: Against = None,
    games: Annotated[int, typer.Option(help="Games for each agent, or each seed.")] = 1000,
    seed: Seed = 0,
    options: Options = None,
    sample: Sample = False,
    sample_opponents: SampleOpponents = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the results and learning curves: PNG, SVG or PDF."),
    ] = None,
    references: Annotated[
        list[str] | None,
        typer.Option("--reference", metavar="CONFIG", help="Add its shipped curve; repeatable."),
    ] = None,
    workers: Workers = 1,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Tell whether one agent, or one way of training, beats another."""
    from town_envs.arena.evaluation import comparison, curves
    from town_envs.checks import InputError
    from town_training.cli.contenders import contenders_in, learning_curves
    from town_training.cli.lineup import lineup, table_of

    with contextlib.redirect_stdout(sys.stderr):
        if references and plot is None:
            raise InputError("--reference adds a curve to the plot, so it needs --plot")
        named = contenders_in(names, is_plotted=plot is not None)
        contenders = {
            name: comparison.Contender(
                lineup(each.players, cluster, sample), "seed" if each.is_by_seed else "deal"
            )
            for name, each in named.items()
        }
        others = lineup(against or [], cluster, sample_opponents)
        everyone = [agent for each in contenders.values() for agent in each.agents] + others
        ruleset = table_of(everyone, game, players, options or [])
        drawing = (
            None
            if plot is None
            else (curves.plot_file(plot), learning_curves(named, ruleset, references or []))
        )
        result = comparison.compare(
            contenders,
            ruleset,
            against=others,
            games=games,
            seed=seed,
            workers=workers,
            cluster=cluster,
        )
    print_result(result, as_json)
    if drawing is not None:
        path, logged = drawing
        curves.draw(path, result, *logged)
        say(f"saved the plot in {path}")


@commands.command()
def exploit(
    agent: Agent,
    game: Game = None,
    players: Players = None,
    options: Options = None,
    sample: Sample = False,
    steps: Annotated[
        int | None, typer.Option(help="Of fine-tuning; 0 for none.", show_default="by the clock")
    ] = None,
    games: Annotated[
        int | None,
        typer.Option(help="Fresh games for the best attempt.", show_default="by the clock"),
    ] = None,
    seed: Seed = 0,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Give it again to resume.", show_default="in runs/"),
    ] = None,
    workers: Workers = 1,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Find the most that we can win at a table of this agent: a lower bound."""
    require_training("town exploit")
    import town_training
    from town_training.cli.lineup import lineup, table_of

    with contextlib.redirect_stdout(sys.stderr):
        (player,) = lineup([agent], cluster, sample)
        ruleset = table_of([player], game, players, options or [])
        result = town_training.exploit(
            player,
            ruleset,
            steps=steps,
            games=games,
            seed=seed,
            out=out,
            workers=workers,
            cluster=cluster,
        )
    print_result(result, as_json)


@commands.command()
def collect(
    agent: Agent,
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="Where the arrays are saved.")],
    game: Game = None,
    players: Players = None,
    games: Annotated[int, typer.Option(help="Games to play, each on its own deal.")] = 1000,
    seed: Seed = 0,
    options: Options = None,
    sample: Sample = False,
    states: Annotated[bool, typer.Option("--states", help="Add each mover's full state.")] = False,
    workers: Workers = 1,
    cluster: Cluster = None,
) -> None:
    """Save an agent's moves at a table of itself, as a data set to learn from."""
    from town_envs.arena import datasets
    from town_training.cli.lineup import lineup, table_of

    with contextlib.redirect_stdout(sys.stderr):
        (player,) = lineup([agent], cluster, sample)
        ruleset = table_of([player], game, players, options or [])
        datasets.collect(
            player,
            ruleset,
            games=games,
            seed=seed,
            states=states,
            out=out,
            workers=workers,
            cluster=cluster,
        )


@commands.command()
def export(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="A checkpoint, a run or FILE.zip.")],
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx")],
) -> None:
    """Write a network as one ONNX file, which plays with no torch and none of its code."""
    require_training("town export")
    from town_envs.arena.outputs import writable_file
    from town_training.cli.lineup import player_named
    from town_training.policies import export

    export.export(player_named(agent), writable_file("FILE.onnx", file))
    print(f"Wrote {file}")
