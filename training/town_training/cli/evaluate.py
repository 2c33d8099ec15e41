"""`town eval`, `town tournament`, `town benchmark` and `town verify`."""

from pathlib import Path
from typing import Annotated

import typer

from town_training.cli.options import (
    AGENTS,
    Agent,
    Cluster,
    Games,
    GamesAgainst,
    NumPlayers,
    Sample,
    Workers,
)
from town_training.cli.running import Output

commands = typer.Typer()


@commands.command("eval")
def evaluate(
    agent: Agent,
    *,
    games: Annotated[int, typer.Option(help="Rounded up to a game a seat on each deal.")] = 1000,
    setup: GamesAgainst,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save every game here, for town replay.")
    ] = None,
    output: Output,
) -> None:
    """Play one agent in every seat against a table of others, or solo."""
    import town_envs

    with output.reporting() as report:
        (player,), others = setup.agents([agent]), setup.opponents()
        shared = setup.keywords([player, *others])
        report(
            town_envs.evaluate(player, against=others or None, games=games, record=record, **shared)
        )


@commands.command()
def tournament(
    agents: Annotated[list[str], typer.Argument(metavar="AGENT...", help=AGENTS)],
    *,
    games: Annotated[int, typer.Option(help="Games for each pairing.")] = 1000,
    setup: Games,
    output: Output,
) -> None:
    """Play a round robin, and rank the agents on the Elo scale."""
    import town_envs

    with output.reporting() as report:
        players = setup.agents(agents)
        report(town_envs.tournament(players, games=games, **setup.keywords(players)))


@commands.command()
def benchmark(
    agent: Agent,
    *,
    game: Annotated[
        str | None,
        typer.Option(
            help="town66, town66_solo or town_builders.",
            show_default="a checkpoint's own, or else solo",
        ),
    ] = None,
    players: NumPlayers = None,
    history: Annotated[
        int | None, typer.Option(help="TOWN66's option, for an agent that is not a checkpoint.")
    ] = None,
    variants: Annotated[
        str | None,
        typer.Option(
            metavar="test",
            help="Play Town Builders' generalisation benchmark, in which each deal has rules from "
            "the split test.",
        ),
    ] = None,
    observe_rules: Annotated[
        bool | None,
        typer.Option(
            help="Add Town Builders' rules to the agent's observation.",
            show_default="if a checkpoint needs them",
        ),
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
        typer.Option(
            metavar="FILE",
            help="Save the result with every move, for town verify. If the command is "
            "interrupted, give it again to continue.",
        ),
    ] = None,
    workers: Workers = 1,
    cluster: Cluster = None,
    output: Output,
) -> None:
    """Score an agent on fixed deals: solo, or in every seat against a fixed panel."""
    import town_envs
    from town_training.cli.lineup import agent_named

    with output.reporting() as report:
        result = town_envs.benchmark(
            agent_named(agent, sample=sample, travelling=cluster is not None),
            game,
            num_players=players,
            history=history,
            variants=variants,
            observe_rules=observe_rules,
            deals=deals,
            seed=seed,
            trained_against_panel=trained_against_panel,
            entry=entry,
            workers=workers,
            cluster=cluster,
        )
        report(result)


@commands.command()
def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From town benchmark --entry.")],
    *,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="AGENT", help="Check too that this agent plays so, and as well afresh."
        ),
    ] = None,
    deals: Annotated[
        int | None,
        typer.Option(help="With --agent: fresh deals to play.", show_default="300; 900 at a table"),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(help="With --agent: picks the sample and fresh deals.", show_default="random"),
    ] = None,
    workers: Workers = 1,
    cluster: Cluster = None,
    output: Output,
) -> None:
    """Replay a benchmark entry. The status is 0 if it holds, and 1 if not."""
    from town_envs.arena import outputs
    from town_envs.arena.benchmark import entries, verifying
    from town_training.cli.lineup import agent_named

    with output.reporting() as report:
        entry, player = entries.read_entry(outputs.path_of("FILE", file)), None
        if agent is not None:
            sample = entry.settings.get("sample") is True
            player = agent_named(agent, sample=sample, travelling=cluster is not None)
        verdict = verifying.verify(
            entry, player, deals=deals, seed=seed, workers=workers, cluster=cluster
        )
        report(verdict)
    raise typer.Exit(0 if verdict.holds else 1)
