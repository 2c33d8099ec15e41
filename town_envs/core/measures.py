"""The interface of a game's optional `measures.py`, which adds figures to balance studies."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np

from town_envs.core.states import States


class Unfairness(NamedTuple):
    """The weights of a win share's gap from the fair share, in the measure of unfairness.

    `below` applies if the win share is below the fair share, and `above` applies if it is above.
    """

    below: float
    above: float


class Measure(NamedTuple):
    """A statistic of a balance study, with one figure for each label.

    A figure is the sum of `totals` over the games, divided by the sum of `counts`.

    Attributes:
        title: The heading of the measure in the report.
        note: A short explanation for the report.
        unit: Whether a figure is a share from 0 to 1, or any other number.
        labels: The name of each figure, such as `seat 0`.
        totals: The numerators, as an array `[games, labels]`.
        counts: The denominators, which broadcast to the shape of `totals`.
        par: The value that each figure would have in a perfectly fair game, if there is one.
        phrase: The words that name a figure inside a sentence, with `{}` for the figure's label.
        unfairness: The weights with which the measure counts towards a variant's unfairness. Set
            them for a win share that should equal `par` however the game was set up.
        why_par_differs: If a variant's rules can change `par`, a sentence that explains how. The
            sentence has no full stop.
    """

    title: str
    note: str
    unit: Literal["share", "number"]
    labels: Sequence[str]
    totals: np.ndarray
    counts: np.ndarray | int = 1
    par: float | None = None
    phrase: str = ""
    unfairness: Unfairness | None = None
    why_par_differs: str = ""


class Tally(Protocol):
    """The interface of `measures.Tally`, which follows many games and computes their measures.

    Its constructor receives the games just after the deal.
    """

    def watch(self, states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        """Take note of the actions that are about to be played in these rows."""

    def measures(self, states: States, wins: np.ndarray) -> dict[str, Measure]:
        """Return the measures of the finished games. `wins` is the result of `win_shares`."""


def win_shares(ranks: np.ndarray) -> np.ndarray:
    """Return each seat's share of the win, `[games, seats]`. Tied winners share equally."""
    first = ranks == 0
    shares: np.ndarray = first / first.sum(axis=1, keepdims=True)
    return shares


def seat_labels(seats: int) -> list[str]:
    return [f"seat {seat}" for seat in range(seats)]
