"""The league, which is the set of opponents that play the other seats during self-play."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from town_envs.agents import BatchedAgent
from town_envs.core.game import Game
from town_envs.core.rng import derive, pick
from town_envs.jit import Kernel, State, compiled, kernel
from town_envs.network.layers import Arrays
from town_training.configs.settings import PAST
from town_training.job import Job
from town_training.policies.state_dicts import prefixed, under

# Each opponent with its weight. None stands for the learner itself.
Opponents: TypeAlias = Sequence[tuple[BatchedAgent | None, float]]


class League:
    """The agents that a config names, and the frozen snapshots that play as `past`."""

    def __init__(self, job: Job, *, samples: bool) -> None:
        self._job, self.samples = job, samples
        self.snapshots: list[tuple[Arrays, BatchedAgent]] = []

    def freeze(self, weights: Arrays) -> None:
        self.snapshots.append((weights, self._job.spec.agent(PAST, weights, sample=self.samples)))
        del self.snapshots[: -self._job.config.self_play.snapshots]

    def member(self, name: str, key: np.uint64) -> BatchedAgent | None:
        """Return the opponent called `name`, or None if the learner itself plays.

        All games of a rollout use the same snapshot as `past`, so that the snapshot's batches are
        large.
        """
        if name == PAST and self.snapshots:
            return self.snapshots[-1 - pick(key, len(self.snapshots))][1]
        return self._job.agents.get(name)

    def saved(self) -> Arrays:
        return {
            name: array
            for number, (weights, _) in enumerate(self.snapshots)
            for name, array in prefixed(f"pool/{number}/", weights).items()
        }

    def restore(self, arrays: Arrays) -> None:
        for number in itertools.count():
            if not (weights := under(f"pool/{number}/", arrays)):
                return
            self.freeze(weights)


def cumulative_shares(weights: Iterable[float]) -> np.ndarray:
    """Return the cumulative probabilities of drawing the learner and then each opponent.

    The learner's own probability is 0, unless there are no opponents.
    """
    shares = np.cumsum([0, *weights], dtype=np.float64)
    return shares / shares[-1] if shares[-1] else shares + 1


@compiled
def seat_agents(shares: np.ndarray, seats: int, key: np.uint64, seated: np.ndarray) -> int:
    """Draw an index into `shares` for each seat, and return the seat reserved for the learner."""
    own_seat = pick(key, seats)
    for seat in range(seats):
        share, seated[seat] = (derive(key, seat) >> np.uint64(11)) / 2.0**53, 0
        while seat != own_seat and share >= shares[seated[seat]]:
            seated[seat] += 1
    return own_seat


@kernel
def seat_games(game: Game) -> Kernel:
    def seat_games(
        shares: np.ndarray, sizes: State, keys: np.ndarray, seated: np.ndarray, own: np.ndarray
    ) -> None:
        for i in range(len(keys)):
            own[i] = seat_agents(shares, int(sizes[i]), keys[i], seated[i])

    return seat_games
