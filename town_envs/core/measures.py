"""What a game's optional `measures.py` provides, to add its own figures to balance studies."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np

from town_envs.core.states import States


class Unfairness(NamedTuple):
    """What a point of win share counts for, when it is below the fair share and when above."""

    below: float
    above: float


class Measure(NamedTuple):
    """A figure for each label: the sum of `totals` over the games, divided by that of `counts`.

    `totals` is `[games, labels]` and `counts` broadcasts to it. `par` is the figure that a
    perfectly even game would have. `phrase` names a figure within a sentence, with `{}` for its
    label. A win share that the luck of the set-up should leave at `par` has an `unfairness`.
    If a variant's rules can change `par`, `why_par_differs` says how, in a sentence with no stop.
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
    """`measures.Tally`, which is made from the games as dealt and follows them all at once."""

    def watch(self, states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        """Called just before the actions are played in those rows."""

    def measures(self, states: States, wins: np.ndarray) -> dict[str, Measure]:
        """For the finished games; `wins` is each seat's share of the win, `[games, seats]`."""


def win_shares(ranks: np.ndarray) -> np.ndarray:
    """`[games, seats]`: the seats ranked first share one win."""
    first = ranks == 0
    shares: np.ndarray = first / first.sum(axis=1, keepdims=True)
    return shares


def seat_labels(seats: int) -> list[str]:
    return [f"seat {seat}" for seat in range(seats)]
