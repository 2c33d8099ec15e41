"""The league: who sits in the other seats during self-play."""

import itertools
from collections.abc import Iterable, Mapping

import numpy as np

from town_envs.agents import BatchedAgent
from town_envs.core.chance import derive, pick
from town_envs.core.game import Game
from town_envs.jit import Kernel, State, compiled, kernel
from town_envs.network.layers import Arrays
from town_training.configs.settings import PAST, SELF, Config
from town_training.policies.kinds import PolicySpec
from town_training.policies.state_dicts import prefixed, under


class League:
    """The opponents' weights, the named ones among them, and the frozen snapshots."""

    def __init__(
        self, config: Config, spec: PolicySpec, players: Mapping[str, BatchedAgent]
    ) -> None:
        opponents = {} if spec.ruleset.game.is_solo else config.self_play.opponents
        self.weights = {name: weight for name, weight in opponents.items() if weight}
        self.named = {name: players[name] for name in self.weights if name not in (SELF, PAST)}
        self._spec, self._most = spec, config.self_play.snapshots
        self.snapshots: list[tuple[Arrays, BatchedAgent]] = []

    def freeze(self, weights: Arrays) -> None:
        if PAST in self.weights:
            self.snapshots.append((weights, self._spec.agent(PAST, weights, sample=True)))
            del self.snapshots[: -self._most]

    def on_offer(self, key: np.uint64) -> list[tuple[BatchedAgent | None, float]]:
        """Each opponent with its weight, and None for the learner.

        A rollout's games share one snapshot, which keeps its batches large.
        """
        count = len(self.snapshots)
        past = {PAST: self.snapshots[-1 - pick(key, count)][1]} if count else {}
        return [((self.named | past).get(name), weight) for name, weight in self.weights.items()]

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
    """Of the learner, which has none unless it is alone, and then of each opponent."""
    shares = np.cumsum([0, *weights], dtype=np.float64)
    return shares / shares[-1] if shares[-1] else shares + 1


@compiled
def seat_players(shares: np.ndarray, seats: int, key: np.uint64, seated: np.ndarray) -> int:
    """Draw the learner's own seat, which is returned, and an index into `shares` for each seat."""
    own_seat = pick(key, seats)
    for seat in range(seats):
        share, seated[seat] = (derive(key, seat) >> np.uint64(11)) / 2.0**53, 0
        while seat != own_seat and share >= shares[seated[seat]]:
            seated[seat] += 1
    return own_seat


@kernel
def seat_tables(game: Game) -> Kernel:
    def seat_tables(
        shares: np.ndarray, sizes: State, keys: np.ndarray, seated: np.ndarray, own: np.ndarray
    ) -> None:
        for i in range(len(keys)):
            own[i] = seat_players(shares, int(sizes[i]), keys[i], seated[i])

    return seat_tables
