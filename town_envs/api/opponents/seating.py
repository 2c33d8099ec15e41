"""One learner's seat in each of many games, with opponents in the other seats."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from town_envs.api.opponents.bots import BaseAgent, CompiledPolicy
from town_envs.api.opponents.kernels import (
    MAX_DEALS,
    MAX_POLICIES,
    SEAT_RECORD,
    deal_games,
    seed_seats,
)
from town_envs.api.opponents.lineup import FIRST_RESERVED_KEY, KeyStreams, LineUp
from town_envs.checks import InputError, whole_number
from town_envs.core.observing import FLOAT32
from town_envs.core.rng import derive_keys, seed_key
from town_envs.core.state import NOBODY
from town_envs.core.states import States

# One seed for all the games, or one for each, as a single environment would take it.
Seeds: TypeAlias = int | Sequence[int | None] | None
Options: TypeAlias = Mapping[str, Any]


class Seating:
    """Several opponents take the seats after the learner's, in the order of play.

    If compiled code can move for them all, `policies` has their different policies, and an
    environment takes a whole turn in one compiled call. Otherwise it is None, and the methods here
    take the turn through `LineUp`. Both ways give the same games.
    """

    def __init__(
        self, states: States, opponents: Sequence[BaseAgent], seat: int | None = None
    ) -> None:
        self.states, self.lineup = states, LineUp(states, opponents)
        last_seat = states.ruleset.num_players - 1
        self.fixed_seat = None if seat is None else whole_number("seat", seat, 0, last_seat)
        self.seat_records = np.zeros(len(states), SEAT_RECORD)
        self.seat_records["fixed_seat"] = NOBODY if seat is None else self.fixed_seat
        self.policies = self._compiled_policies(opponents)
        self._rows = np.arange(len(states))
        self._seed_streams(self._rows, None, self._rows)
        self._opponents_were_reset = False

    def _compiled_policies(
        self, opponents: Sequence[BaseAgent]
    ) -> tuple[CompiledPolicy, ...] | None:
        own = [policy for each in opponents if (policy := each.compiled_policy())]
        policies = tuple(sorted(set(own), key=lambda policy: policy.name))
        if len(own) < len(opponents) or len(policies) > MAX_POLICIES:
            return None
        self.seat_records["policy"][:, 1 : 1 + len(own)] = [
            policies.index(policy) for policy in own
        ]
        return policies

    @property
    def seats(self) -> np.ndarray:
        """The learner's seat in each game. A live view."""
        return self.seat_records["seat"]

    def seed(self, seed: int | None) -> None:
        self._seed_streams(self._rows, seed, self._rows)
        self._reset_opponents(seed)

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """An opponent that fails must not leave half a step behind."""
        arrays = [
            self.states.records.view(np.uint8),  # NumPy would copy records field by field.
            self.states.logs_in_use(),
            self.seat_records.view(np.uint8),
        ]
        copies, lineup = [array.copy() for array in arrays], self.lineup.snapshot()
        try:
            yield
        except BaseException:
            for array, values in zip(arrays, copies, strict=True):
                array[:] = values
            self.lineup.restore(lineup)
            raise

    def restart(self, rows: np.ndarray, seed: Seeds, options: Options | Sequence[Options]) -> None:
        """An environment's `reset`, which leaves the other rows alone, and all rows if it fails.

        Several seeds or options are one for each of `rows`.
        """
        each = [options] * len(rows) if isinstance(options, Mapping) else options
        is_given = np.array(["position" in given for given in each], np.bool_)
        starts = self._loaded([given["position"] for given in each if "position" in given])
        with self.all_or_nothing():
            self.reseed(rows, seed)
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
        keys = derive_keys(self.seat_records["deal_stream"][rows], self.seat_records["deals"][rows])
        self.seat_records["deals"][rows] += 1
        self.states.start_from(rows, starts.records, keys)
        self.seats[rows] = starts.to_move if self.fixed_seat is None else self.fixed_seat
        self.begin(rows)
        self.answer(rows)
        if len(ended := rows[self.states.to_move[rows] == NOBODY]):
            seat = self.seats[ended[0]]
            raise InputError(f"from this position the game ended before seat {seat}'s move")

    def reseed(self, rows: np.ndarray, seed: Seeds) -> None:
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
        keys = seed_key(seed, "deals"), seed_key(seed, "table")
        seed_seats(self.states.game)(self.seat_records, rows, indices, *keys)

    def _reset_opponents(self, seed: int | None) -> None:
        for bot in {id(each): each for each in self.lineup.bots}.values():
            bot.reset(seed)
        self._opponents_were_reset = True

    def deal(self, rows: np.ndarray) -> None:
        """Start new games, and play them up to the learner's first move."""
        for _ in range(MAX_DEALS):
            if not len(rows):
                return
            deal_games(self.states.game)(
                self.states.records, self.states.logs, self.seat_records, rows
            )
            self.begin(rows)
            self.answer(rows)
            rows = rows[self.states.to_move[rows] == NOBODY]
        if len(rows):
            raise self.never_moves(rows[0])

    def never_moves(self, row: int) -> InputError:
        return InputError(
            f"with these options, {MAX_DEALS} games in a row ended before the first move "
            f"of seat {self.seats[row]}: choose an earlier seat or a longer game"
        )

    def begin(self, rows: np.ndarray) -> None:
        """Seat the opponents at the games that now stand in `rows`."""
        seats = self.states.ruleset.num_players
        after_learner = (np.arange(seats) - self.seats[rows, None] - 1) % seats
        self.lineup.seated[rows] = after_learner % max(len(self.lineup.agents), 1)
        self.lineup.seated[rows, self.seats[rows]] = NOBODY
        if self.lineup.have_memory:
            streams, deals = (
                self.seat_records["decision_stream"][rows],
                self.seat_records["deals"][rows],
            )
            self.lineup.restart(rows, derive_keys(streams, FIRST_RESERVED_KEY + deals))

    def play(self, rows: np.ndarray, actions: np.ndarray, *, forfeit: bool) -> np.ndarray:
        """Make the learner's moves and the answers to them; return all that they pay it."""
        rewards = self.lineup.apply(rows, actions, forfeit=forfeit)
        self.answer(rows)
        is_over = self.states.to_move[rows] == NOBODY  # A game with opponents pays only at its end.
        rewards[is_over] = self.states.results(rows[is_over]).returns
        own: np.ndarray = rewards[np.arange(len(rows)), self.seats[rows]]
        return own

    def answer(self, rows: np.ndarray) -> None:
        """Play the other seats until each game is over or the learner's."""
        self.lineup.play(
            rows, KeyStreams(self.seat_records["decision_stream"], self.seat_records["decisions"])
        )

    def observe(self, rows: np.ndarray, dtype: np.dtype = FLOAT32) -> tuple[np.ndarray, np.ndarray]:
        return self.states.observe(rows, self.seats[rows], dtype)
