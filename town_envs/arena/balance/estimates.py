"""95% intervals for ratios of sums over deals, and for their differences on matched deals.

The deal is the unit of chance: what happens within one, such as its many picks, is not independent.
"""

from typing import NamedTuple

import numpy as np

from town_envs.arena.intervals import Interval, bounded_interval, mean_interval
from town_envs.core.measures import Measure


class Estimate(NamedTuple):
    value: float
    interval: Interval | None  # None if it rests on a single deal


class Figure(NamedTuple):
    estimate: Estimate
    deals: int  # those that had a say
    errors: np.ndarray  # each deal's part in the estimate's error (the delta method)


def figures_of(measure: Measure) -> dict[str, Figure]:
    """By label, leaving out those that never came up."""
    totals, counts = np.broadcast_arrays(measure.totals.astype(float), measure.counts)
    return {
        label: _ratio(totals[:, column], counts[:, column], measure.unit == "share")
        for column, label in enumerate(measure.labels)
        if counts[:, column].any()
    }


def _ratio(totals: np.ndarray, counts: np.ndarray, is_share: bool) -> Figure:
    value, deals = float(totals.sum() / counts.sum()), int(np.count_nonzero(counts))
    errors = (totals - value * counts) / counts.sum()
    if deals < 2:
        return Figure(Estimate(value, None), deals, errors)
    # Values, one for each deal, whose plain mean has the ratio's value and its error.
    stand_ins = value + deals * errors[counts != 0]
    interval = bounded_interval(stand_ins) if is_share else mean_interval(stand_ins)
    return Figure(Estimate(value, interval), deals, errors)


def difference(figure: Figure, reference: Figure) -> Estimate:
    """Paired: the two intervals are combined, less what the deals' luck has in common (MOVER)."""
    (first, first_interval), (second, second_interval) = figure.estimate, reference.estimate
    if first_interval is None or second_interval is None:
        return Estimate(first - second, None)
    scale = float((figure.errors**2).sum() * (reference.errors**2).sum()) ** 0.5
    correlation = float((figure.errors * reference.errors).sum()) / scale if scale > 1e-20 else 0.0

    def reach(one: float, other: float) -> float:
        return float(max(one**2 + other**2 - 2 * correlation * one * other, 0) ** 0.5)

    below = reach(first - first_interval[0], second_interval[1] - second)
    above = reach(first_interval[1] - first, second - second_interval[0])
    return Estimate(first - second, (first - second - below, first - second + above))
