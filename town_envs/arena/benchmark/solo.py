"""The result of the solo benchmark."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from town_envs.arena.benchmark.suites import SOLO
from town_envs.arena.intervals import Interval, bounded_interval, mean_interval
from town_envs.arena.reports import GamesReport, counted, table, with_interval

NAME, RULESET, DEALS = SOLO.name, SOLO.ruleset, SOLO.deal_count
FULL_TOWN = 36

_LONGEST_BAR = 40


@dataclass(frozen=True)
class Benchmark(GamesReport):
    """The result of the solo benchmark. Printing it gives the report of `town benchmark`.

    Attributes:
        benchmark: The benchmark's name.
        agent: The agent's name.
        seed: The seed of the agent's random choices.
        games: The number of games played, with one game on each deal.
        mean: The mean number of tiles placed, out of 36.
        ci95: The 95% confidence interval of `mean`, as `(low, high)`.
        share_30: The fraction of the games in which at least 30 tiles were placed.
        share_30_ci95: The 95% confidence interval of `share_30`.
        share_36: The fraction of the games in which all 36 tiles were placed.
        share_36_ci95: The 95% confidence interval of `share_36`.
        seconds_per_game: The playing time, summed over all workers and divided by the number of
            games. It does not include start-up or the compiling of built-in agents.
        distribution: A list of 37 counts, in which `distribution[n]` is the number of games with a
            score of `n`.
        scores: The number of tiles placed in each game, in the order of the deals.
        settings: The agent's settings, as in the result of `evaluate`.
        hardware: A description of the machines that played the games.
        forced_moves: The number of moves that were made at random because a language model did not
            reply with a legal move.
        version: The version of Town Envs that produced the result.
    """

    benchmark: str
    agent: str
    seed: int
    games: int
    mean: float
    ci95: Interval
    share_30: float
    share_30_ci95: Interval
    share_36: float
    share_36_ci95: Interval
    seconds_per_game: float = field(compare=False)
    distribution: list[int] = field(repr=False)
    scores: list[int] = field(repr=False)
    settings: dict[str, Any] = field(default_factory=dict)
    hardware: str = field(default="", compare=False)

    def __str__(self) -> str:
        deals = counted(self.games, "deal")
        extent = f"all {deals}" if self.games == DEALS else f"the first {deals} of {DEALS:,}"
        figures = [
            ["mean tiles [95%]", with_interval(self.mean, self.ci95, ".2f")],
            ["30 or more", with_interval(self.share_30, self.share_30_ci95, ".2%")],
            ["all 36", with_interval(self.share_36, self.share_36_ci95, ".2%")],
            ["time a game", f"{1000 * self.seconds_per_game:,.2f} ms"],
        ]
        heading = (
            f"{self.agent} on {self.benchmark}\n{extent}, seed {self.seed}{self._forced_note()}"
        )
        return f"{heading}\n\n{table(figures)}\n\n{self._histogram()}"

    def _histogram(self) -> str:
        lines = ["tiles  games"]
        for score in range(min(self.scores), max(self.scores) + 1):
            count = self.distribution[score]
            bar = "#" * round(_LONGEST_BAR * count / max(self.distribution))
            lines.append(f"{score:5} {count:6}  {bar}".rstrip())
        return "\n".join(lines)


def summarise(name: str, scores: np.ndarray, seconds: float, seed: int = 0) -> Benchmark:
    good, full = (scores >= 30).astype(float), (scores == FULL_TOWN).astype(float)
    return Benchmark(
        benchmark=NAME,
        agent=name,
        seed=seed,
        games=len(scores),
        mean=float(scores.mean()),
        ci95=mean_interval(scores, step=1),
        share_30=float(good.mean()),
        share_30_ci95=bounded_interval(good),
        share_36=float(full.mean()),
        share_36_ci95=bounded_interval(full),
        seconds_per_game=seconds / len(scores),
        distribution=np.bincount(scores, minlength=FULL_TOWN + 1).tolist(),
        scores=scores.tolist(),
    )
