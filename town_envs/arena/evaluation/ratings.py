"""Elo ratings for a round-robin tournament, from a Bradley-Terry fit.

`ahead[deal, i, j]` is how often agent `i` finished ahead of agent `j` on that deal. In each pair,
both agents are also credited with winning half a deal. This prior keeps the ratings finite when one
agent wins every game.
"""

import numpy as np

from town_envs.arena.intervals import TAIL

ELO_PER_LOGIT = 400 / np.log(10)
PRIOR_DEALS = 0.5
BOOTSTRAP_SAMPLES = 2000

_MAX_STEPS = 200


def elo_ratings(ahead: np.ndarray) -> np.ndarray:
    """Return ratings that average 0. A lead of 400 means odds of ten to one of finishing ahead."""
    ratings: np.ndarray = _fit(ahead.sum(axis=0)[None] + PRIOR_DEALS)[0]
    return ratings


def elo_intervals(ahead: np.ndarray, key: np.uint64) -> np.ndarray:
    """Return each agent's 95% interval, `[agents, 2]`, from a Bayesian bootstrap.

    The ratings are fitted many times, with random weights on the deals. A deal has the same weight
    in all the pairings, because all the pairings play that deal.
    """
    rng = np.random.default_rng(int(key))
    wins = rng.gamma(PRIOR_DEALS, size=(BOOTSTRAP_SAMPLES, *ahead.shape[1:]))
    for sample in wins:
        sample += np.tensordot(rng.exponential(size=len(ahead)), ahead, axes=1)
    intervals: np.ndarray = np.quantile(_fit(wins), [TAIL, 1 - TAIL], axis=0).T
    return intervals


def _fit(wins: np.ndarray) -> np.ndarray:
    """Fit maximum-likelihood ratings by Newton's method. `wins` is `[fits, winner, loser]`."""
    identity = np.eye(wins.shape[1])
    wins = wins * (1 - identity)
    meetings = wins + wins.swapaxes(1, 2)
    logits = np.zeros(wins.shape[:2])
    for _ in range(_MAX_STEPS):
        expected = 1 / (1 + np.exp(logits[:, None, :] - logits[:, :, None]))
        gradient = (wins - meetings * expected).sum(axis=2, keepdims=True)
        weights = meetings * expected * (1 - expected)
        # The likelihood does not determine the mean rating. Adding 1 to every entry fixes it at 0.
        hessian = identity * weights.sum(axis=2, keepdims=True) - weights + 1
        step = np.linalg.solve(hessian, gradient)[..., 0]
        longest = np.abs(step).max(axis=1, keepdims=True)
        logits += step / np.maximum(longest, 1)
        if longest.max() < 1e-8:
            break
    ratings: np.ndarray = ELO_PER_LOGIT * logits
    return ratings
