"""95% intervals for ratios of sums over deals, and for paired differences of such ratios.

Each deal counts as one sample, because the events within one deal are not independent.
"""

from typing import NamedTuple

import numpy as np

from town_envs.arena.intervals import Interval, bounded_interval, mean_interval
from town_envs.core.measures import Measure


class Estimate(NamedTuple):
    value: float
    interval: Interval | None  # None if only one deal contributed


class Figure(NamedTuple):
    estimate: Estimate
    deals: int  # the number of deals that contributed
    errors: np.ndarray  # each deal's contribution to the estimate's error, by the delta method


def figures_of(measure: Measure) -> dict[str, Figure]:
    """Return the figure for each label of a measure. Labels that never occurred are left out."""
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
    # Make one value for each deal, so that the mean of these values has the same value and the same
    # standard error as the ratio.
    pseudo_values = value + deals * errors[counts != 0]
    interval = bounded_interval(pseudo_values) if is_share else mean_interval(pseudo_values)
    return Figure(Estimate(value, interval), deals, errors)


def difference(figure: Figure, reference: Figure) -> Estimate:
    """Estimate `figure` minus `reference`, which were measured on the same deals.

    The MOVER method combines the two intervals, and allows for the correlation that the shared
    deals cause.
    """
    (first, first_interval), (second, second_interval) = figure.estimate, reference.estimate
    if first_interval is None or second_interval is None:
        return Estimate(first - second, None)
    scale = float((figure.errors**2).sum() * (reference.errors**2).sum()) ** 0.5
    correlation = float((figure.errors * reference.errors).sum()) / scale if scale > 1e-20 else 0.0

    def combined_width(one: float, other: float) -> float:
        return float(max(one**2 + other**2 - 2 * correlation * one * other, 0) ** 0.5)

    below = combined_width(first - first_interval[0], second_interval[1] - second)
    above = combined_width(first_interval[1] - first, second - second_interval[0])
    return Estimate(first - second, (first - second - below, first - second + above))
