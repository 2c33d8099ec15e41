"""Options that several commands share. A command can take a dataclass of options as a parameter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from town_envs.agents import BatchedAgent
    from town_envs.core.game import Ruleset

HOW_TO_NAME_AGENTS = (
    "The built-in agents are `random`, `greedy`, `search`, `ppo` and `expert`. Write `search:N` or "
    "`expert:N` for N simulations on each move. A trained network is a checkpoint's folder, a "
    "run's folder, an `.onnx` file, or a `.zip` file saved by `MaskablePPO`. `expert@PATH` "
    "searches with the network at that path. An agent of your own is a registered name, or "
    "`module:name` for a function, object or class in a Python module."
)

Agent = Annotated[
    str, typer.Argument(metavar="AGENT", help=f"The agent's name or path. {HOW_TO_NAME_AGENTS}")
]
NumPlayers = Annotated[
    int | None,
    typer.Option(
        help="The number of players in each game. The default is taken from the agent's "
        "checkpoint, or else from the game."
    ),
]
Variants = Annotated[
    str | None,
    typer.Option(
        metavar="SPLIT",
        help="The rule variants to play. Each deal draws one variant at random. Give the name of a "
        "predefined split: `train`, `validation` or `test`. Add a count, as in `train:10`, to "
        "use only the first variants of the split. You can also give a YAML list in which "
        "each item is a mapping of game options, or `none` for no variants.",
        show_default="the variants of the checkpoint or the config",
    ),
]
Sample = Annotated[
    bool,
    typer.Option(
        "--sample",
        help="Make the agent's network sample its moves from its policy. Without this flag, a "
        "network plays its most likely move.",
    ),
]
Workers = Annotated[
    int,
    typer.Option(
        help="The number of processes that play the games. The results do not depend on this "
        "number. A process takes about a second to start, so extra processes help only with "
        "slow agents."
    ),
]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Play the games on a Dask cluster, whose scheduler has this address, such as "
        "`tcp://HOST:8786`. This option needs the `cluster` extra. Use a cluster only on a "
        "trusted network, because anyone who can reach its ports can run code on it.",
    ),
]


@dataclass
class Games:
    """The options that choose the game, the seed, and the processes that play."""

    game: Annotated[
        str | None,
        typer.Option(
            help="The game to play: `town66`, `town66_solo`, `town_builders`, or a game that an "
            "`--import` module registers. The default is the game that the agent's checkpoint "
            "was trained on."
        ),
    ] = None
    players: NumPlayers = None
    options: Annotated[
        list[str] | None,
        typer.Option(
            "--option",
            metavar="KEY=VALUE",
            help="Set one of the game's options. The value is written in YAML, as in `--option "
            '"row_vp=[1,2,4,7,11]"`. Repeat the flag to set several options. An option that '
            "you do not set has the checkpoint's value, or else the game's default.",
        ),
    ] = None
    variants: Variants = None
    seed: Annotated[
        int, typer.Option(help="The seed of the deals and of the agents' random choices.")
    ] = 0
    sample: Sample = False
    workers: Workers = 1
    cluster: Cluster = None

    def agents(self, names: Sequence[str], *, sample: bool | None = None) -> "list[BatchedAgent]":
        from town_training.cli.lineup import agent_named

        sample, for_cluster = self.sample if sample is None else sample, self.cluster is not None
        return [agent_named(name, sample=sample, for_cluster=for_cluster) for name in names]

    def ruleset(self, agents: "Sequence[BatchedAgent]") -> "Ruleset":
        from town_training.cli.lineup import ruleset_from_flags

        return ruleset_from_flags(
            agents, self.game, self.players, self.options or [], self.variants
        )

    def keywords(self, agents: "Sequence[BatchedAgent]") -> dict[str, Any]:
        """Return the arguments that `evaluate`, `tournament`, `collect` and `exploit` share."""
        return {"game": self.ruleset(agents)} | self.seed_and_workers()

    def seed_and_workers(self) -> dict[str, Any]:
        return {"seed": self.seed, "workers": self.workers, "cluster": self.cluster}


@dataclass
class GamesAgainst(Games):
    """The options of `Games`, and the options that choose the opponents."""

    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AGENT",
            help="The opponent that plays all the other seats. To give each seat its own opponent, "
            "repeat the flag, and list the opponents in the order in which they move after "
            "the evaluated agent. A solo game takes no opponent.",
            show_default="greedy",
        ),
    ] = None
    sample_opponents: Annotated[
        bool,
        typer.Option(
            "--sample-opponents",
            help="Make the opponents' networks sample their moves. Without this flag, those "
            "networks play their most likely moves.",
        ),
    ] = False

    def opponents(self) -> "list[BatchedAgent]":
        return self.agents(self.against or [], sample=self.sample_opponents)
