"""Self-play games with search, and each move's targets: the action weights and TD(λ) returns."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from town_envs.api.opponents.bots import BaseAgent
from town_envs.api.opponents.lineup import KeyStreams, LineUp
from town_envs.core.game import Ruleset
from town_envs.core.outcome import MAX_SEATS
from town_envs.core.rng import derive_keys
from town_envs.core.states import States

MAX_WEIGHTS = 8
_EXPLORING_TEMPERATURE = 3.0


class Games(NamedTuple):
    """Finished games, with the training targets of their moves.

    A game is stored as its ruleset, its deal and its actions, and not as states. Saved games
    therefore stay valid if a later release changes the layout of a state.
    """

    ruleset_indices: np.ndarray  # [games]: an index into the run's rulesets
    deals: np.ndarray  # [games]: the random key of each game's deal
    lengths: np.ndarray  # [games]
    actions: np.ndarray  # [moves], game by game
    top_k_actions: np.ndarray  # [moves, MAX_WEIGHTS]: the actions with the highest weights
    weights: np.ndarray  # [moves, MAX_WEIGHTS]: the weights of those actions
    values: np.ndarray  # [moves, MAX_SEATS]: value targets, starting with the current player

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def last(self, count: int) -> "Games":
        first_move = self.lengths[:-count].sum()
        return Games(
            *(part[-count:] for part in self[:3]), *(part[first_move:] for part in self[3:])
        )

    def positions(self, rulesets: Sequence[Ruleset]) -> States:
        """Replay the games, and return the position before each move, in the largest ruleset."""
        states, rows = States(rulesets[-1], len(self.deals)), np.arange(len(self.deals))
        sizes = np.array([ruleset.num_players for ruleset in rulesets])
        states.records["num_players"] = sizes[self.ruleset_indices]
        states.deal(rows, self.deals)
        positions, firsts = (
            States(rulesets[-1], len(self.actions), lean=True),
            self.lengths.cumsum() - self.lengths,
        )
        for turn in range(self.lengths.max(initial=0)):
            rows = rows[self.lengths[rows] > turn]
            positions.put(firsts[rows] + turn, states, rows)
            states.play(rows, self.actions[firsts[rows] + turn])
        return positions


def play_games(
    expert: Any,
    rulesets: Sequence[Ruleset],
    td_lambda: float,
    epsilon: float,
    keys: Sequence[np.uint64],
) -> Games:
    """Play one game for each key. The games depend only on the arguments, on any machine."""
    which, deals, decisions = derive_keys(np.array(keys, np.uint64), np.arange(3)[:, None])
    played: dict[int, Games] = {}
    for index, ruleset in enumerate(rulesets):
        games = np.flatnonzero(which % np.uint64(len(rulesets)) == index)
        states, rows = States(ruleset, len(games), lean=True), np.arange(len(games))
        states.deal(rows, deals[games])
        searcher = _Searcher(expert, epsilon, len(games))
        keys_of_moves = KeyStreams(decisions[games])
        LineUp(states, [searcher]).play(rows, keys_of_moves, reward_watcher=searcher.add_rewards)
        for game, own in zip(games.tolist(), searcher.moves, strict=True):
            played[game] = _with_targets(index, deals[game], td_lambda, *zip(*own, strict=True))
    return Games.joined([played[game] for game in sorted(played)])


class _Searcher(BaseAgent):
    """An agent that plays every seat with search, and records each move for `_with_targets`."""

    def __init__(self, expert: Any, epsilon: float, games: int) -> None:
        self._expert, self._epsilon = expert, epsilon
        self.moves: list[list[list[Any]]] = [[] for _ in range(games)]

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        best, weights = self._expert.action_weights(states, rows, keys)
        log_priors, predicted_values = self._expert.prior.policy_and_value(states, rows)
        actions = _explored(best, log_priors, self._epsilon, keys)
        columns = actions, actions != best, weights, states.to_move[rows], predicted_values
        for row, *move in zip(rows, *columns, strict=True):
            self.moves[row].append(move)
        return actions

    def add_rewards(self, rows: np.ndarray, rewards: np.ndarray) -> None:
        for row, own in zip(rows, rewards, strict=True):
            self.moves[row][-1].append(own)


def _explored(
    best: np.ndarray, log_priors: np.ndarray, epsilon: float, keys: np.ndarray
) -> np.ndarray:
    """With probability `epsilon`, replace the best action with one sampled from the priors.

    A search has to value positions that good play avoids, so the network must train on some of
    them.
    """
    whether, which = derive_keys(keys, np.array([[1 << 60], [1 << 61]])) / 2.0**64
    totals = np.exp(log_priors / _EXPLORING_TEMPERATURE).cumsum(axis=1)
    drawn = (totals >= np.maximum(which[:, None] * totals[:, -1:], 1e-30)).argmax(axis=1)
    return np.where(whether < epsilon, drawn, best)


def _with_targets(index: int, deal: np.uint64, td_lambda: float, *moves: Sequence[Any]) -> Games:
    """Compute the training targets of one game.

    As in Watkins's Q(λ), the return is cut at an exploring move, because the rewards after such a
    move say nothing about the value of the earlier positions.
    """
    actions, explored, weights, movers, predicted_values, rewards = moves
    seats = len(rewards[0])
    values, ahead = np.zeros((len(actions), MAX_SEATS), np.float32), np.zeros(seats)
    for turn in reversed(range(len(actions))):
        target = predicted_values[turn] if explored[turn] else rewards[turn] + ahead
        values[turn, :seats] = np.roll(target, -movers[turn])
        ahead = td_lambda * target + (1 - td_lambda) * predicted_values[turn]
    padded = np.pad(weights, ((0, 0), (0, MAX_WEIGHTS)))
    top_k_actions = np.argsort(-padded, axis=1, kind="stable")[:, :MAX_WEIGHTS]
    kept = np.take_along_axis(padded, top_k_actions, axis=1)
    return Games(
        np.array([index]),
        np.array([deal]),
        np.array([len(actions)]),
        np.array(actions, np.int16),
        np.where(kept > 0, top_k_actions, top_k_actions[:, :1]).astype(np.int16),
        kept / kept.sum(axis=1, keepdims=True),
        values,
    )
