"""The agents `random` and `greedy`. `greedy` follows the heuristic in the game's `tactics.py`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from town_envs.agents import no_heuristic
from town_envs.agents.base import BatchedAgent, identity_of
from town_envs.api.opponents.bots import CompiledPolicy
from town_envs.core.game import Game, Ruleset
from town_envs.core.rng import derive, pick
from town_envs.core.state import MAX_ACTIONS, list_moves, random_move
from town_envs.core.states import States, checked_keys
from town_envs.jit import Kernel, State, compiled, kernel
from town_envs.jit.stack import empty, zeros

if TYPE_CHECKING:
    from town_envs.core.game import Tactics

_TIE_BREAK = 1e-9 / 1024


def tactics_of(game: Game) -> Any:
    return game.module("tactics") if game.has_module("tactics") else no_heuristic


@compiled
def rate_legal_moves(
    tactics: "Tactics", state: State, key: np.uint64, actions: np.ndarray, ratings: np.ndarray
) -> int:
    """List and rate the legal moves, and return their number. Ties are broken at random."""
    count = list_moves(state, actions)
    ratings[0] = 0
    if count > 1:
        tactics.rate_moves(state, actions[:count], ratings)
        _break_ties(key, ratings[:count])
    return count


@compiled
def best_rated_move(
    tactics: "Tactics", state: State, key: np.uint64, actions: np.ndarray, ratings: np.ndarray
) -> int:
    """Return the move that `rate_legal_moves` would rate highest.

    This function is faster, because it draws random numbers only if the best moves tie.
    """
    count, best = list_moves(state, actions), 0
    if count > 1:
        tactics.rate_moves(state, actions[:count], ratings)
        highest, runner_up = -np.inf, -np.inf
        for i in range(count):
            best = i if ratings[i] > highest else best
            highest, runner_up = max(highest, ratings[i]), max(runner_up, min(highest, ratings[i]))
        if highest - runner_up < 2048 * _TIE_BREAK:
            _break_ties(key, ratings[:count])
            best = 0
            for i in range(count):
                best = i if ratings[i] > ratings[best] else best
    return int(actions[best])


@compiled
def _break_ties(key: np.uint64, ratings: np.ndarray) -> None:
    for i in range(len(ratings)):
        ratings[i] += _TIE_BREAK * pick(derive(key, i), 1024)


@kernel
def _rate_by_heuristic(game: Game) -> Kernel:
    tactics = tactics_of(game)

    def rate_by_heuristic(
        states: State, rows: np.ndarray, keys: np.ndarray, out: np.ndarray
    ) -> None:
        actions, ratings = zeros(MAX_ACTIONS, np.int64), zeros(MAX_ACTIONS, np.float64)
        for i, row in enumerate(rows):
            for move in range(rate_legal_moves(tactics, states[row], keys[i], actions, ratings)):
                out[i, actions[move]] = ratings[move]

    return rate_by_heuristic


@kernel
def _choose_at_random(game: Game) -> Kernel:
    def choose_at_random(
        states: State, rows: np.ndarray, keys: np.ndarray, actions: np.ndarray
    ) -> None:
        for i, row in enumerate(rows):
            actions[i] = random_move(states[row], keys[i])

    return choose_at_random


@compiled
def _move_at_random(tactics: "Tactics", state: State, key: np.uint64) -> int:
    return random_move(state, key)


@compiled
def _move_greedily(tactics: "Tactics", state: State, key: np.uint64) -> int:
    actions, ratings = empty(MAX_ACTIONS, np.int64), empty(MAX_ACTIONS, np.float64)
    return best_rated_move(tactics, state, key, actions, ratings)


_RANDOM = CompiledPolicy("random-v0", _move_at_random, tactics_of)
_GREEDY = CompiledPolicy("greedy-v0", _move_greedily, tactics_of)


def blank_action_scores(states: States, rows: np.ndarray) -> np.ndarray:
    return np.full((len(rows), states.ruleset.action_count), -np.inf)


class RandomAgent(BatchedAgent):
    """The agent `random`, which chooses a legal move uniformly at random.

    Args:
        seed: A non-negative integer that makes the choices repeatable. With `None`, the choices
            differ on every run.
    """

    name = "random-v0"

    def identity(self, ruleset: Ruleset) -> list[Any] | None:
        return identity_of(self, ruleset)

    def compiled_policy(self) -> CompiledPolicy | None:
        return _RANDOM if type(self) is RandomAgent else None  # A subclass may choose other moves.

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        actions, keys = np.empty(len(rows), np.int64), checked_keys(keys, len(rows))
        _choose_at_random(states.game)(states.records, states.checked(rows), keys, actions)
        return actions

    def action_scores(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        ratings = np.where(states.observe(rows)[1], 0.0, -np.inf)
        ratings[np.arange(len(rows)), self.step(states, rows, keys)] = 1
        return ratings


class GreedyAgent(BatchedAgent):
    """The agent `greedy`, which plays the move that the game's heuristic rates highest.

    Ties are broken at random. If a game that you added has no `tactics.py`, all moves tie, so the
    agent plays at random.

    Args:
        seed: A non-negative integer that makes the tie-breaking repeatable. With `None`, ties are
            broken differently on every run.
    """

    name = "greedy-v0"

    def identity(self, ruleset: Ruleset) -> list[Any] | None:
        return identity_of(self, ruleset)

    def compiled_policy(self) -> CompiledPolicy | None:
        return _GREEDY if type(self) is GreedyAgent else None

    def action_scores(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        ratings, keys = blank_action_scores(states, rows), checked_keys(keys, len(rows))
        _rate_by_heuristic(states.game)(states.records, states.checked(rows), keys, ratings)
        return ratings
