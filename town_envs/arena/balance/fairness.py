"""How unfair a variant is, and the rounds in which the least fair are dropped."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from town_envs.arena.balance.estimates import figures_of
from town_envs.arena.matches import GAMES_PER_CHUNK
from town_envs.core.measures import Measure

# With fewer games, luck would drop too many fair variants.
_MIN_SHARE_OF_GAMES = 1 / 8


class Worst(NamedTuple):
    """A table's unfairness: the largest weighted gap between a win share and the fair one."""

    value: float
    measure: str
    label: str


class Round(NamedTuple):
    games: int
    kept: list[str]
    dropped: list[str]
    unfairness: dict[str, float]  # of each variant, on this round's games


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
    """Halve the variants until `keep` are left, doubling the games of each up to `games`."""
    remaining, rounds = list(variants), []
    for still_to_come in reversed(range(math.ceil(math.log2(max(len(remaining) / keep, 1))))):
        share = max(0.5**still_to_come, _MIN_SHARE_OF_GAMES)
        # Whole chunks, so that each round adds to the games of the one before.
        count = min(games, GAMES_PER_CHUNK * math.ceil(share * games / GAMES_PER_CHUNK))
        values = {variant: unfairness_of(variant, count) for variant in remaining}
        ranked = sorted(remaining, key=values.__getitem__)
        remaining = ranked[: max(keep, math.ceil(len(ranked) / 2))]
        rounds.append(Round(count, remaining, ranked[len(remaining) :], values))
    return rounds
