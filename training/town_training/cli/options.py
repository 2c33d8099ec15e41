"""The options that several commands share. A command takes a dataclass of them as one parameter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from town_envs.agents import BatchedAgent
    from town_envs.core.game import Ruleset

AGENTS = (
    "random, greedy, search:N, ppo, expert:N, a checkpoint's or run's folder, expert@FOLDER, "
    "FILE.zip, FILE.onnx, a registered name, or module:name."
)

Agent = Annotated[str, typer.Argument(metavar="AGENT", help=AGENTS)]
NumPlayers = Annotated[int | None, typer.Option(help="The number of seats.")]
Variants = Annotated[
    str | None,
    typer.Option(
        metavar="SPLIT",
        help="The rule variants that each deal draws one from: train, validation or test, with a "
        "count if wanted, as in train:10; a YAML list of option sets; or none.",
        show_default="those that a checkpoint or config has",
    ),
]
Sample = Annotated[
    bool, typer.Option("--sample", help="A network samples its moves, not playing the likeliest.")
]
Workers = Annotated[int, typer.Option(help="Processes to play in. The figures do not change.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, as tcp://HOST:PORT.")
]


@dataclass
class Games:
    """Which games are played, and where."""

    game: Annotated[
        str | None,
        typer.Option(
            help="town66, town66_solo, town_builders or an imported one. "
            "A checkpoint knows its own."
        ),
    ] = None
    players: NumPlayers = None
    options: Annotated[
        list[str] | None,
        typer.Option(
            "--option", metavar="KEY=VALUE", help="One of the game's options; repeatable."
        ),
    ] = None
    variants: Variants = None
    seed: Annotated[int, typer.Option(help="Settles the deals and the agents' chance.")] = 0
    sample: Sample = False
    workers: Workers = 1
    cluster: Cluster = None

    def agents(self, names: Sequence[str], *, sample: bool | None = None) -> "list[BatchedAgent]":
        from town_training.cli.lineup import agent_named

        sample, travelling = self.sample if sample is None else sample, self.cluster is not None
        return [agent_named(name, sample=sample, travelling=travelling) for name in names]

    def ruleset(self, agents: "Sequence[BatchedAgent]") -> "Ruleset":
        from town_training.cli.lineup import ruleset_from_flags

        return ruleset_from_flags(
            agents, self.game, self.players, self.options or [], self.variants
        )

    def keywords(self, agents: "Sequence[BatchedAgent]") -> dict[str, Any]:
        """The arguments that `evaluate`, `tournament`, `collect` and `exploit` have in common."""
        return {"game": self.ruleset(agents)} | self.seed_and_workers()

    def seed_and_workers(self) -> dict[str, Any]:
        return {"seed": self.seed, "workers": self.workers, "cluster": self.cluster}


@dataclass
class GamesAgainst(Games):
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AGENT",
            help="Who takes the other seats; repeat it to name one for each.",
            show_default="greedy",
        ),
    ] = None
    sample_opponents: Annotated[
        bool, typer.Option("--sample-opponents", help="The same for the networks in --against.")
    ] = False

    def opponents(self) -> "list[BatchedAgent]":
        return self.agents(self.against or [], sample=self.sample_opponents)
