"""95% intervals. Each takes a value for each deal: games on one deal are not independent."""

import math
from typing import TypeAlias

import numpy as np

Interval: TypeAlias = tuple[float, float]

TAIL = 0.025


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
    share = float(shares.mean())
    if np.ptp(shares) < 1e-9:
        # Every deal went the same way, which leaves room for this share of deals that do not.
        unseen = 1 - TAIL ** (1 / count)
        below, above = share - unseen * share, share + unseen * (1 - share)
    else:
        tosses = count * share * (1 - share) / float(shares.var(ddof=1))
        pull = _student(count) ** 2 / tosses
        reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
        below, above = ((share + pull / 2 + step) / (1 + pull) for step in (-reach, reach))
    return low + below * (high - low), low + above * (high - low)


def _student(count: int) -> float:
    from scipy.special import stdtrit  # Workers import this module, and never get here.

    return float(stdtrit(count - 1, 1 - TAIL))
