"""PPO in self-play, one update at a time, and all that it needs to carry on from a checkpoint."""

import time
from pathlib import Path

import numpy as np
from stable_baselines3.common.callbacks import CallbackList
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed

from town_envs.arena.evaluation import evaluate
from town_envs.core.chance import seed_key
from town_training.agents import agent_for
from town_training.configs.settings import Config
from town_training.learning import models
from town_training.learning.policies import Policy, new_policy
from town_training.learning.self_play import MixedTables, Pool
from town_training.learning.vec_env import TownVecEnv
from town_training.players import NetworkAgent
from town_training.runs.checkpoints import (
    RESUME,
    WEIGHTS,
    Checkpoint,
    Description,
    write_checkpoint,
)
from town_training.runs.logs import STEPS, Row

SCORE = "eval/mean_reward"
_NEVER = 2  # as a log_interval, since each learn() is one iteration


class Learner:
    def __init__(
        self, config: Config, own_class: type[Policy] | None, resumed: Checkpoint | None
    ) -> None:
        self.config, self._own_class, self._ruleset = config, own_class, config.tables[0]
        self._design = own_class or config.policy
        before = resumed.description if resumed else None
        steps = before.steps if before else 0
        # A resumed run deals new games, rather than repeating the ones that it began with.
        seed = int(seed_key(config.seed, f"training from step {steps}"))
        set_random_seed(seed % 2**32)
        names = [] if self._ruleset.game.is_solo else config.evaluation.against
        self._yardsticks = {name: agent_for(name, self._ruleset) for name in names}
        self.pool = Pool(config, self._new_policy)
        self.env = TownVecEnv(MixedTables(config, self.pool), "raise", seed)
        self.model = models.new_model(
            self.env, self._ruleset, self._design, config.ppo, config.device
        )
        self.model.set_logger(Logger(None, []))
        # Left to itself, each learn() makes a callback that holds a batch in a reference cycle.
        self._callback = CallbackList([])
        self.pool.follow(self.model.policy)
        self.model.num_timesteps = steps
        self.updates = before.updates if before else 0
        self.model._n_updates = self.updates * config.ppo.n_epochs
        self._clock_zero = time.perf_counter() - (before.seconds if before else 0)
        self._cpu_zero = time.process_time() - (before.cpu_seconds if before else 0)
        if resumed:
            self._restore(resumed)

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    def passed(self, every: int | None) -> bool:
        """Whether the last update went past a multiple of `every` steps."""
        return every is not None and self.steps % every < self.config.rollout_size

    def update(self, done: float | None = None) -> Row:
        """Play one rollout, learn from it, and return what to log.

        `done` is the share of the run that is over, where steps are not the measure of that.
        """
        config, model, started = self.config, self.model, time.perf_counter()
        if not self.pool.snapshots:
            self.pool.freeze(model.policy.state_dict())
        self.pool.offer_a_snapshot()
        done = self.steps / config.total_timesteps if done is None else done
        left = 1 - done if config.anneal else 1
        model.lr_schedule = lambda _: config.ppo.learning_rate * left
        model.ent_coef = config.ppo.ent_coef * left
        self.env.seconds_stepping = self.pool.seconds_thinking = 0
        model.learn(config.rollout_size, self._callback, _NEVER, reset_num_timesteps=False)
        if not all(weights.isfinite().all() for weights in model.policy.parameters()):
            raise ValueError("the weights are no longer finite: lower ppo.learning_rate")
        self.updates += 1
        if self.passed(config.self_play.snapshot_every):
            self.pool.freeze(model.policy.state_dict())
        return self._figures(time.perf_counter() - started)

    def evaluate(self) -> Row:
        """The most likely moves' mean return against the ladder, on deals that training avoids."""
        settings, row = self.config.evaluation, {}
        agent = NetworkAgent("learner", self.model.policy, self._ruleset)
        self.model.policy.set_training_mode(False)
        seed = int(seed_key(self.config.seed, "periodic evaluation"))
        for name, against in self._yardsticks.items() or [("", None)]:
            means = []
            for table in self.config.tables:
                result = evaluate(
                    agent, table, against=against, games=settings.games, seed=seed, quiet=True
                )
                means.append(result.mean)
                if against:
                    row[f"eval/{name}_{table.num_players}_players"] = result.mean
            row[SCORE] = float(np.mean(means))
        return row

    def save(self, folder: Path, score: float | None) -> None:
        config, policy = self.config, self.model.policy
        description = Description(
            environment=self._ruleset.game.id,
            options=self._ruleset.option_values(),
            policy=None if self._own_class else config.policy,
            policy_class=self._own_class.__name__ if self._own_class else None,
            ppo=config.ppo,
            steps=self.steps,
            seed=config.seed,
            updates=self.updates,
            seconds=round(time.perf_counter() - self._clock_zero, 1),
            cpu_seconds=round(time.process_time() - self._cpu_zero, 1),
            score=score,
        )
        to_resume = models.optimiser_arrays(policy.optimizer)
        for number, snapshot in enumerate(self.pool.snapshots):
            to_resume |= models.as_arrays(snapshot.policy.state_dict(), f"pool/{number}/")
        files = {WEIGHTS: models.as_arrays(policy.state_dict()), RESUME: to_resume}
        write_checkpoint(folder, description, files)

    def take_weights(self, checkpoint: Checkpoint) -> None:
        weights = models.load_policy(checkpoint, self._own_class).state_dict()
        self.model.policy.load_state_dict(weights)

    def _restore(self, checkpoint: Checkpoint) -> None:
        self.take_weights(checkpoint)
        arrays = checkpoint.arrays(RESUME)
        models.restore_optimiser(self.model.policy.optimizer, arrays)
        for number in range(self.config.self_play.snapshots):
            if weights := models.as_tensors(arrays, f"pool/{number}/"):
                self.pool.freeze(weights)

    def _new_policy(self) -> Policy:
        return new_policy(self._design, self._ruleset).to(self.model.device)

    def _figures(self, seconds: float) -> Row:
        thinking = self.pool.seconds_thinking
        row = dict(self.model.logger.name_to_value) | {
            STEPS: self.steps,
            "time/iterations": self.updates,
            "time/fps": round(self.config.rollout_size / seconds),
            "time/time_elapsed": time.perf_counter() - self._clock_zero,
            "time/cpu_seconds": time.process_time() - self._cpu_zero,
            "time/games_share": max(self.env.seconds_stepping - thinking, 0) / seconds,
            "time/opponents_share": thinking / seconds,
        }
        if episodes := self.model.ep_info_buffer:
            row["rollout/ep_rew_mean"] = np.mean([episode["r"] for episode in episodes])
            row["rollout/ep_len_mean"] = np.mean([episode["l"] for episode in episodes])
        return row
