"""What compiled and batched PPO share: a rollout of whole games, learnt from in every seat."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import explained_variance

from town_envs.agents import BatchedAgent
from town_envs.core.game import Ruleset
from town_envs.network.layers import Arrays
from town_training.ppo.backprop import EVERY_GAME
from town_training.ppo.gae import estimate_advantages


class SelfPlayPPO(MaskablePPO):
    """Call `prepare` once, and set `opponents` and `key` before each rollout.

    `samples` has a record for each move that the policy made, and `learnt_from` indexes it.
    """

    batch_size: int
    samples: np.ndarray
    opponents: Sequence[tuple[BatchedAgent | None, float]] = ()  # None is the policy itself.
    key = np.uint64(0)
    seconds_on_games = seconds_on_opponents = 0.0
    _unsaved: tuple[str, ...] = ()

    def prepare(self, tables: Sequence[Ruleset], threads: int) -> None:
        self._last_obs = np.zeros(0)  # The environment is never stepped, so it needs no reset.

    def play(self) -> np.ndarray:
        """Fill `samples`, and return their indices in the order of games and moves."""
        raise NotImplementedError

    def to_resume(self) -> Arrays:
        return {}

    def resume(self, arrays: Arrays) -> None:
        """From `to_resume`, before `prepare`."""

    def collect_rollouts(
        self,
        env: Any,
        callback: BaseCallback,
        rollout_buffer: Any,
        n_rollout_steps: int,
        *_: Any,
        **__: Any,
    ) -> bool:
        callback.on_rollout_start()
        order = self.play()
        estimate_advantages(EVERY_GAME)(
            self.samples, order, float(self.gamma), float(self.gae_lambda)
        )
        # Whole games run past the rollout's size, so a few moves, from anywhere, are left out.
        self._chance = np.random.default_rng(int(self.key))
        self.learnt_from = self._chance.permutation(order)[: self.n_envs * n_rollout_steps]
        self._note_episodes(order)
        for _step in range(n_rollout_steps):
            self.num_timesteps += self.n_envs
            if not callback.on_step():
                return False
        callback.on_rollout_end()
        return True

    def clip_ranges(self) -> tuple[float, float]:
        """For probabilities and for values."""
        left = self._current_progress_remaining
        for_values = self.clip_range_vf(left) if self.clip_range_vf else np.inf  # type: ignore[operator]
        return float(self.clip_range(left)), float(for_values)  # type: ignore[operator]

    def _note_episodes(self, order: np.ndarray) -> None:
        samples = self.samples
        own = order[samples["is_own_seat"][order]]
        _, firsts, lengths = np.unique(samples["game"][own], return_index=True, return_counts=True)
        rewards = samples["outcome"][own[firsts], samples["seat"][own[firsts]]]
        episodes = zip(rewards.tolist(), lengths.tolist(), strict=True)
        self.ep_info_buffer.extend({"r": paid, "l": moves} for paid, moves in episodes)  # type: ignore[union-attr]

    def _record(self, figures: dict[str, Any]) -> None:
        learnt, (clip_range, clip_range_vf) = self.learnt_from, self.clip_ranges()
        values, returns = self.samples["value"][learnt], self.samples["returns"][learnt, 0]
        figures = figures | {
            "explained_variance": explained_variance(values, returns),
            "n_updates": self._n_updates,
            "clip_range": clip_range,
        }
        if self.clip_range_vf is not None:
            figures["clip_range_vf"] = clip_range_vf
        for name, figure in figures.items():
            self.logger.record(f"train/{name}", figure)

    def _excluded_save_params(self) -> list[str]:
        own = "collector", "samples", "_chance", "_last_obs", "learnt_from", "opponents"
        return [*super()._excluded_save_params(), *own, *self._unsaved]
