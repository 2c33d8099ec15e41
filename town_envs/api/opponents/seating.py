"""One learner's seat in each of many games, with opponents in the other seats."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from town_envs.api.opponents.players import Player, Players
from town_envs.api.opponents.watching import Watchers
from town_envs.checks import InputError, whole_number
from town_envs.core.chance import derive_keys, seed_key
from town_envs.core.observing import FLOAT32
from town_envs.core.state import NOBODY
from town_envs.core.states import States

_MOST_DEALS = 1000
_FAR_END = 1 << 62  # of a stream, where no decision's key lies

# One seed for all the games, or one for each, as a single environment would take it.
Seeds: TypeAlias = int | Sequence[int | None] | None
Options: TypeAlias = Mapping[str, Any]


class Seating:
    """Several opponents take the seats after the learner's, in the order of play."""

    def __init__(
        self, states: States, opponents: Player | Sequence[Player], seat: int | None = None
    ) -> None:
        self.states = states
        self.players = Players(
            states, opponents if isinstance(opponents, Sequence) else [opponents]
        )
        last_seat = states.ruleset.num_players - 1
        self.fixed_seat = None if seat is None else whole_number("seat", seat, 0, last_seat)
        self.seats = np.zeros(len(states), np.int64)
        self._deal_streams, self._table_streams = np.zeros((2, len(states)), np.uint64)
        self._deals, self._decisions = np.zeros((2, len(states)), np.int64)
        self._rows = np.arange(len(states))
        self._seed_streams(self._rows, None, self._rows)
        self._opponents_were_reset = False

    def seed(self, seed: int | None) -> None:
        self._seed_streams(self._rows, seed, self._rows)
        self._reset_opponents(seed)

    def saved(self) -> list[np.ndarray]:
        """The games and all their chance, for `restore`. Shapes may differ from call to call."""
        own = self.states.logs_in_use(), *self._changing()
        return [array.copy() for array in own] + self.players.saved()

    def restore(self, saved: Sequence[np.ndarray]) -> None:
        changing = [self.states.logs[:, : saved[0].shape[1]], *self._changing()]
        for array, values in zip(changing, saved[: len(changing)], strict=True):
            array[:] = values
        self.players.restore(saved[len(changing) :])

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """An opponent that fails must not leave half a step behind."""
        before = self.saved()
        try:
            yield
        except BaseException:
            self.restore(before)
            raise

    def _changing(self) -> list[np.ndarray]:
        games = self.states.records.view(np.uint8)  # NumPy copies records field by field.
        streams = self._deal_streams, self._table_streams
        return [games, self.seats, *streams, self._deals, self._decisions]

    def restart(self, rows: np.ndarray, seed: Seeds, options: Options | Sequence[Options]) -> None:
        """An environment's `reset`, which leaves the other rows alone, and all rows if it fails.

        Several seeds or options are one for each of `rows`.
        """
        each = [options] * len(rows) if isinstance(options, Mapping) else options
        is_given = np.array(["position" in given for given in each], np.bool_)
        starts = self._loaded([given["position"] for given in each if "position" in given])
        with self.all_or_nothing():
            self._reseed(rows, seed)
            self.deal(rows[~is_given])
            if len(starts):
                self._play_on_from(starts, rows[is_given])

    def _loaded(self, positions: list[object]) -> States:
        starts = States(self.states.ruleset, len(positions), lean=True)
        for row, position in enumerate(positions):
            if row and position is positions[row - 1]:
                starts.records[row] = starts.records[row - 1]
            else:
                starts.load(row, position, np.uint64(0))
        return starts

    def _play_on_from(self, starts: States, rows: np.ndarray) -> None:
        self.states.start_from(rows, starts.records, self.next_deal_keys(rows))
        self.seats[rows] = starts.to_move if self.fixed_seat is None else self.fixed_seat
        self.begin(rows)
        self.answer(rows)
        if len(ended := rows[self.states.to_move[rows] == NOBODY]):
            seat = self.seats[ended[0]]
            raise InputError(f"from this position the game ended before seat {seat}'s move")

    def _reseed(self, rows: np.ndarray, seed: Seeds) -> None:
        if isinstance(seed, Sequence):
            for row, own in zip(rows, seed, strict=True):
                if own is not None:
                    self._seed_streams(np.array([row]), own, np.array([0]))
            # Many generators take no more than 32 bits.
            seed = next((own % 2**32 for own in seed if own is not None), None)
        elif seed is not None:
            self._seed_streams(rows, seed, rows)
        # Opponents serve all the games, so seeding them for a few would disturb the others.
        if not self._opponents_were_reset or (seed is not None and len(rows) == len(self.states)):
            self._reset_opponents(seed)

    def _seed_streams(self, rows: np.ndarray, seed: int | None, indices: np.ndarray) -> None:
        self._deal_streams[rows] = derive_keys(seed_key(seed, "deals"), indices)
        self._table_streams[rows] = derive_keys(seed_key(seed, "table"), indices)
        self._deals[rows] = self._decisions[rows] = 0

    def _reset_opponents(self, seed: int | None) -> None:
        for opponent in {id(each): each for each in self.players.players}.values():
            if not Watchers.admits(opponent):  # Its copies are reset, game by game.
                opponent.reset(seed)
        self._opponents_were_reset = True

    def deal(self, rows: np.ndarray) -> None:
        """Start new games, and play them up to the learner's first move."""
        for _ in range(_MOST_DEALS):
            if not len(rows):
                return
            self.set_tables(rows)
            self.states.deal(rows, self.next_deal_keys(rows))
            self.begin(rows)
            self.answer(rows)
            rows = rows[self.states.to_move[rows] == NOBODY]
        if len(rows):
            raise InputError(
                f"with these options, {_MOST_DEALS} games in a row ended before the first move "
                f"of seat {self.seats[rows[0]]}: choose an earlier seat or a longer game"
            )

    def begin(self, rows: np.ndarray) -> None:
        """Seat the opponents at the games that now stand in `rows`."""
        if self.players.remember or len(self.players.players) > 1:
            self.players.seated[rows] = self.opponents_for(rows)
            self.players.seated[rows, self.seats[rows]] = NOBODY
            keys = derive_keys(self._table_streams[rows], _FAR_END + self._deals[rows])
            self.players.begin(rows, keys)

    def opponents_for(self, rows: np.ndarray) -> np.ndarray:
        """`[rows, seats]`: the index of each seat's opponent. The learner's entry is ignored."""
        seats = self.states.ruleset.num_players
        after_learner = (np.arange(seats) - self.seats[rows, None] - 1) % seats
        indices: np.ndarray = after_learner % len(self.players.players)
        return indices

    @property
    def deal_streams(self) -> tuple[np.ndarray, np.ndarray]:
        """Each game's stream and its place in it, for compiled code that deals solo games."""
        return self._deal_streams, self._deals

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
        rewards = self.players.play(rows, actions, forfeit=forfeit)
        self.answer(rows)
        if self.states.ruleset.num_players > 1:  # Such a game pays once, at its end.
            is_over = self.states.to_move[rows] == NOBODY
            rewards[is_over] = self.states.results(rows[is_over]).returns
        paid: np.ndarray = rewards[np.arange(len(rows)), self.seats[rows]]
        return paid

    def answer(self, rows: np.ndarray) -> None:
        """Play the other seats until each game is over or the learner's."""
        to_move = self.states.to_move
        while True:
            movers = to_move[rows]
            rows = rows[(movers != self.seats[rows]) & (movers != NOBODY)]
            if not len(rows):
                return
            self.players.play(rows, self.players.choose(rows, self.next_keys(rows)))

    def observe(self, rows: np.ndarray, dtype: np.dtype = FLOAT32) -> tuple[np.ndarray, np.ndarray]:
        return self.states.observe(rows, self.seats[rows], dtype)
