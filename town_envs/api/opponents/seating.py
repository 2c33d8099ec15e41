"""Games in which the user's agent, the *learner*, has one seat and opponents have the others."""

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

# One seed for all the games, or a list with a seed for each game. A seed in a list gives the same
# games as that seed gives in a single environment.
Seeds: TypeAlias = int | Sequence[int | None] | None
Options: TypeAlias = Mapping[str, Any]


class Seating:
    """The learner's seat and the opponents in each of many games.

    If there are several opponents, they take the seats after the learner's seat, in the order of
    play.

    If every opponent has a compiled policy, `policies` holds the distinct policies, and an
    environment plays a whole turn in one compiled call. Otherwise `policies` is None, and the
    methods of this class play the turn through `LineUp`. Both ways give the same games.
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
        """The learner's seat in each game, as a view that follows later changes."""
        return self.seat_records["seat"]

    def seed(self, seed: int | None) -> None:
        self._seed_streams(self._rows, seed, self._rows)
        self._reset_opponents(seed)

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Undo all changes to the games and the bots if the block raises an exception.

        Without this, an opponent that fails would leave a step half made.
        """
        arrays = [
            self.states.records.view(np.uint8),  # NumPy copies bytes faster than records.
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
        """Start new games in `rows`, for an environment's `reset`.

        The other games do not change. If the reset fails, no game changes. A list of seeds or of
        options has one entry for each game in `rows`.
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
            # Many random generators accept only seeds of up to 32 bits.
            seed = next((own % 2**32 for own in seed if own is not None), None)
        elif seed is not None:
            self._seed_streams(rows, seed, rows)
        # The opponents are shared by all the games. Seeding them when only some games are reset
        # would change how they play in the other games.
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
            games = self.states.records, self.states.logs, self.states.blanks
            deal_games(self.states.game)(*games, self.seat_records, rows)
            self.begin(rows)
            self.answer(rows)
            rows = rows[self.states.to_move[rows] == NOBODY]
        if len(rows):
            raise self.never_moves_error(rows[0])

    def never_moves_error(self, row: int) -> InputError:
        return InputError(
            f"with these options, {MAX_DEALS} games in a row ended before the first move "
            f"of seat {self.seats[row]}: choose an earlier seat or a longer game"
        )

    def begin(self, rows: np.ndarray) -> None:
        """Assign the opponents to their seats in the new games in `rows`."""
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
        """Make the learner's moves and the opponents' replies, and return the learner's rewards."""
        rewards = self.lineup.apply(rows, actions, forfeit=forfeit)
        self.answer(rows)
        # A multiplayer game gives its rewards only at the end.
        is_over = self.states.to_move[rows] == NOBODY
        rewards[is_over] = self.states.results(rows[is_over]).returns
        own: np.ndarray = rewards[np.arange(len(rows)), self.seats[rows]]
        return own

    def answer(self, rows: np.ndarray) -> None:
        """Move for the opponents until each game is over or the learner is to move."""
        self.lineup.play(
            rows, KeyStreams(self.seat_records["decision_stream"], self.seat_records["decisions"])
        )

    def observe(self, rows: np.ndarray, dtype: np.dtype = FLOAT32) -> tuple[np.ndarray, np.ndarray]:
        return self.states.observe(rows, self.seats[rows], dtype)
