"""`compare`, which tests which of several agents, or of several training setups, is better."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from town_envs.agents import BatchedAgent
from town_envs.agents.registry import opponents_for
from town_envs.arena.evaluation.rotation import (
    Outcomes,
    deals_for,
    names_of,
    play_rotations,
)
from town_envs.arena.intervals import Interval, Spread, spread_interval
from town_envs.arena.matches import chunks_for
from town_envs.arena.reports import Report, counted, game_title, table, with_interval
from town_envs.checks import whole_number
from town_envs.core.game import Ruleset
from town_envs.parallel.executor import open_executor

Unit: TypeAlias = Literal["deal", "seed"]


class Contender(NamedTuple):
    """One side of a comparison: a single agent, or one agent for each training seed."""

    agents: list[BatchedAgent]
    unit: Unit

    def settings(self, ruleset: Ruleset) -> dict[str, Any] | list[dict[str, Any]]:
        each = [agent.settings(ruleset) for agent in self.agents]
        return each if self.unit == "seed" else each[0]


@dataclass(frozen=True)
class Standing:
    name: str
    mean: float
    ci95: Interval
    unit: Unit
    per_seed: list[float] | None
    # A list has one dict for each seed.
    settings: dict[str, Any] | list[dict[str, Any]] | None = None


@dataclass(frozen=True)
class Difference:
    """The difference between two contenders. `mean` is the mean of `b` minus the mean of `a`."""

    a: str
    b: str
    mean: float
    ci95: Interval
    unit: Unit


@dataclass(frozen=True)
class Comparison(Report):
    game: str
    options: dict[str, Any]
    against: str | list[str] | None
    seed: int
    games: int
    deals: int
    players: list[Standing]
    differences: list[Difference]
    against_settings: list[dict[str, Any]]

    @property
    def measure(self) -> str:
        return "mean score" if self.against is None else "mean reward"

    def __str__(self) -> str:
        against = [self.against] if isinstance(self.against, str) else self.against
        style = "+.3f" if against else ".2f"
        standings = [["", f"{self.measure} [95%]", "over"]]
        standings += [
            [
                one.name,
                with_interval(one.mean, one.ci95, style),
                counted(len(one.per_seed), "seed") if one.per_seed else "deals",
            ]
            for one in self.players
        ]
        differences = [["", "difference [95%]", "over", "ahead"]]
        differences += [
            [
                f"{one.b} minus {one.a}",
                with_interval(one.mean, one.ci95, f"+{style.lstrip('+')}"),
                f"{one.unit}s",
                one.b if one.ci95[0] > 0 else one.a if one.ci95[1] < 0 else "unclear",
            ]
            for one in self.differences
        ]
        opposed = f", against {', '.join(against)}" if against else ""
        return (
            f"Comparison in {game_title(self.game, self.options)}{opposed}\n"
            f"{counted(self.games, 'game')} per agent on the same {counted(self.deals, 'deal')}, "
            f"seed {self.seed}\n\n{table(standings)}"
        ) + f"\n\n{table(differences)}" * bool(self.differences)


def compare(
    contenders: Mapping[str, Contender],
    ruleset: Ruleset,
    *,
    against: Sequence[BatchedAgent] = (),
    games: int = 1000,
    seed: int = 0,
    workers: int = 1,
    cluster: str | None = None,
    quiet: bool = False,
) -> Comparison:
    """Evaluate every agent on the same deals, and compute the difference for each pair."""
    deals, seed = deals_for(games, ruleset), whole_number("seed", seed, 0)
    opponents = opponents_for(against, ruleset)
    agents = [agent for contender in contenders.values() for agent in contender.agents]
    for agent in agents:
        agent.check(ruleset)
    chunks = [chunks_for([agent, *opponents], deals, ruleset.num_players) for agent in agents]
    play = functools.partial(_play, ruleset, agents, opponents, seed)
    with open_executor(workers, cluster, quiet=quiet) as executor:
        work = [(index, chunk) for index, own in enumerate(chunks) for chunk in own]
        parts = iter(executor.map(play, work, label="comparison"))
    outcomes = (Outcomes.joined([next(parts) for _ in own]) for own in chunks)
    samples = {
        name: Sample([next(outcomes) for _ in members], unit)
        for name, (members, unit) in contenders.items()
    }
    return Comparison(
        game=ruleset.game.id,
        options=ruleset.option_values(),
        against=names_of(opponents),
        seed=seed,
        games=deals * ruleset.num_players,
        deals=deals,
        players=[
            replace(sample.standing(name), settings=contenders[name].settings(ruleset))
            for name, sample in samples.items()
        ],
        against_settings=[opponent.settings(ruleset) for opponent in opponents],
        differences=[
            Difference(a, b, *samples[b].minus(samples[a]))
            for a, b in itertools.combinations(samples, 2)
        ],
    )


class Sample:
    """The results of one contender.

    The mean has two independent sources of error: the choice of deals, and the choice of training
    seeds.
    """

    def __init__(self, outcomes: Sequence[Outcomes], unit: Unit) -> None:
        self._outcomes, self._unit = outcomes, unit
        returns = np.array([each.returns.mean(axis=1) for each in outcomes], np.float64)
        self._per_deal, self._per_seed = returns.mean(axis=0), returns.mean(axis=1)
        self._across_seeds = [Spread.of(self._per_seed)] if unit == "seed" else []
        self._step = outcomes[0].step

    def standing(self, name: str) -> Standing:
        if self._unit == "deal":
            figures = self._outcomes[0].figures()
            return Standing(name, figures.mean, figures.ci95, "deal", None)
        mean = float(self._per_deal.mean())
        interval = spread_interval(
            mean, [Spread.of(self._per_deal, self._step), *self._across_seeds]
        )
        return Standing(name, mean, interval, "seed", self._per_seed.tolist())

    def minus(self, other: "Sample") -> tuple[float, Interval, Unit]:
        gaps, across_seeds = (
            self._per_deal - other._per_deal,
            self._across_seeds + other._across_seeds,
        )
        mean = float(gaps.mean())
        interval = spread_interval(mean, [Spread.of(gaps, self._step), *across_seeds])
        return mean, interval, "seed" if across_seeds else "deal"


def _play(
    ruleset: Ruleset,
    agents: list[BatchedAgent],
    opponents: list[BatchedAgent],
    seed: int,
    chunk: tuple[int, range],
) -> Outcomes:
    index, deals = chunk
    return play_rotations(ruleset, agents[index], opponents, seed, deals, series=index)
