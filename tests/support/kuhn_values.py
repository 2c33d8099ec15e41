"""Exact values in Kuhn poker. A policy is the chance of a bet, by situation and card."""

import itertools

import numpy as np

UNIFORM = np.full((4, 3), 0.5)
EQUILIBRIUM = np.array([[0.2, 0, 0.6], [1 / 3, 0, 1], [0, 1 / 3, 1], [0, 0.2 + 1 / 3, 1]])
# A seat meets two of the four situations, so these hold every pure policy of either seat.
_PURE = [np.reshape(bits, (2, 3))[[0, 0, 1, 1]] for bits in itertools.product((0, 1), repeat=6)]


def chips(first, second):
    """What the opening seat wins on average."""
    total = 0
    for mine, theirs in itertools.permutations(range(3), 2):
        shown = np.sign(mine - theirs)
        raised = first[3, mine] * 2 * shown - (1 - first[3, mine])
        passed = second[1, theirs] * raised + (1 - second[1, theirs]) * shown
        bet = second[2, theirs] * 2 * shown + 1 - second[2, theirs]
        total += first[0, mine] * bet + (1 - first[0, mine]) * passed
    return total / 6


def value_against(policy, opponent):
    """In rewards, over both seats."""
    return (chips(policy, opponent) - chips(opponent, policy)) / 4


def exploitability(*policies, weights=(1,)):
    """The best response's value. Of several policies, one is drawn by its weight for each game."""
    opening = [np.dot(weights, [chips(pure, each) for each in policies]) for pure in _PURE]
    answering = [np.dot(weights, [chips(each, pure) for each in policies]) for pure in _PURE]
    return (max(opening) - min(answering)) / 4
