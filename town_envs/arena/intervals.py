"""95% intervals. Each takes a value for each deal: games on one deal are not independent."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

Interval: TypeAlias = tuple[float, float]

TAIL = 0.025

# Room for half a deal unlike any seen: a few losses say little about how losses bunch in deals.
_UNSEEN = 0.5


class Spread(NamedTuple):
    """How uncertain the mean of some values is."""

    variance: float
    freedom: int

    @classmethod
    def of(cls, values: np.ndarray, step: float = 0.0) -> Self:
        """`step` is how far a deal unlike the others would lie from them.

        Values that come in steps often all agree in a small sample, and then show no variance. It
        is taken to be no less than two such deals give, which is about the rule of three.
        """
        if (count := len(values)) < 2:
            return cls(math.inf, 0)
        variance = max(float(values.var(ddof=1)), 2 * step**2 / (count - 1))
        return cls(variance / count, count - 1)


def mean_interval(values: np.ndarray, step: float = 0.0) -> Interval:
    """Student's interval for the mean. One value alone bounds nothing."""
    return spread_interval(float(values.mean()), [Spread.of(values, step)])


def spread_interval(mean: float, spreads: Sequence[Spread], tail: float = TAIL) -> Interval:
    """Welch's interval, for a figure with several independent sources of error."""
    variance = sum(spread.variance for spread in spreads)
    if variance in (0, math.inf):
        return mean - variance, mean + variance
    freedom = variance**2 / sum(spread.variance**2 / spread.freedom for spread in spreads)
    reach = _student(freedom, tail) * math.sqrt(variance)
    return mean - reach, mean + reach


def bounded_interval(
    values: np.ndarray, low: float = 0.0, high: float = 1.0, tail: float = TAIL
) -> Interval:
    """An interval for the mean of values from `low` to `high`, which holds near the ends too.

    It is Wilson's interval, for the number of coin tosses whose mean would vary as much.
    """
    shares, count = (values - low) / (high - low), len(values)
    if count < 2:
        return low, high
    share = float(shares.mean())
    spread = float(((shares - share) ** 2).sum()) + _UNSEEN
    tosses = count * (count * share * (1 - share) + _UNSEEN) / spread
    pull = _student(count - 1, tail) ** 2 / tosses
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    below = max(0.0, min(share, (share + pull / 2 - reach) / (1 + pull)))
    above = min(1.0, max(share, (share + pull / 2 + reach) / (1 + pull)))
    return low + below * (high - low), low + above * (high - low)


def difference_interval(
    first: np.ndarray, second: np.ndarray, low: float, high: float, tail: float = TAIL
) -> Interval:
    """For the mean of `first` less that of `second`, which are independent and bounded.

    It combines their `bounded_interval`s by Newcombe's method. Unlike Welch's interval, it holds
    for a few values of a skewed score, which usually show too little spread.
    """
    (mean, (below, above)), (other, (other_below, other_above)) = (
        (float(values.mean()), bounded_interval(values, low, high, tail))
        for values in (first, second)
    )
    return (
        mean - other - math.hypot(mean - below, other_above - other),
        mean - other + math.hypot(above - mean, other - other_below),
    )


def _student(freedom: float, tail: float = TAIL) -> float:
    from scipy.special import stdtrit  # Workers import this module, and never get here.

    return float(stdtrit(freedom, 1 - tail))
