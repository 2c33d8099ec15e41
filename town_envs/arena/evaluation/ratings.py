"""Elo-scaled ratings from a round robin: a Bradley-Terry fit, with intervals over deals.

`ahead[deal, i, j]` is how often agent i finished ahead of agent j on that deal. Each pair is also
credited with half a deal won by each side, which keeps the ratings finite after a clean sweep.
"""

import numpy as np

from town_envs.arena.intervals import TAIL

ELO_PER_LOGIT = 400 / np.log(10)
PRIOR_DEALS = 0.5
REDRAWS = 2000

_MAX_STEPS = 200


def elo_ratings(ahead: np.ndarray) -> np.ndarray:
    """Ratings that average 0; a lead of 400 means finishing ahead ten times as often as behind."""
    ratings: np.ndarray = _fit(ahead.sum(axis=0)[None] + PRIOR_DEALS)[0]
    return ratings


def elo_intervals(ahead: np.ndarray, key: np.uint64) -> np.ndarray:
    """`[agents, 2]`, from fitting again with random weights on the deals (a Bayesian bootstrap).

    A deal has one weight in all pairings, since they all play it.
    """
    rng = np.random.default_rng(int(key))
    wins = rng.gamma(PRIOR_DEALS, size=(REDRAWS, *ahead.shape[1:]))
    for redraw in wins:
        redraw += np.tensordot(rng.exponential(size=len(ahead)), ahead, axes=1)
    intervals: np.ndarray = np.quantile(_fit(wins), [TAIL, 1 - TAIL], axis=0).T
    return intervals


def _fit(wins: np.ndarray) -> np.ndarray:
    """The likeliest ratings for each of `[tables, winner, loser]`, by Newton's method."""
    identity = np.eye(wins.shape[1])
    wins = wins * (1 - identity)
    meetings = wins + wins.swapaxes(1, 2)
    logits = np.zeros(wins.shape[:2])
    for _ in range(_MAX_STEPS):
        expected = 1 / (1 + np.exp(logits[:, None, :] - logits[:, :, None]))
        gradient = (wins - meetings * expected).sum(axis=2, keepdims=True)
        weights = meetings * expected * (1 - expected)
        # Adding 1 throughout pins the mean at 0, which the likelihood leaves free.
        hessian = identity * weights.sum(axis=2, keepdims=True) - weights + 1
        step = np.linalg.solve(hessian, gradient)[..., 0]
        longest = np.abs(step).max(axis=1, keepdims=True)
        logits += step / np.maximum(longest, 1)
        if longest.max() < 1e-8:
            break
    ratings: np.ndarray = ELO_PER_LOGIT * logits
    return ratings
