"""The base class of the vector environments for Gymnasium and for Stable-Baselines3."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from town_envs.api.batch.batch import RandomActions
from town_envs.api.batch.buffers import Buffers
from town_envs.api.misuse import IllegalActions, not_reset_yet
from town_envs.api.opponents.seating import Options, Seating, Seeds
from town_envs.api.single.gymnasium_env import SoloEnv
from town_envs.api.single.rendering import FRAMES_PER_SECOND, RENDER_MODES
from town_envs.api.spaces import vector_space
from town_envs.api.vector import kernels
from town_envs.api.vector.kernels import DONE, EPISODE, ILLEGAL
from town_envs.checks import flag, one_of, whole_number
from town_envs.core.game import Position
from town_envs.core.observing import checked_dtype
from town_envs.core.state import NOBODY
from town_envs.core.states import integers
from town_envs.jit.thread_pool import ThreadPool

_FRAME_MODES = [mode for mode in RENDER_MODES if mode != "human"]
_NO_LIMIT = np.iinfo(np.int64).max

# The methods and attributes of a single environment that each game of a vector also offers.
_SINGLE_NAMES = (
    *("observation", "action_masks", "legal_moves", "action_name", "action_id", "scores", "ranks"),
    *("position", "state", "render", "seat", "options", "state_space", "action_space"),
)


class Turn(NamedTuple):
    """The result of one step in all the games."""

    observations: np.ndarray
    masks: np.ndarray  # This array may have no columns if games restart in the step that ends them.
    rewards: np.ndarray
    flags: np.ndarray  # terminated, truncated, illegal and done, each `[games]`
    final_observations: Any  # the last observations of the games that this step ended and restarted


class SeatedBatch:
    """The methods that the Gymnasium and Stable-Baselines3 vector environments both have.

    The methods that need games raise `ValueError` if you call them before `reset`.

    Args:
        seating: The games, with the opponents and your seat in each game.
        on_illegal: Whether an illegal action ends its game (`"end"`) or raises an error
            (`"raise"`).
        render_mode: What `render` produces for each game: `"ansi"`, `"svg"`, `"rgb_array"` or
            `None`.
        spectator: Whether `render` also shows the hidden information.
        max_episode_steps: The number of your moves after which a game is truncated. `None` and -1
            both mean that there is no limit.
        dtype: The dtype of the observations, `np.float32` or `np.uint8`.

    Attributes:
        observation_layout: The fields of an observation, by name.
        render_mode: The render mode that the environment was made with.
        spectator: Whether `render` also shows the hidden information.
    """

    render_mode: str | None
    _restarts_at_once: bool  # whether a game restarts in the step that ends it, or in the next step

    def __init__(
        self,
        seating: Seating,
        on_illegal: str = "end",
        *,
        render_mode: str | None = None,
        spectator: bool = False,
        max_episode_steps: int | None = None,
        dtype: Any = np.float32,
    ) -> None:
        self.seating, self.states = seating, seating.states
        ruleset, count = self.states.ruleset, len(self.states)
        self.observation_layout = ruleset.layout
        self.render_mode = render_mode
        if render_mode is not None:
            self.render_mode = one_of("render_mode", render_mode, _FRAME_MODES)
        self.spectator = flag("spectator", spectator)
        self._limit = _NO_LIMIT
        if max_episode_steps not in (None, -1):  # In Gymnasium both values mean "no limit".
            self._limit = whole_number("max_episode_steps", max_episode_steps, 1, _NO_LIMIT)
        self._dtype = checked_dtype(dtype, ruleset)
        self._observation_space = vector_space(ruleset.layout, self._dtype)
        self._observations = Buffers((count, ruleset.layout.size), self._dtype)
        # The step of a `VecEnv` returns no masks, so they are computed only in `action_masks`.
        mask_size = 0 if self._restarts_at_once else ruleset.action_count
        self._masks = Buffers((count, mask_size), np.int8)
        self._rows = np.arange(count)
        self._illegal_actions = IllegalActions(on_illegal)
        self._random = RandomActions(self.states, ThreadPool(1, count), None)
        self._started = False
        self._episode_stats = np.zeros(count, EPISODE)
        # A step that restarts a game produces two observations: the last observation of the old
        # game and the first observation of the new game.
        spare = count if self._restarts_at_once else 0
        self._lasts = Buffers((spare, ruleset.layout.size), self._dtype)
        self._first_masks = np.zeros((spare, ruleset.action_count), np.int8)
        self._own_attributes: dict[str, dict[int, Any]] = {}

    def action_masks(self) -> np.ndarray:
        """Return the action mask of each game.

        Returns:
            bool `[num_envs, number of actions]`, which is true for each legal action.
        """
        self._require_games()
        masks = np.empty((len(self._rows), self.states.ruleset.action_count), np.int8)
        kernels.write_masks(self.states.game)(self.states.records, masks)
        return masks.view(np.bool_)

    def sample_actions(self) -> np.ndarray:
        """Choose a legal action for each game, uniformly at random.

        Returns:
            int64 `[num_envs]`. A finished game gets action 0.
        """
        self._require_games()
        return self._random.sample()

    def position(self, i: int) -> Position:
        """Return the whole position of one game, including the hidden information.

        Args:
            i: The game's index.

        Returns:
            A dict that can be written as JSON.

        Raises:
            ValueError: If there is no game with this index.
        """
        self._require_games()
        return self.states.position(i)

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
        self._require_games()
        return self.states.ruleset_of(i).option_values()

    def state(self, seats: Any = None) -> np.ndarray:
        """Return a seat's observation followed by all the hidden information, for each game.

        Args:
            seats: One seat for all the games, or integers `[num_envs]` with one seat for each game.
                By default each game uses your own seat.

        Returns:
            float32 `[num_envs, state size]`.

        Raises:
            ValueError: If a seat does not exist.
        """
        self._require_games()
        viewers = self.seating.seats if seats is None else self.states.viewers(seats)
        return self.states.reveal(self._rows, viewers)

    def _require_games(self) -> None:
        if not self._started:
            raise not_reset_yet()

    def _metadata(self) -> dict[str, Any]:
        return {"render_modes": _FRAME_MODES.copy(), "render_fps": FRAMES_PER_SECOND}

    def _observe(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.seating.observe(rows, self._dtype)

    def _restart(self, rows: np.ndarray, seed: Seeds, options: Options | Sequence[Options]) -> None:
        if len(rows) < len(self._rows):
            self._require_games()
        self.seating.restart(rows, seed, options)
        first_seed = seed[0] if isinstance(seed, Sequence) and seed else seed
        if isinstance(first_seed, int) and len(rows) == len(self._rows):
            self._random.seed(first_seed)
        self._episode_stats[rows] = 0
        self._started = True

    def _step(self, actions: Any) -> Turn:
        """Step all the games. If an action is refused or an opponent fails, no game changes."""
        self._require_games()
        count = len(self._rows)
        moves = integers("actions", actions, count)
        rewards, flags = np.empty(count, np.float32), np.empty((4, count), np.bool_)
        if self.seating.policies is None:
            self._check(actions)
            return self._step_through_python(moves, rewards, flags)
        states, seating = self.states, self.seating
        turn = Turn(
            self._observations.take(), self._masks.take(), rewards, flags, self._lasts.take()
        )
        step_all = kernels.step_all(states.game, self._dtype, *self.seating.policies)
        games = (
            states.records,
            states.logs,
            states.blanks,
            seating.seat_records,
            self._episode_stats,
        )
        limits = states.ruleset.action_count, self._limit
        illegal, out = self._illegal_actions, (*turn, self._first_masks)
        while outcome := step_all(*games, moves, *limits, illegal.has_warned, *out):
            if outcome == kernels.NEVER_MOVES:
                self._started = False
                raise seating.never_moves_error(np.flatnonzero(states.to_move == NOBODY)[-1])
            self._check(actions)
            # The user may have turned warnings into errors, so warn before any game changes.
            illegal.warn_once()
        # Copy the rows, because a view would keep the whole array alive.
        if self._restarts_at_once:
            return Turn(*turn[:-1], turn.final_observations[: np.count_nonzero(flags[DONE])].copy())
        return turn

    def _check(self, actions: Any) -> None:
        checked = self.states.checked_actions(self._rows, actions)
        if not self._illegal_actions.end_the_game:
            moving = self._moving()
            self.states.require_legal(self._rows[moving], checked[moving])

    def _moving(self) -> np.ndarray:
        moving: np.ndarray = ~self._episode_stats["done"] | self._restarts_at_once
        return moving

    def _step_through_python(self, moves: np.ndarray, rewards: np.ndarray, flags: Any) -> Turn:
        seating, moving, final_observations = self.seating, self._moving(), None
        # NumPy copies bytes faster than records.
        episodes = self._episode_stats.view(np.uint8).copy().view(EPISODE)
        rewards[:] = 0
        with seating.all_or_nothing():
            rewards[moving] = seating.play(self._rows[moving], moves[moving], forfeit=True)
            seating.deal(self._rows[~moving])
            kernels.note_all(self.states.game)(
                self.states.records, episodes, moving, self._limit, rewards, flags
            )
            if flags[ILLEGAL].any():
                self._illegal_actions.warn_once()
            if self._restarts_at_once:
                ended = self._rows[flags[DONE]]
                final_observations = self._observe(ended)[0]
                seating.deal(ended)
        self._episode_stats = episodes
        observations, masks = self._observe(self._rows)
        if self._restarts_at_once:
            self._first_masks[ended] = masks[ended]
        return Turn(observations, masks, rewards, flags, final_observations)

    def _attributes(self, name: str, rows: Sequence[int]) -> list[Any]:
        """Return the attribute `name` of each game in `rows`, as a single environment would."""
        own = self._own_attributes.get(name, {})
        if name in _SINGLE_NAMES:
            settings: dict[str, Any] = {
                "render_mode": self.render_mode,
                "spectator": self.spectator,
            }
            blank, seats = SoloEnv(self.states.ruleset, **settings), self.seating.seats
            return [
                own[row]
                if row in own
                else getattr(blank.showing(self.states, row, seats[row], self._started), name)
                for row in rows
            ]
        shared = "_observation_space" if name == "observation_space" else name
        return [own[row] if row in own else getattr(self, shared) for row in rows]

    def _set_attributes(self, name: str, values: dict[int, Any]) -> None:
        self._own_attributes.setdefault(name, {}).update(values)

    def _call(self, name: str, rows: Sequence[int], *args: Any, **kwargs: Any) -> list[Any]:
        if name not in _SINGLE_NAMES and name not in self._own_attributes:
            calls = ", ".join(each for each in _SINGLE_NAMES if callable(getattr(SoloEnv, each, 0)))
            raise AttributeError(f"the games of a vector environment offer {calls}, but not {name}")
        return [method(*args, **kwargs) for method in self._attributes(name, rows)]
