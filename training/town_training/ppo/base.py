"""The parts of PPO that the compiled implementation and the torch implementation share."""

import functools
import time
from typing import Any

import numpy as np
from stable_baselines3.common.utils import explained_variance, update_learning_rate

from town_training.algorithm import Algorithm
from town_training.policies.networks import PolicyNetwork
from town_training.policies.state_dicts import (
    as_arrays,
    as_state,
    optimizer_arrays,
    restore_optimizer,
)
from town_training.ppo.backprop import EVERY_GAME
from town_training.ppo.gae import estimate_advantages
from town_training.ppo.settings import PpoSettings
from town_training.run import Run
from town_training.self_play.games import Decisions, Trajectories, episodes_in
from town_training.self_play.league import Opponents


class PPO(Algorithm):
    """PPO on rollouts of whole games. A subclass implements `play`, `learn` and `observe`.

    `rollout` has a record for each move that the policy made, in any seat. `learnt_from` holds the
    indices of the records that the update trains on.
    """

    settings: PpoSettings
    rollout: np.ndarray
    seconds_on_games = seconds_on_opponents = 0.0

    def __init__(self, run: Run, settings: PpoSettings) -> None:
        super().__init__(run, settings)
        self.policy: Any = run.new_policy(settings.learning_rate)
        self.network, self.optimizer = PolicyNetwork(self.policy), self.policy.optimizer
        self.rollout_size, self.epochs_done = run.config.num_envs * settings.n_steps, 0

    def play(self, opponents: Opponents, key: np.uint64) -> np.ndarray:
        """Fill `rollout`, and return its indices sorted by game and then by move."""
        raise NotImplementedError

    def learn(self, settings: PpoSettings) -> dict[str, Any]:
        """Take the gradient steps for one rollout, and return the numbers to log."""
        raise NotImplementedError

    def observe(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the observations and action masks of the samples at `indices`."""
        raise NotImplementedError

    def update(self) -> dict[str, Any]:
        run, started = self.run, time.perf_counter()
        self.progress, annealed = run.progress, self._annealed()
        run.callbacks.show_ppo_settings(annealed)
        with run.rollout():
            self._collect(run.callbacks.ppo_settings(annealed))
        settings = run.callbacks.ppo_settings(annealed)
        self.optimizer = self.policy.optimizer
        update_learning_rate(self.optimizer, settings.learning_rate)
        figures = self.learn(settings)

        seconds, learnt = time.perf_counter() - started, self.learnt_from
        run.figures["time/games_share"] = self.seconds_on_games / seconds
        run.figures["time/opponents_share"] = self.seconds_on_opponents / seconds
        values, returns = self.rollout["value"][learnt], self.rollout["returns"][learnt, 0]
        logged = {"learning_rate", "clip_range", "clip_range_vf"}
        return {
            **figures,
            **{key: value for key, value in settings if key in logged and value is not None},
            "explained_variance": explained_variance(values, returns),
            "n_updates": self.epochs_done,
        }

    def _annealed(self) -> PpoSettings:
        settings = self.settings
        share = 1 - self.run.progress if self.run.config.anneal else 1
        lowered = {key: getattr(settings, key) * share for key in ("learning_rate", "ent_coef")}
        return settings.model_copy(update=lowered)

    def _collect(self, settings: PpoSettings) -> None:
        run, key = self.run, self.run.key("games")
        order = self.play(run.opponents(), key)
        gamma, gae_lambda = float(settings.gamma), float(settings.gae_lambda)
        estimate_advantages(EVERY_GAME)(self.rollout, order, gamma, gae_lambda)
        # Whole games give more moves than the rollout's size, so randomly chosen moves are dropped.
        self.rng = np.random.default_rng(int(key))
        self.learnt_from = self.rng.permutation(order)[: self.rollout_size]
        run.note_episodes(*episodes_in(self._decisions(order[self.rollout["is_own_seat"][order]])))
        run.callbacks.show_rollout(functools.partial(self._buffer_columns, order))
        for _ in range(settings.n_steps):
            run.count_steps(run.config.num_envs)

    def _decisions(self, indices: np.ndarray) -> Decisions:
        return Decisions._make(self.rollout[name][indices] for name in Decisions._fields)

    def _buffer_columns(self, order: np.ndarray) -> dict[str, np.ndarray]:
        """Return the training samples as the arrays of Stable-Baselines3's rollout buffer."""
        by_seat, rewards, is_last = Trajectories.of(self._decisions(order))
        is_kept = np.isin(order[by_seat], self.learnt_from)
        indices, episodes = order[by_seat][is_kept], (is_last.cumsum() - is_last)[is_kept]
        samples, (observations, masks) = self.rollout[indices], self.observe(indices)
        return {
            "observations": observations,
            "action_masks": masks,
            "actions": samples["action"],
            "rewards": rewards[is_kept],
            "episode_starts": np.diff(episodes, prepend=-1) > 0,
            "values": samples["value"],
            "log_probs": samples["log_prob"],
            "advantages": samples["advantage"],
            "returns": samples["returns"][:, 0],
        }

    def state_dict(self) -> dict[str, Any]:
        """Return the optimizer's state. The trainer saves the weights of `network` itself."""
        return as_state(optimizer_arrays(self.optimizer))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        restore_optimizer(self.optimizer, as_arrays(state))
        self.epochs_done = self.run.updates * self.settings.n_epochs
