"""Many games stepped at once, each for whichever seat is to move."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np

from town_envs.api.batch import kernels
from town_envs.api.batch.buffers import Buffers
from town_envs.api.batch.kernels import DEAL, RESTORE, WAIT
from town_envs.api.batch.snapshots import Snapshots
from town_envs.api.misuse import IllegalActions, OutOfOrderError, not_reset_yet
from town_envs.checks import InputError, flag, listed, whole_number
from town_envs.core.game import Game, Position
from town_envs.core.observing import FLOAT32, MAX_STAGED, checked_dtype
from town_envs.core.rng import derive_keys, seed_key
from town_envs.core.state import NOBODY
from town_envs.core.states import States, check_fits, for_kernels, integers
from town_envs.games import find_game
from town_envs.jit.thread_pool import ThreadPool
from town_envs.system.locks import fork_safe_lock

LARGEST_CACHED = 16_000_000  # bytes of float32 observations; more go past the processor's cache


class Step(NamedTuple):
    """Where a game has just ended and been restarted, the first three fields tell of the new."""

    observation: np.ndarray  # float32 or uint8 [num_envs, observation size]
    action_mask: np.ndarray  # int8 [num_envs, actions]
    to_move: np.ndarray  # int64 [num_envs]
    rewards: np.ndarray  # float32 [num_envs, seats]
    terminated: np.ndarray  # bool [num_envs]
    illegal: np.ndarray  # bool [num_envs]: an illegal action ended the game


class RandomActions:
    """Uniform legal actions for a batch, from a stream apart from the games' own chance."""

    def __init__(self, states: States, pool: ThreadPool, seed: int | None) -> None:
        self._states, self._pool = states, pool
        self.seed(seed)

    def seed(self, seed: int | None) -> None:
        self._key, self._calls = seed_key(seed, "samples"), 0

    def sample(self) -> np.ndarray:
        """A finished game gets 0."""
        states, actions = self._states, np.empty(len(self._states), np.int64)
        self._calls += 1
        sample = kernels.sample(states.game)
        self._pool.run(sample, states.records, self._key, self._calls, actions)
        return actions


class Batch:
    """`num_envs` games, each restarted as it ends unless `auto_reset=False`.

    Results do not depend on `threads`. With `copy=False`, each step overwrites the arrays that the
    one before returned. Calls from several threads take turns.
    """

    def __init__(
        self,
        game: str | Game,
        num_envs: int = 1,
        *,
        seed: int | None = None,
        threads: int = 1,
        copy: bool = True,
        on_illegal: str = "raise",
        auto_reset: bool = True,
        dtype: Any = np.float32,
        **options: Any,
    ) -> None:
        ruleset = self.ruleset = find_game(game).ruleset(**options)
        count = self.num_envs = whole_number("num_envs", num_envs, 1)
        self.num_players, self.num_actions = ruleset.num_players, ruleset.action_count
        self.observation_size = ruleset.layout.size
        self.observation_layout = ruleset.layout
        self._dtype = checked_dtype(dtype, ruleset)
        self._copy, self._auto_reset = flag("copy", copy), flag("auto_reset", auto_reset)
        self._illegal_actions = IllegalActions(on_illegal)
        check_fits(ruleset, count, steps_held=2 if copy else 1, itemsize=self._dtype.itemsize)
        self._pool = ThreadPool(whole_number("threads", threads, 1, 256), count)
        self._key, self._resets = seed_key(seed, "deals"), 0
        self.states = States(ruleset, count, lean=True)
        self._ended = States(ruleset, count, lean=True) if self._auto_reset else self.states
        if self._auto_reset and ruleset.position_size == ruleset.layout.size:
            self._ended.logs = self._ended.logs[:, :0].copy()  # Only `history` would read them.
        self._ended_by = np.full(count, NOBODY, np.int8)
        self._rows, self._all_active = np.arange(count), np.ones(count, np.bool_)
        self._orders = np.empty(count, np.int64)
        self._random = RandomActions(self.states, self._pool, seed)
        self._snapshots = Snapshots(self.states, self._ended_by, self._pool)
        self._observations = Buffers((count, ruleset.layout.size), self._dtype)
        self._masks = Buffers((count, ruleset.action_count), np.int8)
        is_large = self._dtype == FLOAT32 and self._observations.nbytes > LARGEST_CACHED
        self._streams = is_large and ruleset.layout.size <= MAX_STAGED
        self._reused: Step | None = None
        self._started = self._closed = False
        self.lock = fork_safe_lock()

    @property
    def options(self) -> dict[str, Any]:
        """Every option of the game, defaults included."""
        return self.ruleset.option_values()

    def reset(self, seed: int | None = None, positions: Sequence[Position] | None = None) -> Step:
        """Deal every game anew, or start each from a position."""
        with self.lock:
            self._require_open()
            key, number = self._key, self._resets
            if seed is not None:
                key, number = seed_key(seed, "deals"), 0
            keys = derive_keys(derive_keys(key, self._rows), np.array([number]))
            if positions is None:
                self.states.records["rng_key"] = keys
            else:
                self._load(positions, keys)
            if seed is not None:
                self._random.seed(seed)
            self._key, self._resets, self._reused = key, number + 1, None
            self._orders[:] = DEAL if positions is None else WAIT
            return self._advance()

    def step(self, actions: Any, active: Any = None) -> Step:
        """Make one move in every game, or in those that `active` marks."""
        with self.lock:
            states, suspect = self.started(), np.zeros(1, np.bool_)
            moves = integers("actions", actions, self.num_envs)
            active = self._all_active if active is None else self._flags("active", active)
            give_orders = kernels.give_orders(states.game)
            self._pool.run(give_orders, states.records, moves, active, self._orders, suspect)
            if suspect[0]:
                rows = np.flatnonzero(active & (states.to_move != NOBODY))
                moves = states.checked_actions(rows, np.asarray(actions)[rows])
                if self._illegal_actions.end_the_game:
                    self._illegal_actions.warn_once()
                else:
                    states.require_legal(rows, moves)
            return self._advance()

    def sample_actions(self) -> np.ndarray:
        """An action for each game, uniform over its legal moves; 0 for a finished game."""
        with self.lock:
            self.started()
            return self._random.sample()

    def snapshot(self, rows: Any = None) -> np.ndarray:
        """A row of bytes for each game, with its hidden tiles and future chance, for `restore`."""
        with self.lock:
            self.started()
            return self._snapshots.take(self._chosen(rows))

    def restore(self, saved: Any, rows: Any = None) -> Step:
        """Put snapshots in the place of all the games, or of `rows`, and show the whole batch."""
        with self.lock:
            self._require_open()
            rows = self._chosen(rows, distinct=True)
            if len(rows) < self.num_envs:
                self.started()
            verified = self._snapshots.verified(saved, len(rows))
            if rows is self._rows:
                np.subtract(RESTORE, rows, out=self._orders)
            else:
                self._orders[:] = WAIT
                self._orders[rows] = RESTORE - self._rows[: len(rows)]
            return self._advance(verified)

    def resample(self, seed: int | None = None, rows: Any = None) -> None:
        """Determinization: deal again all that each mover has not seen, future chance included."""
        with self.lock:
            states, rows = self.started(), self._chosen(rows, distinct=True)
            resample, key = kernels.resample(states.game), seed_key(seed, "resample")
            self._pool.run(resample, states.records, states.logs, rows, key, count=len(rows))

    def observe(self, seats: Any) -> np.ndarray:
        """Each game as one seat sees it: the same seat in all, or one for each game."""
        with self.lock:
            states = self.started()
            return states.observe(self._rows, states.viewers(seats), self._dtype)[0]

    def final_observation(self, i: int, seat: int | None = None) -> np.ndarray:
        """The last observation of game `i`, which the latest step shows as terminated.

        It is for `seat`, or else for the seat that made the last move.
        """
        with self.lock:
            row = self._ended_row(i)
            viewer = self._ended_by[row] if seat is None else seat
            seats = np.array([whole_number("seat", viewer, 0, self.num_players - 1)])
            observation: np.ndarray = self._ended.observe(np.array([row]), seats, self._dtype)[0][0]
            return observation

    def final_position(self, i: int) -> Position:
        """The last position of game `i`, which the latest step shows as terminated."""
        with self.lock:
            return self._ended.position(self._ended_row(i))

    def scores(self) -> np.ndarray:
        """Each seat's score as the games stand now, for shaping rewards.

        Returns:
            int64 `[num_envs, num_players]`. A game that the latest step restarted has the scores
            of its new deal.

        Raises:
            ValueError: Before the first `reset`, or after `close`.
        """
        with self.lock:
            return self.started().results(self._rows).scores

    def position(self, i: int) -> Position:
        with self.lock:
            return self.started().position(i)

    def action_name(self, i: int, action: int) -> str:
        with self.lock:
            return self.started().action_name(i, action)

    def action_id(self, i: int, name: str) -> int:
        with self.lock:
            return self.started().action_id(i, name)

    def state(self, seats: Any = 0) -> np.ndarray:
        """What `observe(seats)` gives, as float32, followed by all that is hidden."""
        with self.lock:
            states = self.started()
            return states.reveal(self._rows, states.viewers(seats))

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:  # Pickle reads the arrays later, when another thread may be stepping.
            return deepcopy(vars(self) | {"lock": None, "_reused": None})

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, lock=fork_safe_lock())

    def started(self) -> States:
        self._require_open()
        if not self._started:
            raise not_reset_yet()
        return self.states

    def _require_open(self) -> None:
        if self._closed:
            raise OutOfOrderError("this batch is closed")

    def _advance(self, saved: np.ndarray = kernels.NONE_SAVED) -> Step:
        """Carry out the orders, and show every game."""
        step = self._reused or self._new_step()
        states, ended = self.states, self._ended
        games = states.records, states.logs, ended.records, ended.logs, self._ended_by, self._orders
        advance = kernels.advance(self.states.game, self._dtype, self._streams)
        try:
            self._pool.run(advance, *games, saved, self._auto_reset, *step)
        except Exception:
            self._started = False  # A fault in the rules leaves some games half moved.
            raise
        self._started, self._reused = True, None if self._copy else step
        return step

    def _new_step(self) -> Step:
        count = self.num_envs
        seats, rewards = np.empty(count, np.int64), np.empty((count, self.num_players), np.float32)
        flags = np.empty(count, np.bool_), np.empty(count, np.bool_)
        return Step(self._observations.take(), self._masks.take(), seats, rewards, *flags)

    def _load(self, positions: Sequence[Position], keys: np.ndarray) -> None:
        loaded = States(self.ruleset, self.num_envs, lean=True)
        for row, position in enumerate(listed("positions", positions, len(keys), len(keys))):
            try:
                loaded.load(row, position, keys[row])
            except ValueError as error:
                raise InputError(f"position {row}: {error}") from None
        self.states.put(self._rows, loaded, self._rows)

    def _flags(self, name: str, values: Any) -> np.ndarray:
        given = np.asarray(values)
        if given.shape != (self.num_envs,) or given.dtype != np.bool_:
            raise InputError(
                f"{name} must be a bool for each of {self.num_envs} games, not {given.dtype} of "
                f"shape {given.shape}"
            )
        return for_kernels(given, np.bool_)

    def _chosen(self, rows: Any, *, distinct: bool = False) -> np.ndarray:
        """Indices, from indices or from a bool for each game."""
        if rows is None:
            return self._rows
        given = np.atleast_1d(np.asarray(rows))
        if given.dtype == np.bool_:
            return np.flatnonzero(self._flags("rows", given))
        if not given.size:
            return self._rows[:0]
        chosen = self.states.checked(integers("rows", given, given.size))
        if distinct and (counts := np.bincount(chosen)).max() > 1:
            raise InputError(f"rows names game {counts.argmax()} more than once")
        return chosen

    def _ended_row(self, i: int) -> int:
        row = whole_number("a game's index", i, 0, self.num_envs - 1)
        if self._ended_by[row] == NOBODY:
            raise InputError(f"game {row} did not end on the latest step")
        return row
