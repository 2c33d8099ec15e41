"""A best response by rollouts (Tesauro and Galperin, 1996), against a known opponent.

The search takes the most likely moves of a *base* agent, and plays the game to the end after each
one. In these rollouts, the base agent plays the searching seat, and a *model* of the opponent plays
the other seats. If the game and both agents are deterministic, one rollout gives a move's exact
value.
"""

import copy
from typing import Any

import numpy as np

from town_envs.agents.base import BatchedAgent
from town_envs.agents.simple import tactics_of
from town_envs.api.opponents.bots import BaseAgent
from town_envs.api.opponents.lineup import KeyStreams, LineUp
from town_envs.core.game import Ruleset, SearchStyle
from town_envs.core.rng import derive_keys
from town_envs.core.states import States

_ROLLOUTS_AT_ONCE = 4096
_MIN_GAIN = 1e-6


class BestResponse(BatchedAgent):
    searches = True

    def __init__(
        self,
        name: str,
        base: BatchedAgent,
        model: BatchedAgent,
        candidates: int,
        worlds: int,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        self.name, self.base, self.candidates, self.worlds = name, base, candidates, worlds
        # The real opponent must not remember the simulated games.
        self.model = copy.deepcopy(model)
        self.runs_user_code |= base.runs_user_code or model.runs_user_code

    @property
    def trained_on(self) -> Ruleset | None:
        return self.base.trained_on

    def check(self, ruleset: Ruleset) -> None:
        self.base.check(ruleset)
        self.model.check(ruleset)

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        own = {"candidates": self.candidates, "worlds": self.worlds}
        return self.base.settings(ruleset) | own | {"model": self.model.settings(ruleset)}

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        size = max(_ROLLOUTS_AT_ONCE // (self.candidates * self.worlds), 1)
        parts = (slice(first, first + size) for first in range(0, len(rows), size))
        return np.concatenate([self._choose(states, rows[part], keys[part]) for part in parts])

    def _choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        ratings = self.base.action_scores(states, rows, keys)
        moves = np.argsort(-ratings, axis=1, kind="stable")[:, : self.candidates]
        is_tried = np.take_along_axis(ratings, moves, axis=1) > -np.inf
        is_tried &= is_tried.sum(axis=1, keepdims=True) > 1
        decision, move, world = np.nonzero(is_tried[..., None].repeat(self.worlds, axis=2))
        values = np.zeros((*moves.shape, self.worlds))
        # All the moves are tried in the same determinizations.
        rng_key = derive_keys(keys[decision], world)
        values[decision, move, world] = self._play_out(
            states.copies(rows[decision]), moves[decision, move], rng_key
        )
        # If there are several determinizations, another move must beat the base agent's first
        # choice by two standard errors. A few determinizations may agree by luck and show no
        # variance, so a small variance is always added.
        gains = values - values[:, :1]
        errors = np.sqrt((gains.var(axis=2) + 4 / self.worlds) / self.worlds) * (self.worlds > 1)
        margins = gains.mean(axis=2) - 2 * errors - _MIN_GAIN
        margins[~is_tried], margins[:, 0] = -np.inf, 0
        return np.asarray(moves[np.arange(len(rows)), margins.argmax(axis=1)])

    def _play_out(self, worlds: States, actions: np.ndarray, rng_key: np.ndarray) -> np.ndarray:
        everyone, seats = np.arange(len(worlds)), worlds.to_move.astype(np.int64)
        deals, decisions = derive_keys(rng_key, np.arange(2)[:, None])
        worlds.resample(everyone, deals)
        lineup = LineUp(worlds, [self.model, _Opening(actions, self.base)])
        lineup.seated[everyone, seats] = 1
        # A model with a memory treats each rollout as a new game. The keys start at -1, because the
        # first move is given and needs no random key.
        lineup.play_repeatably(everyone, KeyStreams(decisions, first=-1))
        scores, _, returns = worlds.results(everyone)
        lead = scores[everyone, seats] - scores.mean(axis=1)
        point = getattr(tactics_of(worlds.game), "SEARCH", SearchStyle()).score_margin_weight
        return np.asarray(returns[everyone, seats] + point * lead)


class _Opening(BaseAgent):
    """Makes a given first move in each game, and then follows `base`."""

    def __init__(self, actions: np.ndarray, base: BatchedAgent) -> None:
        self._actions, self._base = actions, base
        self._has_opened = np.zeros(len(actions), np.bool_)

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        actions, later = self._actions[rows], self._has_opened[rows]
        if later.any():
            actions[later] = self._base.step(states, rows[later], keys[later])
        self._has_opened[rows] = True
        return actions
