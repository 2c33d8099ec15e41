"""The commands `town eval`, `town tournament`, `town benchmark` and `town verify`."""

from pathlib import Path
from typing import Annotated

import typer

from town_training.cli.options import (
    HOW_TO_NAME_AGENTS,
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
    games: Annotated[
        int,
        typer.Option(
            help="The number of games to play. The number is rounded up, so that every deal is "
            "played once from every seat."
        ),
    ] = 1000,
    setup: GamesAgainst,
    record: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Save every game in this folder, as `game-0000.json` and so on, for `town "
            "replay`. The folder must not already hold recorded games, unless an interrupted "
            "run of the same command left them there.",
        ),
    ] = None,
    output: Output,
) -> None:
    """Measure how well one agent plays, against opponents or in a solo game.

    A deal is one random set-up of the game. The agent plays each deal once from every seat, and the
    opponents play the other seats. The report gives the mean reward and the win rate, with 95%
    confidence intervals. In a solo game, the report gives the mean number of tiles placed. The
    deals differ from the deals of a training run that has the same seed.
    """
    import town_envs

    with output.reporting() as report:
        (loaded,), others = setup.agents([agent]), setup.opponents()
        shared = setup.keywords([loaded, *others])
        report(
            town_envs.evaluate(loaded, against=others or None, games=games, record=record, **shared)
        )


@commands.command()
def tournament(
    agents: Annotated[
        list[str],
        typer.Argument(metavar="AGENT", help=f"Two or more agents to rank. {HOW_TO_NAME_AGENTS}"),
    ],
    *,
    games: Annotated[
        int,
        typer.Option(
            help="The number of games for each pairing. The number is rounded up, so that every "
            "deal is played once from every seat."
        ),
    ] = 1000,
    setup: Games,
    output: Output,
) -> None:
    """Play a round-robin tournament, and rank the agents by Elo rating.

    For each pair of agents, one agent plays one seat, and the other agent plays all the other
    seats. Each pair plays both ways round, and all pairs play the same deals. The ratings average
    0, so they can be compared only within one tournament.
    """
    import town_envs

    with output.reporting() as report:
        loaded = setup.agents(agents)
        report(town_envs.tournament(loaded, games=games, **setup.keywords(loaded)))


@commands.command()
def benchmark(
    agent: Agent,
    *,
    game: Annotated[
        str | None,
        typer.Option(
            help="The game to play: `town66`, `town66_solo` or `town_builders`.",
            show_default="the checkpoint's game, or else town66_solo",
        ),
    ] = None,
    players: NumPlayers = None,
    history: Annotated[
        int | None,
        typer.Option(
            help="The value of TOWN66's option `history`, which is the number of recent moves that "
            "the observation shows. A checkpoint already knows the value that it needs."
        ),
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
        typer.Option(
            help="Declare whether the agent was trained or tuned against the benchmark's "
            "opponents. The result records your answer. If you give neither flag, the answer "
            "is taken from the agent's checkpoint if possible, and is otherwise `unstated`.",
            show_default=False,
        ),
    ] = None,
    deals: Annotated[
        int | None,
        typer.Option(
            help="Play only this number of deals, starting from the benchmark's first deal. Use "
            "this option for a slow agent, and state the number when you publish the result."
        ),
    ] = None,
    seed: Annotated[
        int,
        typer.Option(
            help="The seed of the agents' random choices. The seed does not change the deals. Use "
            "seed 0 for a result that you publish."
        ),
    ] = 0,
    sample: Sample = False,
    entry: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Save the result and every move in this `.json` or `.json.gz` file, which `town "
            "verify` can check. If the command is interrupted, run the same command again to "
            "continue from the finished games.",
        ),
    ] = None,
    workers: Workers = 1,
    cluster: Cluster = None,
    output: Output,
) -> None:
    """Score an agent on a benchmark's fixed deals, so that published results can be compared.

    The solo benchmark has 10,000 deals, and its score is the mean number of tiles placed. In a
    multiplayer benchmark, the agent plays every seat against a fixed panel of opponents:
    `greedy-v0`, `ppo-v0` and `ppo-v1`. The score is then the mean reward. Do not train or tune an
    agent on the benchmark's deals. Use `town eval` for tuning.
    """
    import town_envs
    from town_training.cli.lineup import agent_named

    with output.reporting() as report:
        result = town_envs.benchmark(
            agent_named(agent, sample=sample, for_cluster=cluster is not None),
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
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="The entry to check, which is a file from `town benchmark --entry`.",
        ),
    ],
    *,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="AGENT",
            help="Also check that this agent made the entry. The agent must repeat its recorded "
            "moves in a sample of the games, and must not score clearly worse on new deals. "
            "If you name a module here, that module's code is run.",
        ),
    ] = None,
    deals: Annotated[
        int | None,
        typer.Option(
            help="The number of new deals that the agent of `--agent` plays.",
            show_default="300 in a solo game, and 900 in a multiplayer game",
        ),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(
            help="The seed that chooses the sample of games and the new deals for `--agent`. The "
            "report prints the seed, so that you can repeat a check.",
            show_default="a random seed",
        ),
    ] = None,
    workers: Workers = 1,
    cluster: Cluster = None,
    output: Output,
) -> None:
    """Check a benchmark entry by replaying its games.

    The command checks that every move is legal, that the recorded opponents' moves are the moves
    those opponents make, and that the scores follow from the moves. The exit status is 0 if the
    entry passes. Otherwise the status is 1, and the report names the first problem.
    """
    from town_envs.arena import outputs
    from town_envs.arena.benchmark import entries, verifying
    from town_training.cli.lineup import agent_named

    with output.reporting() as report:
        entry, loaded = entries.read_entry(outputs.path_of("FILE", file)), None
        if agent is not None:
            sample = entry.settings.get("sample") is True
            loaded = agent_named(agent, sample=sample, for_cluster=cluster is not None)
        verdict = verifying.verify(
            entry, loaded, deals=deals, seed=seed, workers=workers, cluster=cluster
        )
        report(verdict)
    raise typer.Exit(0 if verdict.holds else 1)
