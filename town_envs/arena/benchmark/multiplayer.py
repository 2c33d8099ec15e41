"""The result of a table benchmark."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from town_envs.arena.benchmark.suites import Suite
from town_envs.arena.intervals import Interval, bounded_interval
from town_envs.arena.reports import GamesReport, counted, table, with_interval

Declaration: TypeAlias = Literal["yes", "no", "unstated"]


@dataclass(frozen=True)
class Against:
    against: str
    mean: float
    ci95: Interval


@dataclass(frozen=True)
class MultiplayerBenchmark(GamesReport):
    """`scores` has the reward of each game, by deal, then by opponent, then by seat."""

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
    trained_against_panel: Declaration = "unstated"
    settings: dict[str, Any] = field(default_factory=dict)
    against_settings: list[dict[str, Any]] = field(default_factory=list, repr=False)
    hardware: str = field(default="", compare=False)
    deals_kept_apart: bool = field(default=True, repr=False)

    def __str__(self) -> str:
        rows = [["at a table of", "mean reward [95%]"]]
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
    )
