"""`States`, an array of games, which validates its arguments and calls the compiled rules."""

import functools
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from town_envs.checks import InputError, shown, whole_number, with_keys
from town_envs.core import kernels
from town_envs.core.game import Position, Ruleset
from town_envs.core.history import USED
from town_envs.core.observing import FLOAT32
from town_envs.core.outcome import MAX_SEATS
from town_envs.core.state import NOBODY
from town_envs.jit import State
from town_envs.system.memory import figure, require_memory


class IllegalMoveError(InputError):
    """The error for an action that is not legal in the current position."""


class Results(NamedTuple):
    """The scores, ranks and total rewards of some games. Each array is `[games, seats]`."""

    scores: np.ndarray
    ranks: np.ndarray
    returns: np.ndarray


class States:
    """An array of `count` games. A game counts as finished until it is dealt or loaded.

    A game consists of its entry in `records` and its entry in `logs`. Most methods take `rows`, the
    indices of the games to work on. Their other array arguments have one entry for each of these
    indices. With `lean=True`, the logs are omitted if only information states would need them.
    """

    def __init__(self, ruleset: Ruleset, count: int, *, lean: bool = False) -> None:
        self.ruleset = ruleset
        self.game = ruleset.game
        self.blanks = blank_states(ruleset)
        self.records = np.repeat(self.blanks[:1], count)
        self.logs = np.zeros((count, _log_size(ruleset, lean)), np.uint32)

    def __len__(self) -> int:
        return len(self.records)

    @property
    def to_move(self) -> np.ndarray:
        """The current player's seat in each game, or `NOBODY`. It follows later changes."""
        return self.records["to_move"]

    def ruleset_of(self, row: int) -> Ruleset:
        """Return the rules of one game: those of its variant, if there are variants."""
        row, members = self._row(row), self.ruleset.members
        return members[self.records["variant_index"].item(row) if len(members) > 1 else 0]

    def unfinished(self) -> np.ndarray:
        return np.flatnonzero(self.to_move != NOBODY)

    def copy(self) -> "States":
        return self._with_arrays(
            self.records.view(np.uint8).copy().view(self.records.dtype), self.logs.copy()
        )

    def copies(self, rows: np.ndarray) -> "States":
        rows = self.checked(rows)
        size = self.logs.shape[1] and self.ruleset.log_size
        logs, used = np.zeros((len(rows), size), np.uint32), self.logs_in_use(rows)
        logs[:, : used.shape[1]] = used[rows]
        return self._with_arrays(self.records.take(rows), logs)

    def read_only_copy(self) -> "States":
        """Make a fast copy for reading only. The copy's logs have no room for another move."""
        return self._with_arrays(self.records.take(np.arange(len(self))), self.logs_in_use().copy())

    def put(self, rows: np.ndarray, source: "States", source_rows: np.ndarray) -> None:
        self.records[rows] = source.records.take(source_rows)
        if self.logs.shape[1]:
            used = source.logs_in_use(source_rows)
            self.logs[rows, : used.shape[1]] = used[source_rows]

    def logs_in_use(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return a view of all the logs, cut to the length of the longest log among `rows`."""
        return self.logs[:, : self.logs[rows, : USED + 1].max(initial=1)]

    def _with_arrays(self, records: np.ndarray, logs: np.ndarray) -> "States":
        other = object.__new__(States)
        vars(other).update(vars(self), records=records, logs=logs)
        return other

    def checked(self, rows: np.ndarray) -> np.ndarray:
        return _indices("a game's index", rows, len(rows), len(self))

    def viewers(self, seats: Any) -> np.ndarray:
        """Return one seat for each game, given either a single seat or an array of seats.

        The array may be a step's `to_move`: in a finished game, `NOBODY` is replaced by seat 0.
        """
        if np.ndim(seats) == 0:
            seat = whole_number("seat", np.asarray(seats).item(), 0, self.ruleset.num_players - 1)
            return np.full(len(self), seat)
        seats = integers("seats", seats, len(self))
        return np.where((seats == NOBODY) & (self.to_move == NOBODY), 0, seats)

    def deal(self, rows: np.ndarray, keys: np.ndarray) -> None:
        rows, keys = self.checked(rows), checked_keys(keys, len(rows))
        kernels.deal(self.game)(self.records, self.logs, self.blanks, rows, keys)

    def start_from(self, rows: np.ndarray, positions: np.ndarray, keys: np.ndarray) -> None:
        """Start games from the records of loaded positions. `keys` determine the future draws."""
        rows, keys = self.checked(rows), checked_keys(keys, len(rows))
        self.records[rows] = positions
        kernels.start_from(self.game)(self.records, self.logs, rows, keys)

    def play(self, rows: np.ndarray, actions: np.ndarray, *, forfeit: bool = False) -> np.ndarray:
        """Make a move in each game, and return the rewards, `[rows, seats]`.

        An illegal move raises an error before any game has changed. With `forfeit=True`, an illegal
        move ends its game instead.
        """
        rows = self.checked(rows)
        actions = self.checked_actions(rows, actions)
        if not forfeit:
            self.require_legal(rows, actions)
        rewards = np.empty((len(rows), self.ruleset.num_players), np.float32)
        kernels.play(self.game)(self.records, self.logs, rows, actions, rewards)
        return rewards

    def are_legal(self, rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Return whether each int64 action is legal. An action may be outside the action space."""
        inside = actions.clip(0, self.ruleset.action_count - 1)
        words = self.records["moves"][rows, inside >> 6]
        return np.asarray((inside == actions) & (words >> (inside & 63) & 1 == 1))

    def require_legal(self, rows: np.ndarray, actions: np.ndarray) -> None:
        """Raise `IllegalMoveError` if an action is illegal.

        The rows must come from `checked`, and the actions from `checked_actions`.
        """
        wrong = kernels.first_illegal(self.game)(self.records, rows, actions)
        if wrong >= 0:
            raise self.illegal_move(rows[wrong], actions[wrong], f"game {rows[wrong]}: ")

    def checked_actions(self, rows: np.ndarray, actions: object) -> np.ndarray:
        """Check that each row has one action from the action space, and return them as int64."""
        given = np.asarray(actions)
        checked = integers("actions", given, len(rows))
        limit = self.ruleset.action_count
        if not _are_below(checked, limit):
            wrong = np.argmax(checked.view(np.uint64) >= limit)
            raise IllegalMoveError(
                f"game {rows[wrong]}: action {given[wrong]} is outside the action space "
                f"(0 to {limit - 1})"
            )
        return checked

    def observe(
        self, rows: np.ndarray, seats: np.ndarray | None = None, dtype: np.dtype = FLOAT32
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the observations and int8 action masks of `seats`, or of the current players.

        `dtype` must come from `observing.checked_dtype`.
        """
        rows = self.checked(rows)
        observations = np.empty((len(rows), self.ruleset.layout.size), dtype)
        masks = np.empty((len(rows), self.ruleset.action_count), np.int8)
        seats = self._seats(rows, seats)
        kernels.observe(self.game, dtype)(self.records, self.logs, rows, seats, observations, masks)
        return observations, masks

    def reveal(self, rows: np.ndarray, seats: np.ndarray | None = None) -> np.ndarray:
        """Return observations followed by the hidden fields, for `seats` or the current players."""
        return self._revealed(rows, seats, self.ruleset.layout.size)

    def hidden_features(self, rows: np.ndarray, seats: np.ndarray | None = None) -> np.ndarray:
        """Return only the hidden fields. A field that lists the seats starts at the observer."""
        return self._revealed(rows, seats, 0)

    def _revealed(self, rows: np.ndarray, seats: np.ndarray | None, seen: int) -> np.ndarray:
        rows = self.checked(rows)
        out = np.empty((len(rows), seen + self.game.observation.HIDDEN.size), np.float32)
        reveal = kernels.reveal(self.game, seen > 0)
        reveal(self.records, self.logs, rows, self._seats(rows, seats), out)
        return out

    def results(self, rows: np.ndarray) -> Results:
        shape = len(rows), self.ruleset.num_players
        results = Results(np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape))
        kernels.results(self.game)(self.records, self.checked(rows), *results)
        return results

    def resample(self, rows: np.ndarray, keys: np.ndarray, seats: np.ndarray | None = None) -> None:
        """Deal again everything that `seats`, or the current players, have not seen.

        The future draws are replaced too.
        """
        rows = self.checked(rows)
        keys = checked_keys(keys, len(rows))
        kernels.resample(self.game)(self.records, self.logs, rows, self._seats(rows, seats), keys)

    def _seats(self, rows: np.ndarray, seats: np.ndarray | None) -> np.ndarray:
        if seats is None:
            return np.maximum(self.to_move[rows], 0, dtype=np.int64)
        return _indices("a seat", seats, len(rows), self.ruleset.num_players)

    def load(self, row: int, position: object, key: np.uint64) -> None:
        """Validate a position and put it in a row. `key` determines the future draws."""
        if len(self.ruleset.members) > 1:
            raise InputError(
                "a position does not say which of the variants it belongs to: load it into an "
                "environment that has that game's options, or use a copy or a snapshot"
            )
        notation, options = self.game.notation, self.ruleset_of(row).options
        name = position.get("game", self.game.name) if isinstance(position, Mapping) else None
        if isinstance(position, Mapping) and not (isinstance(name, str) and name == self.game.name):
            raise InputError(f"this position is for the game {shown(name)}, not {self.game.name}")
        keys = notation.keys(options) if hasattr(notation, "keys") else notation.KEYS
        checked = with_keys("a position", position, ("game", *keys))
        loaded, first = States(self.ruleset, 1), np.zeros(1, np.int64)
        notation.read(checked, options, loaded.fields(0))
        if loaded.to_move[0] != NOBODY:
            loaded.start_from(first, loaded.records, np.array([key], np.uint64))
        if not loaded.records["moves"].any():
            raise InputError("the position has no legal move left")
        self.put(first + self._row(row), loaded, first)

    def position(self, row: int) -> Position:
        written = self.game.notation.write(self.fields(row), self.ruleset_of(row).options)
        return {"game": self.game.name, **written}

    def legal_actions(self, row: int) -> list[int]:
        words = self.records["moves"][self._row(row)].view(np.uint8)
        actions: list[int] = np.unpackbits(words, bitorder="little").nonzero()[0].tolist()
        return actions

    def legal_moves(self, row: int) -> dict[int, str]:
        """Return a dict from each legal action to the move's name."""
        state, options = self.fields(row), self.ruleset_of(row).options
        name = self.game.notation.move_name
        return {action: name(state, options, action) for action in self.legal_actions(row)}

    def action_name(self, row: int, action: object) -> str:
        number = whole_number("an action", action, 0, self.ruleset.action_count - 1)
        if number not in self.legal_actions(row):
            raise self.illegal_move(row, number)
        return self.game.notation.move_name(self.fields(row), self.ruleset_of(row).options, number)

    def action_id(self, row: int, name: object) -> int:
        actions = {move: action for action, move in self.legal_moves(row).items()}
        if isinstance(name, str) and name in actions:
            return actions[name]
        raise self.illegal_move(row, name)

    def illegal_move(self, row: int, move: object, prefix: str = "") -> IllegalMoveError:
        what = f"{prefix}{'move' if isinstance(move, str) else 'action'} {shown(move)} is illegal"
        if self.to_move[row] == NOBODY:
            return IllegalMoveError(f"{what}: the game is over")
        legal = ", ".join(f"{action} ({name})" for action, name in self.legal_moves(row).items())
        return IllegalMoveError(f"{what} for seat {self.to_move[row]}; legal moves: {legal}")

    def fields(self, row: int) -> State:
        row = self._row(row)
        return _Fields(self.records[row : row + 1])

    def _row(self, row: int) -> int:
        if type(row) is int and 0 <= row < len(self.records):
            return row
        return whole_number("a game's index", row, 0, len(self) - 1)


def blank_states(ruleset: Ruleset) -> np.ndarray:
    """Return an array of one state, which holds the options but no position."""
    return _variants_states(ruleset) if ruleset.variants else _blank_state(ruleset)


@functools.lru_cache(16)
def _variants_states(ruleset: Ruleset) -> np.ndarray:
    content = bytearray().join(_blank_state(member).tobytes() for member in ruleset.members)
    records = np.frombuffer(content, ruleset.game.rules.STATE)
    records["variant_index"] = np.arange(len(records))
    return records


def _blank_state(ruleset: Ruleset) -> np.ndarray:
    records = np.zeros(1, ruleset.game.rules.STATE)
    state = _Fields(records)
    state.to_move = state.offender = NOBODY
    state.num_players = whole_number("num_players", ruleset.num_players, 1, MAX_SEATS)
    whole_number(
        f"the action_count of {ruleset.game.name}", ruleset.action_count, 1, 64 * len(state.moves)
    )
    state.winner_takes_all = getattr(ruleset.options, "reward", None) == "win"
    ruleset.game.rules.configure(state, ruleset.options)
    return records


def bytes_for(ruleset: Ruleset, count: int, *, steps_held: int, itemsize: int = 4) -> int:
    """Estimate the memory for `count` games and for `steps_held` sets of a step's arrays.

    `itemsize` is the number of bytes in one value of an observation.
    """
    step = itemsize * ruleset.layout.size + ruleset.action_count + 4 * ruleset.num_players + 32
    logs = 4 * _log_size(ruleset, lean=True) * (1 + (ruleset.position_size < ruleset.layout.size))
    return int(count) * (2 * ruleset.game.rules.STATE.itemsize + logs + int(steps_held) * step)


def _log_size(ruleset: Ruleset, lean: bool) -> int:
    return 0 if lean and not ruleset.game.history.NEEDED_IN_BATCHES else ruleset.log_size


def check_fits(ruleset: Ruleset, count: int, *, steps_held: int, itemsize: int = 4) -> None:
    require_memory(
        bytes_for(ruleset, count, steps_held=steps_held, itemsize=itemsize),
        f"num_envs={figure(Decimal(int(count)), '.0f')} games of {ruleset.game.name}",
    )


def checked_keys(keys: np.ndarray, count: int) -> np.ndarray:
    if keys.shape != (count,):
        raise InputError(f"expected {count} keys, not an array of shape {keys.shape}")
    return for_kernels(keys, np.uint64)


def integers(what: str, values: object, count: int) -> np.ndarray:
    """Check that `values` are `count` integers of any integer dtype, and return them as int64."""
    given = np.asarray(values)
    if given.shape != (count,):
        raise InputError(f"expected {what} of shape {(count,)}, not {given.shape}")
    if given.dtype.kind not in "iu":
        raise InputError(f"{what} must be integers, not {given.dtype}")
    return for_kernels(given, np.int64)


def for_kernels(values: np.ndarray, dtype: type) -> np.ndarray:
    """Return the values as a contiguous, aligned and writable array, as kernels require."""
    array: np.ndarray = np.asarray(values, dtype)
    return array if array.flags.carray else array.copy()


def _are_below(indices: np.ndarray, limit: int) -> bool:
    """Return whether all the indices are from 0 to `limit - 1`.

    Viewed as unsigned, a negative index is a huge number, so one comparison is enough. On a short
    array, `argmax` is much faster than `max`.
    """
    unsigned = indices.view(np.uint64)
    return not len(unsigned) or unsigned.item(unsigned.argmax()) < limit


def _indices(what: str, values: np.ndarray, count: int, limit: int) -> np.ndarray:
    indices = for_kernels(values, np.int64)
    if indices.shape != (count,) or not _are_below(indices, limit):
        raise InputError(f"{what} must be from 0 to {limit - 1}, one for each of {count} games")
    return indices


class _Fields:
    """Wraps an array of one state, so that its fields are attributes, as in compiled code."""

    def __init__(self, records: np.ndarray) -> None:
        vars(self)["_records"] = records

    def __getattr__(self, name: str) -> Any:
        # Indexing the array is much faster than reading a field of a NumPy record.
        values = self._records[name]
        return values.item() if values.ndim == 1 else values[0]

    def __setattr__(self, name: str, value: Any) -> None:
        self._records[0][name] = value
