"""One learner's seat in each of many games, with opponents in the other seats."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from town_envs.core.chance import derive_keys, seed_key
from town_envs.core.checks import whole_number
from town_envs.core.state import NOBODY
from town_envs.core.states import States

_MOST_DEALS = 1000


class Player(Protocol):
    """Whatever makes moves in many games at once."""

    def reset(self, seed: int | None) -> None: ...

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """An action for the seat to move in each of `rows`, using `keys` for any chance."""


class Seating:
    def __init__(self, states: States, opponent: Player, seat: int | None = None) -> None:
        self.states = states
        self.opponent = opponent
        last_seat = states.ruleset.num_players - 1
        self.fixed_seat = None if seat is None else whole_number("seat", seat, 0, last_seat)
        self.seats = np.zeros(len(states), np.int64)
        self._seed_streams(None)
        self._opponent_was_reset = False

    def seed(self, seed: int | None) -> None:
        self._seed_streams(seed)
        self.opponent.reset(seed)
        self._opponent_was_reset = True

    def saved(self) -> list[np.ndarray]:
        """The games and all their chance, for `restore` to put back if an opponent fails."""
        return [array.copy() for array in self._changing()]

    def restore(self, saved: list[np.ndarray]) -> None:
        for array, values in zip(self._changing(), saved, strict=True):
            array[:] = values

    def _changing(self) -> list[np.ndarray]:
        games = self.states.records.view(np.uint8)  # NumPy copies records field by field.
        streams = self._deal_streams, self._table_streams
        return [games, self.seats, *streams, self._deals, self._decisions]

    def restart(self, rows: np.ndarray, seed: int | None, options: Mapping[str, Any]) -> None:
        """An environment's `reset`. If it fails, the games are as they were."""
        start = None
        if "position" in options:
            start = States(self.states.ruleset, 1)
            start.load(0, options["position"], np.uint64(0))
        before = self.saved()
        try:
            if seed is not None:
                self.seed(seed)
            elif not self._opponent_was_reset:
                self.opponent.reset(None)
                self._opponent_was_reset = True
            if start is None:
                self.deal(rows)
            else:
                self._play_on_from(start, rows)
        except BaseException:
            self.restore(before)
            raise

    def _play_on_from(self, start: States, rows: np.ndarray) -> None:
        self.states.records[rows] = start.records
        self.states.records["chance"][rows] = self.next_deal_keys(rows)
        seat = start.to_move[0] if self.fixed_seat is None else self.fixed_seat
        self.seats[rows] = seat
        self.answer(rows)
        if (self.states.to_move[rows] == NOBODY).any():
            raise ValueError(f"from this position the game ended before seat {seat}'s move")

    def _seed_streams(self, seed: int | None) -> None:
        rows = np.arange(len(self.states))
        self._deal_streams = derive_keys(seed_key(seed, "deals"), rows)
        self._table_streams = derive_keys(seed_key(seed, "table"), rows)
        self._deals = np.zeros(len(rows), np.int64)
        self._decisions = np.zeros(len(rows), np.int64)

    def deal(self, rows: np.ndarray) -> None:
        """Start new games, and play them up to the learner's first move."""
        for _ in range(_MOST_DEALS):
            self.set_tables(rows)
            self.states.deal(rows, self.next_deal_keys(rows))
            self.answer(rows)
            rows = rows[self.states.to_move[rows] == NOBODY]
            if not len(rows):
                return
        raise ValueError(
            f"with these options, {_MOST_DEALS} games in a row ended before the first move of "
            f"seat {self.seats[rows[0]]}: choose an earlier seat or a longer game"
        )

    def next_deal_keys(self, rows: np.ndarray) -> np.ndarray:
        keys = derive_keys(self._deal_streams[rows], self._deals[rows])
        self._deals[rows] += 1
        return keys

    def next_keys(self, rows: np.ndarray) -> np.ndarray:
        """Chance for all that is not part of the game: seats, and the opponents' choices."""
        self._decisions[rows] += 1
        return derive_keys(self._table_streams[rows], self._decisions[rows])

    def set_tables(self, rows: np.ndarray) -> None:
        if self.fixed_seat is not None:
            self.seats[rows] = self.fixed_seat
        elif self.states.ruleset.num_players > 1:
            seats = self.states.records["num_players"][rows].astype(np.uint64)
            self.seats[rows] = self.next_keys(rows) % seats

    def play(self, rows: np.ndarray, actions: np.ndarray, *, forfeit: bool) -> np.ndarray:
        """Make the learner's moves and the answers to them; return all that they pay it."""
        rewards = self.states.play(rows, actions, forfeit=forfeit)
        if self.states.ruleset.num_players == 1:
            return rewards[:, 0]
        paid: np.ndarray = rewards[np.arange(len(rows)), self.seats[rows]] + self.answer(rows)
        return paid

    def answer(self, rows: np.ndarray) -> np.ndarray:
        """Play the other seats until each game is over or the learner's; return what it is paid."""
        paid = np.zeros(len(rows), np.float32)
        while True:
            to_move = self.states.to_move[rows]
            waiting = np.flatnonzero((to_move != self.seats[rows]) & (to_move != NOBODY))
            if not len(waiting):
                return paid
            games = rows[waiting]
            actions = self.opponent.choose(self.states, games, self.next_keys(games))
            paid[waiting] += self.states.play(games, actions)[
                np.arange(len(games)), self.seats[games]
            ]

    def observe(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.states.observe(rows, self.seats[rows])
