"""95% confidence intervals.

Each function takes one value for each deal, because the games on one deal are not independent.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

Interval: TypeAlias = tuple[float, float]

TAIL = 0.025

# `bounded_interval` adds this amount to the observed sum of squares, as if half a deal had a
# completely different result. A sample with only a few losses cannot show how strongly losses
# cluster in the same deals.
_UNSEEN = 0.5


class Spread(NamedTuple):
    """The variance of a sample's mean, and its degrees of freedom."""

    variance: float
    degrees_of_freedom: int

    @classmethod
    def of(cls, values: np.ndarray, step: float = 0.0) -> Self:
        """Estimate the variance of the mean of `values`.

        `step` is the typical gap between two different values. In a small sample, discrete values
        are often all equal, and so show no variance. The variance is therefore at least what two
        values that differ from the others by `step` would give. This minimum approximates the
        statistical rule of three.
        """
        if (count := len(values)) < 2:
            return cls(math.inf, 0)
        variance = max(float(values.var(ddof=1)), 2 * step**2 / (count - 1))
        return cls(variance / count, count - 1)


def mean_interval(values: np.ndarray, step: float = 0.0) -> Interval:
    """Return Student's interval for the mean. For a single value, the interval is infinite."""
    return spread_interval(float(values.mean()), [Spread.of(values, step)])


def spread_interval(mean: float, spreads: Sequence[Spread], tail: float = TAIL) -> Interval:
    """Return Welch's interval for a mean that has several independent sources of error."""
    variance = sum(spread.variance for spread in spreads)
    if variance in (0, math.inf):
        return mean - variance, mean + variance
    degrees_of_freedom = variance**2 / sum(
        spread.variance**2 / spread.degrees_of_freedom for spread in spreads
    )
    half_width = _student(degrees_of_freedom, tail) * math.sqrt(variance)
    return mean - half_width, mean + half_width


def bounded_interval(
    values: np.ndarray, low: float = 0.0, high: float = 1.0, tail: float = TAIL
) -> Interval:
    """Return an interval for the mean of values that lie between `low` and `high`.

    This is Wilson's interval at the effective sample size, which is the number of coin tosses whose
    mean would have the same variance. The interval remains valid when the mean is close to `low` or
    `high`.
    """
    shares, count = (values - low) / (high - low), len(values)
    if count < 2:
        return low, high
    share = float(shares.mean())
    spread = float(((shares - share) ** 2).sum()) + _UNSEEN
    effective_size = count * (count * share * (1 - share) + _UNSEEN) / spread
    shrinkage = _student(count - 1, tail) ** 2 / effective_size
    half_width = math.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4)
    below = max(0.0, min(share, (share + shrinkage / 2 - half_width) / (1 + shrinkage)))
    above = min(1.0, max(share, (share + shrinkage / 2 + half_width) / (1 + shrinkage)))
    return low + below * (high - low), low + above * (high - low)


def difference_interval(
    first: np.ndarray, second: np.ndarray, low: float, high: float, tail: float = TAIL
) -> Interval:
    """Return an interval for the mean of `first` minus the mean of `second`.

    The samples must be independent, and their values must lie between `low` and `high`. Newcombe's
    method combines the `bounded_interval` of each sample. Unlike Welch's interval, the result
    remains valid for a small sample of skewed scores, which usually underestimates the variance.
    """
    (mean, (below, above)), (other, (other_below, other_above)) = (
        (float(values.mean()), bounded_interval(values, low, high, tail))
        for values in (first, second)
    )
    return (
        mean - other - math.hypot(mean - below, other_above - other),
        mean - other + math.hypot(above - mean, other - other_below),
    )


def _student(degrees_of_freedom: float, tail: float = TAIL) -> float:
    from scipy.special import stdtrit  # This import is slow, and worker processes never need it.

    return float(stdtrit(degrees_of_freedom, 1 - tail))
