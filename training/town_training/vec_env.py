"""A Stable-Baselines3 `VecEnv` on the batch."""

import time
import warnings
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from town_envs.api.misuse import reset_options
from town_envs.api.opponents.seating import Seating
from town_envs.api.spaces import Discrete
from town_envs.api.vector.base import SeatedBatch
from town_envs.api.vector.kernels import DONE
from town_envs.checks import listed, whole_number
from town_envs.registration import make_seating, split_settings

Info = dict[str, Any]


class TownVecEnv(SeatedBatch, VecEnv):
    """One seat in each of many games. A finished game restarts within the step.

    Its `info` then has `terminal_observation`, and the `episode` entry of a `Monitor`.
    """

    _restarts_at_once = True

    def __init__(
        self, seating: Seating, on_illegal: str = "end", seed: int | None = None, **settings: Any
    ) -> None:
        SeatedBatch.__init__(self, seating, on_illegal, **settings)
        actions = Discrete(self.states.ruleset.action_count)
        VecEnv.__init__(self, len(self.states), self._observation_space, actions)
        self.metadata = self._metadata()
        self._next_seed = None if seed is None else whole_number("seed", seed, 0)
        self._actions: Any = None
        self._made_at = time.time()

    def seed(self, seed: int | None = None) -> list[int]:
        """Takes effect at the next `reset`. Each game derives its own stream from the one seed."""
        if seed is None:
            seed = int(np.random.randint(2**32, dtype=np.uint32))
        self._next_seed = whole_number("seed", seed, 0)
        return [self._next_seed] * self.num_envs

    def set_options(self, options: list[Info] | Info | None = None) -> None:
        if isinstance(options, list | tuple):
            each = listed("options", options, self.num_envs, self.num_envs)
            super().set_options([dict(reset_options(own)) for own in each])
        else:
            super().set_options(dict(reset_options(options)))

    def reset(self) -> np.ndarray:
        self._restart(self._rows, self._next_seed, self._options)
        self._next_seed = None
        self._reset_options()
        observations, self._first_masks[:] = self._observe(self._rows)
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, _, rewards, flags, lasts = self._step(self._actions)
        dones = flags[DONE]
        ended = dones.nonzero()[0]
        infos: list[Info] = [{} for _ in range(self.num_envs)]
        seconds = time.time() - self._made_at
        columns = [column[ended].tolist() for column in self._episode_columns()]
        ends = zip(ended.tolist(), *columns, lasts, strict=True)
        for row, episode_return, moves, terminated, illegal, last in ends:
            infos[row] = {
                "terminal_observation": last,
                "TimeLimit.truncated": not terminated,
                "episode": {"r": episode_return, "l": moves, "t": seconds},
                "illegal": illegal,
            }
        return observations, rewards, dones, infos

    def _episode_columns(self) -> tuple[np.ndarray, ...]:
        """Whole records would take several times as long to turn into Python's numbers."""
        stats = self._episode_stats
        return stats["cumulative_reward"], stats["moves"], stats["terminated"], stats["illegal"]

    @property
    def reset_infos(self) -> list[Info]:
        """Made on request, since few callers want them and a step would pay for them all."""
        if not self._started:
            return [{} for _ in range(self.num_envs)]
        return [{"action_mask": mask, "illegal": False} for mask in self._first_masks.copy()]

    @reset_infos.setter
    def reset_infos(self, _: list[Info]) -> None:
        """`VecEnv` sets them to empty ones at the start."""

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        if method_name == "action_masks":
            masks = self.action_masks()
            return masks if indices is None else masks[self._indexed(indices)]
        if method_name == "reset":
            return self._reset_some(np.array(self._indexed(indices), np.int64), *args, **kwargs)
        return self._call(method_name, self._indexed(indices), *args, **kwargs)

    def _reset_some(
        self, rows: np.ndarray, *, seed: int | None = None, options: Info | None = None
    ) -> list[tuple[np.ndarray, Info]]:
        seed = None if seed is None else whole_number("seed", seed, 0)
        self._restart(rows, [seed] * len(rows), reset_options(options))
        observations, masks = self._observe(rows)
        return [
            (observation, {"action_mask": mask, "illegal": False})
            for observation, mask in zip(observations, masks, strict=True)
        ]

    def has_attr(self, attr_name: str) -> bool:
        # MaskablePPO asks before every rollout, so this must not visit every game.
        return attr_name == "action_masks" or super().has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._attributes(attr_name, self._indexed(indices))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if indices is None:
            self._own_attributes.pop(attr_name, None)
            setattr(self, attr_name, value)
        else:
            self._set_attributes(attr_name, dict.fromkeys(self._indexed(indices), value))

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Its infos have a `Monitor`'s `episode`, which is what callers ask this for."""
        return [wrapper_class is Monitor] * len(self._indexed(indices))

    def get_images(self) -> list[np.ndarray | None]:
        if self.render_mode != "rgb_array":
            warnings.warn("get_images() needs render_mode='rgb_array'", stacklevel=2)
            return [None] * self.num_envs
        return self._call("render", range(self.num_envs))

    def close(self) -> None:
        """There is nothing to release."""

    def _indexed(self, indices: VecEnvIndices) -> list[int]:
        games = range(self.num_envs)
        return [games[index] for index in self._get_indices(indices)]


def make_vec_env(
    game: str,
    num_envs: int = 1,
    *,
    seed: int | None = None,
    on_illegal: str = "end",
    **settings: Any,
) -> TownVecEnv:
    """`settings` are the game's options, and the settings of Gymnasium's vector environment."""
    of_the_batch, of_the_games = split_settings(settings)
    return TownVecEnv(
        make_seating(game, num_envs, **of_the_games), on_illegal, seed, **of_the_batch
    )
