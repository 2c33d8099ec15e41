"""Who sits in the other seats during training."""

import time
from collections import deque
from collections.abc import Callable

import numpy as np
import torch

from town_envs.api.seating import Seating
from town_envs.core.states import States
from town_training.agents import agent_for
from town_training.configs.settings import PAST, SELF, Config
from town_training.learning.policies import Policy
from town_training.players import NetworkAgent

Weights = dict[str, torch.Tensor]


class Pool:
    """Draws an opponent for each seat of each new game, and makes their moves in batches."""

    def __init__(self, config: Config, new_policy: Callable[[], Policy]) -> None:
        settings = config.self_play
        self._ruleset, self._new_policy = config.tables[-1], new_policy
        weights = {name: weight for name, weight in settings.opponents.items() if weight}
        self._names = list(weights)
        self._shares = np.cumsum(list(weights.values())) / sum(weights.values())
        self._on_offer = {
            name: agent_for(name, self._ruleset) for name in weights if name not in (SELF, PAST)
        }
        self.snapshots: deque[NetworkAgent] = deque(maxlen=settings.snapshots)
        # A game holds on to its opponents, whatever leaves the pool in the meantime.
        self.seated = np.empty((config.num_envs, self._ruleset.num_players), object)
        self.seconds_thinking = 0.0

    def follow(self, learner: Policy) -> None:
        self._on_offer[SELF] = self._agent(SELF, learner)

    def freeze(self, weights: Weights) -> None:
        if PAST in self._names:
            policy = self._new_policy()
            policy.load_state_dict(weights)
            self.snapshots.append(self._agent(PAST, policy.requires_grad_(False)))

    def offer_a_snapshot(self) -> None:
        """New games share one snapshot until the next call, which keeps its batches large."""
        if self.snapshots:
            self._on_offer[PAST] = self.snapshots[int(torch.randint(len(self.snapshots), ()))]

    def draw(self, rows: np.ndarray, seat: int, keys: np.ndarray) -> None:
        agents = np.array([self._on_offer[name] for name in self._names], object)
        drawn = np.searchsorted(self._shares[:-1], keys / 2**64, side="right")
        self.seated[rows, seat] = agents[drawn]

    def reset(self, seed: int | None) -> None:
        """Every decision comes with its own key, so there is nothing to reseed."""

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        started = time.perf_counter()
        movers, actions = self.seated[rows, states.to_move[rows]], np.empty(len(rows), np.int64)
        for agent in set(movers):
            own = movers == agent
            actions[own] = agent.choose(states, rows[own], keys[own])
        self.seconds_thinking += time.perf_counter() - started
        return actions

    def _agent(self, name: str, policy: Policy) -> NetworkAgent:
        return NetworkAgent(name, policy, self._ruleset, sample=True)


class MixedTables(Seating):
    """Gives each new game a table size, a seat for the learner, and opponents from the pool."""

    def __init__(self, config: Config, pool: Pool) -> None:
        super().__init__(States(config.tables[-1], config.num_envs), pool)
        self._pool = pool
        self._sizes = np.array(config.self_play.player_counts or [config.tables[0].num_players])

    def set_tables(self, rows: np.ndarray) -> None:
        if self.states.ruleset.num_players > 1:
            sizes = self._sizes[self.next_keys(rows) % np.uint64(len(self._sizes))]
            self.states.records["num_players"][rows] = sizes
            for seat in range(self.states.ruleset.num_players):
                self._pool.draw(rows, seat, self.next_keys(rows))
        super().set_tables(rows)
