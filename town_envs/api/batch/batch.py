"""The batch, which steps many games at once."""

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

# Float32 observations of more bytes than this are written without using the processor's cache.
LARGEST_CACHED = 16_000_000


class Step(NamedTuple):
    """What a batch's `reset`, `step` and `restore` return. Each array has one row per game.

    If a game has just ended and has been restarted, `observation`, `action_mask` and `to_move`
    describe the new game, while `rewards`, `terminated` and `illegal` describe the game that ended.

    Attributes:
        observation: float32 or uint8 `[num_envs, observation_size]`. The observation of the seat to
            move.
        action_mask: int8 `[num_envs, num_actions]`. An entry is 1 if the action is legal, and 0
            otherwise.
        to_move: int64 `[num_envs]`. The current player's seat, or -1 in a finished game that was
            not restarted.
        rewards: float32 `[num_envs, num_players]`. The reward of each seat for this step.
        terminated: bool `[num_envs]`. Whether the game has ended.
        illegal: bool `[num_envs]`. Whether an illegal action ended the game.
    """

    observation: np.ndarray
    action_mask: np.ndarray
    to_move: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    illegal: np.ndarray


class RandomActions:
    """Samples a uniformly random legal action for each game of a batch.

    The samples have their own random stream, so sampling does not change what the games draw.
    """

    def __init__(self, states: States, pool: ThreadPool, seed: int | None) -> None:
        self._states, self._pool = states, pool
        self.seed(seed)

    def seed(self, seed: int | None) -> None:
        self._key, self._calls = seed_key(seed, "samples"), 0

    def sample(self) -> np.ndarray:
        """Return a random legal action for each game, or 0 for a finished game."""
        states, actions = self._states, np.empty(len(self._states), np.int64)
        self._calls += 1
        sample = kernels.sample(states.game)
        self._pool.run(sample, states.records, self._key, self._calls, actions)
        return actions


class Batch:
    """Many games that are stepped together. Make a batch with `town_envs.batch(...)`.

    You play every seat. In each game, the observation and the action mask belong to the seat that
    is to move. Call `reset` before the first step. The methods that need a game raise `ValueError`
    if you call them before `reset` or after `close`.

    A batch can be used in a `with` statement, can be pickled, and keeps working in a forked child
    process. If several threads call the same batch, the calls run one after another.

    Args:
        game: The game's name or id, such as `"town66"` or `"town66-v0"`.
        num_envs: The number of games.
        seed: A non-negative integer that determines the deals, the draws and the results of
            `sample_actions`. With `None`, they differ on every run.
        threads: The number of threads that share the work of each step, from 1 to 256. The batch
            uses at most one thread for every 128 games. The results do not depend on the number of
            threads.
        copy: Whether each step returns new arrays. `False` is faster, but each step then overwrites
            the arrays that the previous step returned.
        on_illegal: What happens after an action that the action mask forbids. `"raise"` raises
            `ValueError`, and no game moves. `"end"` ends that game, sets `Step.illegal`, and warns
            the first time. The seat that made the illegal move then gets a reward of -1 (0 in a
            solo game), and the other seats get 0.
        auto_reset: Whether a game that ends is replaced by a new deal in the same step. With
            `False`, a finished game stays finished: its action is ignored, its action mask and
            rewards are 0, `to_move` is -1, `terminated` stays true, and its observation is the
            observation of seat 0.
        dtype: The dtype of the observations, `np.float32` or `np.uint8`. A uint8 observation holds
            `round(255 * value)`, and needs a quarter of the memory.
        **options: The game's options, and `variants`.

    Attributes:
        num_envs: The number of games.
        num_players: The number of seats in each game.
        num_actions: The size of the action space.
        observation_size: The length of one observation.
        observation_layout: The fields of an observation, by name. Printing the layout gives a table
            of the fields.

    Raises:
        ValueError: If the game or an option is unknown, if an argument has a wrong value, or if the
            batch would not fit in memory.

    Example:
        >>> import town_envs
        >>> with town_envs.batch("town66", num_envs=64, seed=0, num_players=3) as games:
        ...     step = games.reset()
        ...     step = games.step(games.sample_actions())
        >>> step.rewards.shape
        (64, 3)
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
            # Only observations with `history` need the logs of finished games.
            self._ended.logs = self._ended.logs[:, :0].copy()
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
        """A dict of all the game's options, including the options that have default values."""
        return self.ruleset.option_values()

    def reset(self, seed: int | None = None, positions: Sequence[Position] | None = None) -> Step:
        """Start all the games again, from new deals or from given positions.

        Args:
            seed: A non-negative integer that replaces the batch's seed. With `None`, the batch
                continues its random stream, and so deals new games.
            positions: One position for each game, in the form that `position` returns. With `None`,
                the games are dealt at random.

        Returns:
            The first step, in which all rewards are 0.

        Raises:
            ValueError: If the seed or a position is not valid, or if the batch is closed.
        """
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
        """Make one move in each game.

        If the rules of a game that you added raise an exception, this method raises the same
        exception, and you must then reset the batch.

        Args:
            actions: Integers `[num_envs]`. The action of the current player in each game.
            active: bool `[num_envs]`. Only the games whose entry is true make a move. The other
                games ignore their actions and stay unchanged. With `None`, every game moves.

        Returns:
            The observations, action masks and rewards after the moves.

        Raises:
            ValueError: If an array has the wrong shape or dtype, if an action is outside the action
                space, or if an action is illegal and `on_illegal` is `"raise"`. No game has moved
                when this error is raised.
        """
        with self.lock:
            states, has_illegal = self.started(), np.zeros(1, np.bool_)
            moves = integers("actions", actions, self.num_envs)
            active = self._all_active if active is None else self._flags("active", active)
            give_orders = kernels.give_orders(states.game)
            self._pool.run(give_orders, states.records, moves, active, self._orders, has_illegal)
            if has_illegal[0]:
                rows = np.flatnonzero(active & (states.to_move != NOBODY))
                moves = states.checked_actions(rows, np.asarray(actions)[rows])
                if self._illegal_actions.end_the_game:
                    self._illegal_actions.warn_once()
                else:
                    states.require_legal(rows, moves)
            return self._advance()

    def sample_actions(self) -> np.ndarray:
        """Choose a legal action for each game, uniformly at random.

        Returns:
            int64 `[num_envs]`. A finished game gets action 0.
        """
        with self.lock:
            self.started()
            return self._random.sample()

    def snapshot(self, rows: Any = None) -> np.ndarray:
        """Save games as rows of bytes, which `restore` can put into a batch.

        A snapshot is an exact copy of a game, including the hidden tiles and the future draws. For
        a search that does not cheat, call `resample` after `restore`. A snapshot works only in a
        batch of the same game, with the same options, in the same release of Town Envs.

        Args:
            rows: The games to save, as a list of indices or as one bool for each game. With `None`,
                all the games are saved.

        Returns:
            uint8 `[number of saved games, snapshot size]`. You may index, repeat and stack the
            rows.

        Raises:
            ValueError: If `rows` names a game that does not exist.
        """
        with self.lock:
            self.started()
            return self._snapshots.take(self._chosen(rows))

    def restore(self, saved: Any, rows: Any = None) -> Step:
        """Replace games of this batch with snapshots.

        If you replace all the games, you do not need to call `reset` first. If `auto_reset` is on,
        a snapshot of a finished game is reported as terminated and is restarted at once.

        Each snapshot has a checksum, which detects accidental changes but not deliberate forgery.
        Restore only snapshots that you trust.

        Args:
            saved: uint8 `[number of replaced games, snapshot size]`. Rows that `snapshot` returned.
            rows: The games to replace, as a list of distinct indices or as one bool for each game.
                With `None`, all the games are replaced.

        Returns:
            A step that shows all the games of the batch, and in which all rewards are 0.

        Raises:
            ValueError: If a snapshot was changed, if a snapshot comes from another game, other
                options or another release, or if the number of snapshots does not match `rows`.

        Example:
            >>> import town_envs
            >>> games = town_envs.batch("town66", num_envs=4, seed=0)
            >>> step = games.reset()
            >>> copies = town_envs.batch("town66", num_envs=40, auto_reset=False)
            >>> step = copies.restore(games.snapshot().repeat(10, axis=0))
            >>> copies.resample(seed=1)
        """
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
        """Replace each game with a determinization for the current player.

        Everything that the current player has not seen is dealt again at random, including the
        future draws. Each game gets a different sample. The observation and the action mask of the
        current player stay the same, and finished games do not change.

        Args:
            seed: A non-negative integer that determines the samples. With `None`, the samples
                differ on every call.
            rows: The games to resample, as a list of distinct indices or as one bool for each game.
                With `None`, all the games are resampled.

        Raises:
            ValueError: If the seed is not valid, or if `rows` names a game twice or names a game
                that does not exist.
        """
        with self.lock:
            states, rows = self.started(), self._chosen(rows, distinct=True)
            resample, key = kernels.resample(states.game), seed_key(seed, "resample")
            self._pool.run(resample, states.records, states.logs, rows, key, count=len(rows))

    def observe(self, seats: Any) -> np.ndarray:
        """Return the observation of a chosen seat in each game.

        Args:
            seats: One seat for all the games, or integers `[num_envs]` with one seat for each game,
                such as a step's `to_move`.

        Returns:
            An array `[num_envs, observation_size]` of the batch's `dtype`.

        Raises:
            ValueError: If a seat does not exist.
        """
        with self.lock:
            states = self.started()
            return states.observe(self._rows, states.viewers(seats), self._dtype)[0]

    def final_observation(self, i: int, seat: int | None = None) -> np.ndarray:
        """Return the last observation of a game that ended in the latest step.

        Args:
            i: The index of a game that the latest step reports as terminated.
            seat: The seat whose observation you want. By default it is the seat that made the last
                move.

        Returns:
            An array `[observation_size]` of the batch's `dtype`.

        Raises:
            ValueError: If the latest step does not report the game as terminated, or if the seat
                does not exist.
        """
        with self.lock:
            row = self._ended_row(i)
            viewer = self._ended_by[row] if seat is None else seat
            seats = np.array([whole_number("seat", viewer, 0, self.num_players - 1)])
            observation: np.ndarray = self._ended.observe(np.array([row]), seats, self._dtype)[0][0]
            return observation

    def final_position(self, i: int) -> Position:
        """Return the last position of a game that ended in the latest step.

        Args:
            i: The index of a game that the latest step reports as terminated.

        Returns:
            The position, in the same form as `position` returns.

        Raises:
            ValueError: If the latest step does not report the game as terminated.
        """
        with self.lock:
            return self._ended.position(self._ended_row(i))

    def scores(self) -> np.ndarray:
        """Return the current score of each seat in each game, for example for reward shaping.

        Returns:
            int64 `[num_envs, num_players]`. If the latest step restarted a game, its row has the
            scores of the new game.

        Raises:
            ValueError: If the batch has not been reset, or is closed.
        """
        with self.lock:
            return self.started().results(self._rows).scores

    def position(self, i: int) -> Position:
        """Return the whole position of one game, including the hidden information.

        Args:
            i: The game's index.

        Returns:
            A dict that can be written as JSON, and that `reset` accepts in `positions`.

        Raises:
            ValueError: If the batch has no game with this index.
        """
        with self.lock:
            return self.started().position(i)

    def options_of(self, i: int) -> dict[str, Any]:
        """Return every option of one game, including those that its variant sets.

        Args:
            i: The game's index.

        Returns:
            The options of the game that is at that index now. After a restart, they are the
            options of the new game.

        Raises:
            ValueError: If `i` is out of range, or if `reset` has not been called.
        """
        with self.lock:
            return self.started().ruleset_of(i).option_values()

    def action_name(self, i: int, action: int) -> str:
        """Return the name of a legal action in one game.

        Args:
            i: The game's index.
            action: An action that is legal in that game now.

        Returns:
            The move's name, such as `"place E4 1,0"`.

        Raises:
            ValueError: If the batch has no game with this index, or if the action is illegal.
        """
        with self.lock:
            return self.started().action_name(i, action)

    def action_id(self, i: int, name: str) -> int:
        """Return the action number of a legal move in one game.

        Args:
            i: The game's index.
            name: The move's name, as `action_name` returns it.

        Returns:
            The action.

        Raises:
            ValueError: If the batch has no game with this index, or if no legal move has this name.
        """
        with self.lock:
            return self.started().action_id(i, name)

    def state(self, seats: Any = 0) -> np.ndarray:
        """Return a seat's observation followed by all the hidden information, for each game.

        Use these vectors as the input of a centralised critic, or as targets for predicting hidden
        tiles.

        Args:
            seats: One seat for all the games, or integers `[num_envs]` with one seat for each game,
                such as a step's `to_move`.

        Returns:
            float32 `[num_envs, state size]`, even if the batch's `dtype` is uint8.

        Raises:
            ValueError: If a seat does not exist.
        """
        with self.lock:
            states = self.started()
            return states.reveal(self._rows, states.viewers(seats))

    def close(self) -> None:
        """Stop the batch's threads. A closed batch cannot be used again."""
        with self.lock:
            self._closed = True
            self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        # Copy now, because pickle reads the arrays later, when another thread may be stepping.
        with self.lock:
            return deepcopy(vars(self) | {"lock": None, "_reused": None})

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, lock=fork_safe_lock())

    def started(self) -> States:
        """Return the internal array of games, for use by this package's agents.

        Returns:
            The games themselves, not a copy.

        Raises:
            ValueError: If the batch has not been reset, or is closed.
        """
        self._require_open()
        if not self._started:
            raise not_reset_yet()
        return self.states

    def _require_open(self) -> None:
        if self._closed:
            raise OutOfOrderError("this batch is closed")

    def _advance(self, saved: np.ndarray = kernels.NONE_SAVED) -> Step:
        """Carry out each game's order in `_orders`, and return the resulting step."""
        step = self._reused or self._new_step()
        states, ended = self.states, self._ended
        games = states.records, states.logs, ended.records, ended.logs, self._ended_by, self._orders
        advance = kernels.advance(self.states.game, self._dtype, self._streams)
        try:
            self._pool.run(advance, *games, states.blanks, saved, self._auto_reset, *step)
        except Exception:
            self._started = False  # An error in the rules may have left some moves half made.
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
        """Convert `rows`, which is None, indices or one bool for each game, to indices."""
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
