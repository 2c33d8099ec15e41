"""Measures how unfair a variant is, and drops the least fair variants in rounds."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from town_envs.arena.balance.estimates import figures_of
from town_envs.arena.matches import GAMES_PER_CHUNK
from town_envs.core.measures import Measure

# With a smaller share of the games, too many fair variants would be dropped by bad luck.
_MIN_SHARE_OF_GAMES = 1 / 8


class Worst(NamedTuple):
    """A matchup's unfairness, which is the largest weighted gap between a win share and its par."""

    value: float
    measure: str
    label: str


class Round(NamedTuple):
    games: int
    kept: list[str]
    dropped: list[str]
    unfairness: dict[str, float]  # each variant's unfairness in this round's games


def unfairness(measures: Mapping[str, Measure]) -> Worst:
    gaps = []
    for key, measure in measures.items():
        if measure.unfairness is not None and measure.par is not None:
            below, above = measure.unfairness
            for label, figure in figures_of(measure).items():
                excess = figure.estimate.value - measure.par
                gaps.append(Worst(max(above * excess, -below * excess), key, label))
    return max(gaps, key=lambda gap: gap.value)


def screened(
    variants: Sequence[str], keep: int, games: int, unfairness_of: Callable[[str, int], float]
) -> list[Round]:
    """Drop the less fair half of the variants in each round, until `keep` variants remain.

    The number of games for each variant doubles from round to round, and reaches `games` in the
    last round.
    """
    remaining, rounds = list(variants), []
    for still_to_come in reversed(range(math.ceil(math.log2(max(len(remaining) / keep, 1))))):
        share = max(0.5**still_to_come, _MIN_SHARE_OF_GAMES)
        # Round up to whole chunks, so that each round can reuse the games of the previous round.
        count = min(games, GAMES_PER_CHUNK * math.ceil(share * games / GAMES_PER_CHUNK))
        values = {variant: unfairness_of(variant, count) for variant in remaining}
        ranked = sorted(remaining, key=values.__getitem__)
        remaining = ranked[: max(keep, math.ceil(len(ranked) / 2))]
        rounds.append(Round(count, remaining, ranked[len(remaining) :], values))
    return rounds
