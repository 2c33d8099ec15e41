"""`town eval`, `town tournament` and `town benchmark`."""

import contextlib
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from town_envs.arena.reports import Report

commands = typer.Typer()

_AGENTS = "random, greedy, search, search:N, ppo, expert, a checkpoint's path, or module:name."

Agent = Annotated[str, typer.Argument(metavar="AGENT", help=_AGENTS)]
Game = Annotated[
    str | None,
    typer.Option(help="town66, town66_solo or town_builders. A checkpoint knows its game."),
]
Players = Annotated[int | None, typer.Option(help="The number of seats.")]
Options = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="KEY=VALUE", help="One of the game's options; repeatable."),
]
Seed = Annotated[int, typer.Option(help="Settles the deals and the agents' chance.")]
Sample = Annotated[
    bool,
    typer.Option("--sample", help="Checkpoints sample moves instead of playing the likeliest."),
]
Workers = Annotated[int, typer.Option(help="Processes to play in. The figures do not change.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, as tcp://HOST:PORT.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


@commands.command("eval")
def evaluate(
    agent: Agent,
    game: Game = None,
    players: Players = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="AGENT", help="Who takes the other seats.", show_default="greedy"),
    ] = None,
    games: Annotated[int, typer.Option(help="Rounded up to a game a seat on each deal.")] = 1000,
    seed: Seed = 0,
    options: Options = None,
    sample: Sample = False,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save every game here, for town replay.")
    ] = None,
    workers: Workers = 1,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Play one agent in every seat against a table of another, or solo."""
    import town_envs
    from town_training.cli.lineup import lineup, table_for

    names = [agent] if against is None else [agent, against]
    with contextlib.redirect_stdout(sys.stderr):
        ruleset = table_for(names, game, players, options or [])
        player, *others = lineup(names, ruleset, sample=sample, travelling=cluster is not None)
        result = town_envs.evaluate(
            player,
            ruleset,
            against=others[0] if others else None,
            games=games,
            seed=seed,
            workers=workers,
            cluster=cluster,
            record=record,
        )
    _print(result, as_json)


@commands.command()
def tournament(
    agents: Annotated[list[str], typer.Argument(metavar="AGENT...", help=_AGENTS)],
    game: Game = None,
    players: Players = None,
    games: Annotated[int, typer.Option(help="Games for each pairing.")] = 1000,
    seed: Seed = 0,
    options: Options = None,
    sample: Sample = False,
    workers: Workers = 1,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Play a round robin, and rate the agents on the Elo scale."""
    import town_envs
    from town_training.cli.lineup import lineup, table_for

    with contextlib.redirect_stdout(sys.stderr):
        ruleset = table_for(agents, game, players, options or [])
        entrants = lineup(agents, ruleset, sample=sample, travelling=cluster is not None)
        result = town_envs.tournament(
            entrants, ruleset, games=games, seed=seed, workers=workers, cluster=cluster
        )
    _print(result, as_json)


@commands.command()
def benchmark(
    agent: Agent,
    deals: Annotated[int, typer.Option(help="Play only this many of the first deals.")] = 10_000,
    seed: Annotated[int, typer.Option(help="Settles the agent's chance; the deals are fixed.")] = 0,
    sample: Sample = False,
    workers: Workers = 1,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Score an agent on the fixed deals of the TOWN66 solo benchmark."""
    from town_envs.arena import solo_benchmark
    from town_training.cli.lineup import lineup

    with contextlib.redirect_stdout(sys.stderr):
        ruleset = solo_benchmark.RULESET
        (player,) = lineup([agent], ruleset, sample=sample, travelling=cluster is not None)
        result = solo_benchmark.benchmark(
            player, deals=deals, seed=seed, workers=workers, cluster=cluster
        )
    _print(result, as_json)


def _print(result: "Report", as_json: bool) -> None:
    """The only use of standard output: whatever a user's player prints goes to standard error."""
    print(json.dumps(result.to_dict()) if as_json else result)
