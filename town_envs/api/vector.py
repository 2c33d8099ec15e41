"""Vector environments: one seat in each of many games."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from town_envs.api.batch import RandomActions
from town_envs.api.misuse import IllegalActions, not_reset_yet, reset_options
from town_envs.api.rendering import FRAMES_PER_SECOND, RENDER_MODES, Renderer
from town_envs.api.seating import Seating
from town_envs.api.spaces import Discrete, vector_space
from town_envs.core.checks import flag, one_of, shown, whole_number
from town_envs.core.crew import Crew
from town_envs.core.game import Position
from town_envs.core.state import NOBODY

_FRAME_MODES = [mode for mode in RENDER_MODES if mode != "human"]


class SeatedBatch:
    """What Gymnasium's and Stable-Baselines3's vector environments share; they differ in resets."""

    def __init__(self, seating: Seating, on_illegal: str) -> None:
        self.seating, self.states = seating, seating.states
        self.observation_layout = self.states.ruleset.layout
        self._rows = np.arange(len(self.states))
        self._illegal_actions = IllegalActions(on_illegal)
        self._random = RandomActions(self.states, Crew(1, len(self.states)), None)
        self._masks: np.ndarray | None = None

    def action_masks(self) -> np.ndarray:
        """Each game's legal actions, as bools."""
        return self._current_masks().astype(np.bool_)

    def sample_actions(self) -> np.ndarray:
        """An action for each game, uniform over its legal moves."""
        self._current_masks()
        actions = self._random.sample()
        actions[self.states.to_move == NOBODY] = 0
        return actions

    def position(self, i: int) -> Position:
        """The whole position of game `i`, hidden parts included."""
        self._current_masks()
        return self.states.position(i)

    def _current_masks(self) -> np.ndarray:
        if self._masks is None:
            raise not_reset_yet()
        return self._masks

    @contextlib.contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """An opponent that fails must not leave half a step behind."""
        before = self.seating.saved() if self.states.ruleset.num_players > 1 else None
        try:
            yield
        except BaseException:
            if before:
                self.seating.restore(before)
            raise

    def _deal(self, rows: np.ndarray) -> None:
        if len(rows):
            self.seating.deal(rows)

    def _play(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rewards in `rows`, and which of all the games an illegal action has ended."""
        rewards = self.seating.play(rows, actions, forfeit=self._illegal_actions.end_the_game)
        illegal = np.zeros(len(self.states), np.bool_)
        illegal[rows] = self.states.records["offender"][rows] != NOBODY
        if illegal.any():
            self._illegal_actions.warn_once()
        return rewards, illegal

    def _observe(self) -> np.ndarray:
        observations, self._masks = self.seating.observe(self._rows)
        return observations


class VectorGames(SeatedBatch, VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """Gymnasium's vector environment. A finished game restarts on the next step."""

    def __init__(
        self,
        seating: Seating,
        on_illegal: str = "end",
        render_mode: str | None = None,
        spectator: bool = False,
    ) -> None:
        super().__init__(seating, on_illegal)
        self.metadata = {
            "autoreset_mode": AutoresetMode.NEXT_STEP,
            "render_modes": _FRAME_MODES,
            "render_fps": FRAMES_PER_SECOND,
        }
        if render_mode is not None:
            self.render_mode = one_of("render_mode", render_mode, _FRAME_MODES)
        self.spectator = flag("spectator", spectator)
        ruleset = self.states.ruleset
        self.num_envs = len(self.states)
        self.single_observation_space = vector_space(ruleset.layout)
        self.single_action_space = Discrete(ruleset.action_count)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """`options` may hold a `position` to start from, and a `reset_mask` of games to restart."""
        seed = None if seed is None else whole_number("seed", seed, 0)
        rows, given = self._rows, reset_options(options)
        if "reset_mask" in given:
            self._current_masks()
            mask = np.asarray(given["reset_mask"])
            if mask.shape != rows.shape or mask.dtype != np.bool_:
                raise ValueError(f"reset_mask must be {len(rows)} bools, not {shown(mask)}")
            rows = rows[mask]
        self.seating.restart(rows, seed, given)
        if seed is not None:
            self._random.seed(seed)
        VectorEnv.reset(self, seed=seed)
        return self._observe(), self._info(np.zeros(self.num_envs, np.bool_))

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        self._current_masks()
        actions = self.states.checked_actions(self._rows, actions)
        was_over = self.states.to_move == NOBODY
        playing = np.flatnonzero(~was_over)
        rewards = np.zeros(self.num_envs, np.float32)
        with self._all_or_nothing():
            rewards[playing], illegal = self._play(playing, actions[playing])
            self._deal(np.flatnonzero(was_over))
        terminated = self.states.to_move == NOBODY
        return self._observe(), rewards, terminated, np.zeros_like(terminated), self._info(illegal)

    def render(self) -> tuple[Any, ...] | None:
        """A frame for each game."""
        if self.render_mode is None:
            warnings.warn("render() needs a render_mode, such as 'ansi'", stacklevel=2)
            return None
        renderer = Renderer(self.states.ruleset, self.render_mode)
        return tuple(
            renderer.render(self.position(i), None if self.spectator else seat)
            for i, seat in enumerate(self.seating.seats.tolist())
        )

    def _info(self, illegal: np.ndarray) -> dict[str, Any]:
        everywhere = np.ones(self.num_envs, np.bool_)
        return {
            "action_mask": self._current_masks().copy(),
            "_action_mask": everywhere,
            "illegal": illegal,
            "_illegal": everywhere.copy(),
        }
