"""A Stable-Baselines3 `VecEnv` on the batch."""

import time
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from town_envs.api.seating import Seating
from town_envs.api.spaces import Discrete, vector_space
from town_envs.api.vector import SeatedBatch
from town_envs.core.state import NOBODY
from town_envs.registration import make_seating


class TownVecEnv(SeatedBatch, VecEnv):
    """One seat in each of many games. A finished game restarts within the step.

    Its `info` then has `terminal_observation`, and the `episode` entry of a `Monitor`.
    """

    render_mode = None

    def __init__(self, seating: Seating, on_illegal: str = "end", seed: int | None = None) -> None:
        SeatedBatch.__init__(self, seating, on_illegal)
        ruleset, count = self.states.ruleset, len(self.states)
        VecEnv.__init__(self, count, vector_space(ruleset.layout), Discrete(ruleset.action_count))
        self._next_seed = seed
        self._returns, self._lengths = np.zeros(count), np.zeros(count, np.int64)
        self._actions: Any = None
        self.seconds_stepping = 0.0

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Takes effect at the next `reset`. Each game derives its own stream from the one seed."""
        self._next_seed = seed
        return [seed] * self.num_envs

    def reset(self) -> np.ndarray:
        self.seating.restart(self._rows, self._next_seed, self._options[0])
        if self._next_seed is not None:
            self._random.seed(self._next_seed)
        self._next_seed, self._returns[:], self._lengths[:] = None, 0, 0
        self._reset_options()
        return self._observe()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        started = time.perf_counter()
        self._current_masks()
        with self._all_or_nothing():
            step = self._step()
        self.seconds_stepping += time.perf_counter() - started
        return step

    def _step(self) -> VecEnvStepReturn:
        rewards, illegal = self._play(self._rows, self._actions)
        returns, lengths = self._returns + rewards, self._lengths + 1
        dones = self.states.to_move == NOBODY
        ended = np.flatnonzero(dones)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        last = self.seating.observe(ended)[0]
        totals = returns[ended].tolist(), lengths[ended].tolist()
        for row, observation, paid, moves in zip(ended.tolist(), last, *totals, strict=True):
            infos[row] = {
                "terminal_observation": observation,
                "TimeLimit.truncated": False,
                "episode": {"r": paid, "l": moves},
                "illegal": illegal.item(row),
            }
        self._deal(ended)
        returns[ended] = lengths[ended] = 0
        self._returns, self._lengths = returns, lengths
        return self._observe(), rewards, dones, infos

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        if method_name != "action_masks":
            raise AttributeError(f"a batch's games offer action_masks, but not {method_name}")
        masks = self.action_masks()
        return masks if indices is None else masks[list(self._get_indices(indices))]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if indices is not None:
            raise ValueError("a batch's games share their attributes: leave out indices")
        setattr(self, attr_name, value)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        """There is nothing to release."""


def make_vec_env(
    game: str,
    num_envs: int = 1,
    *,
    seed: int | None = None,
    on_illegal: str = "end",
    **settings: Any,
) -> TownVecEnv:
    """`settings` are the game's options, and `opponent` and `seat` as in Gymnasium."""
    return TownVecEnv(make_seating(game, num_envs, **settings), on_illegal, seed)
