"""The result of a multiplayer benchmark."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from town_envs.arena.benchmark.suites import Suite
from town_envs.arena.intervals import Interval, bounded_interval
from town_envs.arena.reports import GamesReport, counted, table, with_interval

Declaration: TypeAlias = Literal["yes", "no", "unstated"]


@dataclass(frozen=True)
class Against:
    """An agent's result against one opponent of a multiplayer benchmark's panel.

    Attributes:
        against: The name of the opponent, which played all the other seats.
        mean: The agent's mean reward against this opponent.
        ci95: The 95% confidence interval of `mean`, as `(low, high)`.
    """

    against: str
    mean: float
    ci95: Interval


@dataclass(frozen=True)
class MultiplayerBenchmark(GamesReport):
    """The result of a multiplayer benchmark. Printing it gives the report of `town benchmark`.

    Attributes:
        benchmark: The benchmark's name.
        agent: The agent's name.
        seed: The seed of the agents' random choices.
        games: The number of games played.
        deals: The number of different deals.
        mean: The agent's mean reward against all the opponents of the panel.
        ci95: The 95% confidence interval of `mean`, as `(low, high)`.
        by_opponent: The agent's result against each opponent of the panel.
        seconds_per_game: The playing time of all the seats, summed over all workers and divided by
            the number of games. It does not include start-up or the compiling of built-in agents.
        scores: The agent's reward in each game. The games are ordered by deal, then by opponent,
            and then by the agent's seat.
        history: The value of the option `history` in these games, or 0 if the game has no such
            option.
        observe_rules: Whether the agent's observation showed the rules, in Town Builders.
        trained_against_panel: Whether the agent was trained against the panel's agents: `"yes"`,
            `"no"` or `"unstated"`.
        settings: The agent's settings, as in the result of `evaluate`.
        against_settings: A list with the settings of each opponent of the panel.
        hardware: A description of the machines that played the games.
        deals_kept_apart: Whether each call to a policy function contained at most one game of each
            deal, so that the function could not see an opponent's hand in another row. The value is
            always true. Entries from release 0.3.0 and earlier do not have this key.
        forced_moves: The number of moves that were made at random because a language model did not
            reply with a legal move.
        version: The version of Town Envs that produced the result.
    """

    benchmark: str
    agent: str
    seed: int
    games: int
    deals: int
    mean: float
    ci95: Interval
    by_opponent: list[Against]
    seconds_per_game: float = field(compare=False)
    scores: list[float] = field(repr=False)
    history: int = 0
    observe_rules: bool = False
    trained_against_panel: Declaration = "unstated"
    settings: dict[str, Any] = field(default_factory=dict)
    against_settings: list[dict[str, Any]] = field(default_factory=list, repr=False)
    hardware: str = field(default="", compare=False)
    deals_kept_apart: bool = field(default=True, repr=False)

    def __str__(self) -> str:
        rows = [["against", "mean reward [95%]"]]
        rows += [
            [one.against, with_interval(one.mean, one.ci95, "+.3f")] for one in self.by_opponent
        ]
        rows.append(["the panel", with_interval(self.mean, self.ci95, "+.3f")])
        return (
            f"{self.agent} on {self.benchmark}\n{counted(self.games, 'game')} on the first "
            f"{counted(self.deals, 'deal')}, seed {self.seed}{self._forced_note()}\n\n"
            f"{table(rows)}\n\ntrained against the panel: {self.trained_against_panel}"
        )


def summarise(
    suite: Suite, name: str, scores: np.ndarray, seconds: float, seed: int
) -> MultiplayerBenchmark:
    means = scores.reshape(-1, len(suite.panel), suite.ruleset.num_players).mean(axis=2)
    return MultiplayerBenchmark(
        benchmark=suite.name,
        agent=name,
        seed=seed,
        games=len(scores),
        deals=len(means),
        mean=float(means.mean()),
        ci95=bounded_interval(means.mean(axis=1), -1, 1),
        by_opponent=[
            Against(against, float(own.mean()), bounded_interval(own, -1, 1))
            for against, own in zip(suite.panel, means.T, strict=True)
        ],
        seconds_per_game=seconds / len(scores),
        scores=scores.round(9).tolist(),
        history=getattr(suite.ruleset.options, "history", 0),
        observe_rules=suite.ruleset.observes_rules,
    )
