"""`town eval`, `town tournament`, `town benchmark` and `town verify`."""

import contextlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from town_envs.arena.reports import Report

commands = typer.Typer()

_AGENTS = (
    "random, greedy, search:N, ppo, expert:N, a checkpoint's or run's folder, expert@FOLDER, "
    "FILE.zip, FILE.onnx, a registered name, or module:name."
)

Agent = Annotated[str, typer.Argument(metavar="AGENT", help=_AGENTS)]
Game = Annotated[
    str | None,
    typer.Option(
        help="town66, town66_solo, town_builders or an imported one. A checkpoint knows its own."
    ),
]
Players = Annotated[int | None, typer.Option(help="The number of seats.")]
Against = Annotated[
    list[str] | None,
    typer.Option(
        metavar="AGENT",
        help="Who takes the other seats; repeat it to name one for each.",
        show_default="greedy",
    ),
]
Options = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="KEY=VALUE", help="One of the game's options; repeatable."),
]
Seed = Annotated[int, typer.Option(help="Settles the deals and the agents' chance.")]
Sample = Annotated[
    bool, typer.Option("--sample", help="A network samples its moves, not playing the likeliest.")
]
SampleOpponents = Annotated[
    bool, typer.Option("--sample-opponents", help="The same for the networks in --against.")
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
    against: Against = None,
    games: Annotated[int, typer.Option(help="Rounded up to a game a seat on each deal.")] = 1000,
    seed: Seed = 0,
    options: Options = None,
    sample: Sample = False,
    sample_opponents: SampleOpponents = False,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save every game here, for town replay.")
    ] = None,
    workers: Workers = 1,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Play one agent in every seat against a table of others, or solo."""
    import town_envs
    from town_training.cli.lineup import lineup, table_of

    def play() -> "Report":
        (player,) = lineup([agent], cluster, sample)
        others = lineup(against or [], cluster, sample_opponents)
        ruleset = table_of([player, *others], game, players, options or [])
        return town_envs.evaluate(
            player,
            ruleset,
            against=others or None,
            games=games,
            seed=seed,
            workers=workers,
            cluster=cluster,
            record=record,
        )

    _report(play, as_json)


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
    """Play a round robin, and rank the agents on the Elo scale."""
    import town_envs
    from town_training.cli.lineup import lineup, table_of

    with contextlib.redirect_stdout(sys.stderr):
        named_agents = lineup(agents, cluster, sample)
        ruleset = table_of(named_agents, game, players, options or [])
        result = town_envs.tournament(
            named_agents, ruleset, games=games, seed=seed, workers=workers, cluster=cluster
        )
    print_result(result, as_json)


@commands.command()
def benchmark(
    agent: Agent,
    game: Annotated[
        str | None, typer.Option(help="town66 or town_builders, for a table.", show_default="solo")
    ] = None,
    players: Players = None,
    history: Annotated[
        int | None, typer.Option(help="TOWN66's option, for the agent.", show_default="its own")
    ] = None,
    trained_against_panel: Annotated[
        bool | None,
        typer.Option(help="What the entry declares.", show_default="what a checkpoint tells"),
    ] = None,
    deals: Annotated[
        int | None, typer.Option(help="Play only this many of the first deals.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Settles the agent's chance; the deals are fixed.")] = 0,
    sample: Sample = False,
    entry: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the result with every move, for town verify."),
    ] = None,
    workers: Workers = 1,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Score an agent on fixed deals: solo, or in every seat against a fixed panel."""
    from town_envs.arena.benchmark import running
    from town_training.cli.lineup import lineup

    def play() -> "Report":
        (player,) = lineup([agent], cluster, sample)
        result: Report = running.benchmark(
            player,
            game,
            num_players=players,
            history=history,
            deals=deals,
            seed=seed,
            trained_against_panel=trained_against_panel,
            entry=entry,
            workers=workers,
            cluster=cluster,
        )
        return result

    _report(play, as_json)


@commands.command()
def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From town benchmark --entry.")],
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="AGENT", help="Check too that this agent plays so, and as well afresh."
        ),
    ] = None,
    deals: Annotated[
        int | None,
        typer.Option(help="With --agent: fresh deals to play.", show_default="300; 100 at a table"),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(help="With --agent: picks the sample and fresh deals.", show_default="random"),
    ] = None,
    workers: Workers = 1,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Replay a benchmark entry. The status is 0 if it holds, and 1 if not."""
    from town_envs.arena import outputs
    from town_envs.arena.benchmark import entries, verifying
    from town_training.cli.lineup import player_named

    with contextlib.redirect_stdout(sys.stderr):
        entry, player = entries.read_entry(outputs.path_of("FILE", file)), None
        if agent is not None:
            sample = entry.settings.get("sample") is True
            player = player_named(agent, sample=sample, travelling=cluster is not None)
        verdict = verifying.verify(
            entry, player, deals=deals, seed=seed, workers=workers, cluster=cluster
        )
    print_result(verdict, as_json)
    raise typer.Exit(0 if verdict.holds else 1)


def _report(play: Callable[[], "Report"], as_json: bool) -> None:
    """Print the result, even if its files could not be written."""
    from town_envs.arena.outputs import UnsavedError

    try:
        with contextlib.redirect_stdout(sys.stderr):
            result = play()
    except UnsavedError as error:
        print_result(error.result, as_json)
        raise
    print_result(result, as_json)


def print_result(result: "Report", as_json: bool) -> None:
    """The only use of standard output: whatever a user's player prints goes to standard error."""
    print(json.dumps(result.to_dict()) if as_json else result)
