"""Players that are told every move: a copy of each for every game and seat."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from town_envs.core.chance import derive_keys
from town_envs.core.states import States


class Follower(Protocol):
    """A watching player's copy, in one seat of one game."""

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray: ...

    def hear(self, seat: int, move: str) -> None: ...

    def hear_result(self, rewards: list[float]) -> None: ...


def small_seed(key: np.uint64, index: int) -> int:
    """A seed that any library takes, from the far end of a game's stream of decision keys."""
    return int(derive_keys(key, np.array([(1 << 62) + index]))[0]) >> 33


class Watchers:
    """The followers of some games. It is false, and does nothing, if no player watches.

    A follower cannot unhear a move. So each game's start and moves are kept, and after `restore`
    a game that has gone back gets new followers, which are taken through it again.
    """

    def __init__(self, states: States, players: Sequence[Any], seated: np.ndarray) -> None:
        self.members = {index: each for index, each in enumerate(players) if self.admits(each)}
        self._states, self._seated = states, seated
        count = len(states) if self.members else 0
        self._starts = states.copies(np.arange(count))
        self._keys = np.zeros(count, np.uint64)
        self._lengths = np.zeros(count, np.int64)
        self._moves = np.zeros((count, 64), np.int16)
        self._followers: dict[int, dict[int, Follower]] = {}

    @staticmethod
    def admits(player: object) -> bool:
        """A player watches if it has `follower(seed) -> Follower`."""
        return hasattr(player, "follower")

    def __bool__(self) -> bool:
        return bool(self.members)

    def begin(self, rows: np.ndarray, keys: np.ndarray) -> None:
        if self:
            self._starts.put(rows, self._states, rows)
            self._keys[rows], self._lengths[rows] = keys, 0
            for row in rows.tolist():
                self._followers.pop(row, None)
                self._following(row)

    def choose(self, rows: np.ndarray) -> np.ndarray:
        actions = []
        for row in rows.tolist():
            follower = self._following(row)[int(self._states.to_move[row])]
            actions.append(self._ask(follower, self._states, row, row, self._lengths[row]))
        return np.array(actions, np.int64)

    def tell(self, rows: np.ndarray, actions: np.ndarray) -> None:
        """Just before the moves are made. An illegal one is not told: it ends its game."""
        if not self:
            return
        if self._lengths.max() == self._moves.shape[1]:
            self._moves = np.hstack([self._moves, np.zeros_like(self._moves)])
        for row, action in zip(rows.tolist(), actions.tolist(), strict=True):
            followers = self._following(row)
            if followers and action in self._states.legal_actions(row):
                self._moves[row, self._lengths[row]] = action
                self._lengths[row] += 1
                _tell(followers, self._states, row, action)

    def finish(self, rows: np.ndarray) -> None:
        if len(rows):
            for row, paid in zip(rows.tolist(), self._states.results(rows).returns, strict=True):
                for follower in self._followers.pop(row, {}).values():
                    follower.hear_result(paid.tolist())

    def saved(self) -> list[np.ndarray]:
        starts = self._starts.records.view(np.uint8), self._starts.logs_in_use()
        return (
            [each.copy() for each in (*starts, self._keys, self._lengths, self._moves)]
            if self
            else []
        )

    def restore(self, saved: Sequence[np.ndarray]) -> None:
        if not all(map(np.array_equal, saved, self.saved())):
            starts, logs, self._keys, self._lengths, self._moves = (each.copy() for each in saved)
            self._starts.records.view(np.uint8)[:] = starts
            self._starts.logs[:, : logs.shape[1]] = logs
            self._followers.clear()

    def _following(self, row: int) -> dict[int, Follower]:
        """The followers of a game, by seat."""
        if row not in self._followers:
            at_table = self._seated[row, : self._states.records["num_players"][row]].tolist()
            followers = {
                seat: self.members[index].follower(small_seed(self._keys[row], seat + 1))
                for seat, index in enumerate(at_table)
                if index in self.members
            }
            self._catch_up(followers, row)
            self._followers[row] = followers
        return self._followers[row]

    def _catch_up(self, followers: dict[int, Follower], row: int) -> None:
        game = self._starts.copies(np.array([row]))
        for number, action in enumerate(self._moves[row, : self._lengths[row]].tolist()):
            if follower := followers.get(int(game.to_move[0])):
                self._ask(follower, game, 0, row, number)
            _tell(followers, game, 0, action)
            game.play(np.array([0]), np.array([action]))

    def _ask(self, follower: Follower, states: States, at: int, row: int, number: int) -> int:
        key = derive_keys(self._keys[row], np.array([number]))
        return int(follower.choose(states, np.array([at]), key)[0])


def _tell(followers: dict[int, Follower], states: States, row: int, action: int) -> None:
    mover, name = int(states.to_move[row]), states.action_name(row, action)
    public = getattr(states.game.notation, "move_seen_by_others", str)(name)
    for seat, follower in followers.items():
        follower.hear(mover, name if seat == mover else public)
