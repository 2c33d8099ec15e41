"""The league: who sits in the other seats during self-play."""

import itertools
import time
from collections.abc import Iterable, Mapping

import numpy as np

from town_envs.agents import BatchedAgent
from town_envs.agents.user_players import ObjectPlayer
from town_envs.api.opponents.seating import Seating
from town_envs.checks import InputError
from town_envs.core.chance import derive, pick
from town_envs.core.game import Game
from town_envs.core.states import States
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
        self._recipe, self._most = spec, config.self_play.snapshots
        self.snapshots: list[tuple[Arrays, BatchedAgent]] = []
        self.offered = 0

    def freeze(self, weights: Arrays) -> None:
        if PAST in self.weights:
            self.snapshots.append((weights, self._recipe.agent(PAST, weights, sample=True)))

    def offer_a_snapshot(self, key: np.uint64) -> None:
        """The games begun until the next call share one, which keeps its batches large."""
        recent = min(len(self.snapshots), self._most)
        self.offered = len(self.snapshots) - 1 - pick(key, recent)

    def forget_before(self, oldest_seated: int) -> int:
        """Drop the snapshots that are neither recent nor seated, and say how many."""
        count = max(min(len(self.snapshots) - self._most, oldest_seated), 0)
        del self.snapshots[:count]
        return count

    def on_offer(self) -> list[tuple[BatchedAgent | None, float]]:
        """Each opponent with its weight. None stands for the learner."""
        past = {PAST: self.snapshots[self.offered][1]} if self.snapshots else {}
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


class _Present(BatchedAgent):
    """`self`, whose agent is made anew for each rollout."""

    name = SELF
    agent: BatchedAgent

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self.agent.choose(states, rows, keys)


class _Past(BatchedAgent):
    """`past`. Each game holds on to its snapshot, whatever leaves the league in the meantime."""

    name = PAST

    def __init__(self, league: League, games: int) -> None:
        super().__init__()
        self._league, self.held = league, np.zeros(games, np.int64)

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        actions = np.empty(len(rows), np.int64)
        for snapshot in np.unique(self.held[rows]):
            own = self.held[rows] == snapshot
            actions[own] = self._league.snapshots[snapshot][1].choose(states, rows[own], keys[own])
        return actions


class MixedTables(Seating):
    """For Stable-Baselines3's own loop: gives each new game a size, a seat and opponents."""

    seconds_answering = 0.0

    def __init__(self, config: Config, league: League) -> None:
        self.present, self.past = _Present(), _Past(league, config.num_envs)
        players = league.named | {SELF: self.present, PAST: self.past}
        seated = [players[name] for name in league.weights] or [self.present]
        super().__init__(States(config.tables[-1], config.num_envs), seated)
        self._league, self._sizes = league, np.array([table.num_players for table in config.deals])
        self._shares = cumulative_shares(league.weights.values())
        for player in seated:
            if isinstance(player, ObjectPlayer) and len(config.tables) > 1:
                raise InputError(
                    f"the opponent {player.name} is an object, which is handed one kind of table: "
                    "give options.num_players in place of self_play.player_counts"
                )

    def set_tables(self, rows: np.ndarray) -> None:
        if self.states.ruleset.num_players > 1:
            sizes = self._sizes[self.next_keys(rows) % np.uint64(len(self._sizes))]
            self.states.records["num_players"][rows] = sizes
            self.past.held[rows] = self._league.offered
            seated, own = np.ones_like(self.players.seated[rows]), np.empty(len(rows), np.int64)
            seat_tables(self.states.game)(self._shares, sizes, self.next_keys(rows), seated, own)
            self.players.seated[rows], self.seats[rows] = seated - 1, own

    def answer(self, rows: np.ndarray) -> None:
        started = time.perf_counter()
        super().answer(rows)
        self.seconds_answering += time.perf_counter() - started

    def opponents_for(self, rows: np.ndarray) -> np.ndarray:
        seated: np.ndarray = self.players.seated[rows]
        return seated
