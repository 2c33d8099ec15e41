"""95% intervals. Each takes a value for each deal: games on one deal are not independent."""

import math
from typing import TypeAlias

import numpy as np

Interval: TypeAlias = tuple[float, float]

TAIL = 0.025

# Room for half a deal unlike any seen: a few losses say little about how losses bunch in deals.
_UNSEEN = 0.5


def mean_interval(values: np.ndarray) -> Interval:
    """Student's interval for the mean. One value alone bounds nothing."""
    if len(values) < 2:
        return -math.inf, math.inf
    mean = float(values.mean())
    reach = _student(len(values)) * float(values.std(ddof=1)) / math.sqrt(len(values))
    return mean - reach, mean + reach


def bounded_interval(values: np.ndarray, low: float = 0.0, high: float = 1.0) -> Interval:
    """An interval for the mean of values from `low` to `high`, which holds near the ends too.

    It is Wilson's interval, for the number of coin tosses whose mean would vary as much.
    """
    shares, count = (values - low) / (high - low), len(values)
    if count < 2:
        return low, high
    share = float(shares.mean())
    spread = float(((shares - share) ** 2).sum()) + _UNSEEN
    tosses = count * (count * share * (1 - share) + _UNSEEN) / spread
    pull = _student(count) ** 2 / tosses
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    below = max(0.0, min(share, (share + pull / 2 - reach) / (1 + pull)))
    above = min(1.0, max(share, (share + pull / 2 + reach) / (1 + pull)))
    return low + below * (high - low), low + above * (high - low)


def _student(count: int) -> float:
    from scipy.special import stdtrit  # Workers import this module, and never get here.

    return float(stdtrit(count - 1, 1 - TAIL))
