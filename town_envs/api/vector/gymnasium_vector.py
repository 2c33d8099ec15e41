"""Gymnasium's vector environment: one seat in each of many games."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from town_envs.api.misuse import reset_options
from town_envs.api.opponents.seating import Seating
from town_envs.api.single.gymnasium_env import ASSIGNED, drawn_seeds
from town_envs.api.spaces import Discrete
from town_envs.api.vector.base import SeatedBatch
from town_envs.api.vector.kernels import ILLEGAL, TERMINATED, TRUNCATED
from town_envs.checks import InputError, listed, shown, whole_number

Info = dict[str, Any]


class VectorGames(SeatedBatch, VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """A finished game restarts on the next step."""

    _restarts_at_once = False

    def __init__(self, seating: Seating, on_illegal: str = "end", **settings: Any) -> None:
        super().__init__(seating, on_illegal, **settings)
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, **self._metadata()}
        self.num_envs = len(self.states)
        self.single_observation_space = self._observation_space
        self.single_action_space = Discrete(self.states.ruleset.action_count)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        """`options` may hold a `position` to start from, and a `reset_mask` of games to restart."""
        given = reset_options(options)
        restarting = self._reset_mask(given.get("reset_mask", np.ones(self.num_envs, np.bool_)))
        rows = self._rows[restarting]
        if isinstance(seed, list | tuple) or getattr(seed, "ndim", 0) > 0:
            each = listed("seed", seed, self.num_envs, self.num_envs)
            seeds = [None if own is None else whole_number("seed", own, 0) for own in each]
            self._restart(rows, [seeds[row] for row in rows], given)
        elif seed is not None:
            seed = whole_number("seed", seed, 0)
            self._restart(rows, seed, given)
            if restarting.all():
                VectorEnv.reset(self, seed=seed)
        elif self._np_random_seed == ASSIGNED:
            with drawn_seeds(self.np_random, len(rows)) as drawn:
                self._restart(rows, drawn, given)
        else:
            self._restart(rows, None, given)
        observations, masks = self._observe(self._rows)
        return observations, self._info(masks, np.zeros(self.num_envs, np.bool_))

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        observations, masks, rewards, flags, _ = self._step(actions)
        info = self._info(masks, flags[ILLEGAL])
        return observations, rewards, flags[TERMINATED], flags[TRUNCATED], info

    def render(self) -> tuple[Any, ...] | None:
        """A frame for each game."""
        if self.render_mode is None:
            warnings.warn("render() needs a render_mode, such as 'ansi'", stacklevel=2)
            return None
        return self.call("render")

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each game's attribute, or if that is a method its result."""
        rows = range(self.num_envs)
        values = self._attributes(name, rows)
        return tuple(self._call(name, rows, *args, **kwargs) if callable(values[0]) else values)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """One value for all the games, or a list with one for each."""
        if isinstance(values, list | tuple):
            values = listed("values", values, self.num_envs, self.num_envs)
        else:
            values = [values] * self.num_envs
        self._set_attributes(name, dict(enumerate(values)))

    def _reset_mask(self, given: object) -> np.ndarray:
        mask = np.asarray(given)
        if mask.shape != self._rows.shape or mask.dtype != np.bool_:
            raise InputError(f"reset_mask must be {self.num_envs} bools, not {shown(mask)}")
        return mask

    def _info(self, masks: np.ndarray, illegal: np.ndarray) -> Info:
        everywhere = np.empty(self.num_envs, np.bool_)
        everywhere.fill(True)
        return {
            "action_mask": masks,
            "_action_mask": everywhere,
            "illegal": illegal,
            "_illegal": everywhere.copy(),
        }
