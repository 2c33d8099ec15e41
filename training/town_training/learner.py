"""What both algorithms share: a model, its clocks, its evaluation and its checkpoints."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback, EventCallback
from stable_baselines3.common.logger import KVWriter, Logger

from town_envs.arena.evaluation.evaluate import evaluate
from town_envs.checks import InputError
from town_envs.core.chance import seed_key
from town_envs.network.checkpoints import (
    RESUME,
    WEIGHTS,
    Checkpoint,
    Description,
    write_checkpoint,
)
from town_envs.network.layers import Arrays
from town_training.job import Job
from town_training.logs import STEPS, Row
from town_training.policies.kinds import load_policy, optimizer_name, torch_threads
from town_training.policies.state_dicts import (
    as_arrays,
    as_state,
    optimizer_arrays,
    restore_optimizer,
)

SCORE = "eval/mean_reward"


class _DeferredStop(EventCallback):
    """Lets an update finish after a callback has asked to stop, so that it can be saved."""

    has_stopped = False

    def _on_step(self) -> bool:
        self.has_stopped = self.has_stopped or not self._on_event()
        return True

    def _on_rollout_start(self) -> None:
        self.callback.on_rollout_start()  # type: ignore[union-attr]

    def _on_rollout_end(self) -> None:
        self.callback.on_rollout_end()  # type: ignore[union-attr]

    def _on_training_end(self) -> None:
        self.callback.on_training_end()  # type: ignore[union-attr]


class _Dumps(KVWriter):
    """Keeps the numbers of each `logger.dump()`, as a row of the log."""

    def __init__(self) -> None:
        self.rows: list[Row] = []

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        self.rows.append({STEPS: step})
        for name, value in key_values.items():
            is_number = isinstance(value, int | float | np.number | np.ndarray | torch.Tensor)
            if is_number and np.shape(value) == () and name != STEPS:
                self.rows[-1][name] = float(value)


class Learner:
    """A subclass gives `_learn`, and adds what else it needs to `_to_resume` and `_restore`."""

    def __init__(self, job: Job, model: MaskablePPO, resumed: Checkpoint | None) -> None:
        self.job, self.config, self.model = job, job.config, model
        before = resumed.description if resumed else None
        self._dumps = _Dumps()
        model.set_logger(Logger(None, [self._dumps]))
        model.num_timesteps = self._steps_before = before.steps if before else 0
        self.updates = before.updates if before else 0
        self._clock_zero = time.perf_counter() - (before.seconds if before else 0)
        self._cpu_zero = time.process_time() - (before.cpu_seconds if before else 0)
        if resumed:
            model.policy.load_state_dict(load_policy(resumed, job.spec.own_class).state_dict())
            self._restore(resumed.arrays(RESUME))
        elif job.start:
            model.policy.load_state_dict(as_state(job.start))

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    def begin(self, callback: BaseCallback | None = None) -> None:
        left = max(self.config.total_timesteps - self.steps, 0)
        _, checked = self.model._setup_learn(left, callback, reset_num_timesteps=False)
        self.callback = _DeferredStop(checked)
        checked.parent = None  # Some callbacks take a parent for an EvalCallback.
        self.callback.init_callback(self.model)
        self.callback.on_training_start({"self": self.model, "total_timesteps": left}, {})

    def passed(self, every: int | None) -> bool:
        """Whether the last update went past a multiple of `every` steps."""
        return every is not None and self.steps // every > self._steps_before // every

    def key(self, purpose: str) -> np.uint64:
        """Each update has chance of its own, so a resumed run needs no generator's state."""
        return seed_key(self.config.seed, f"{purpose} from step {self._steps_before}")

    def update(self) -> Row:
        """Play, learn, and return what to log."""
        config, model, started = self.config, self.model, time.perf_counter()
        done = self.steps / config.total_timesteps
        model._current_progress_remaining, self._steps_before = 1 - done, self.steps
        self._learn(1 - done if config.anneal else 1)
        masks_too = not self.job.spec.is_compiled  # A user's own weights may hold -inf.
        if not all(
            (~weights.isnan() if masks_too else weights.isfinite()).all()
            for weights in model.policy.parameters()
        ):
            fault = f"the weights are no longer finite: lower {config.algorithm}.learning_rate"
            raise InputError(fault)
        self.updates += 1
        model.logger.dump(self.steps)
        row = self._dumps.rows.pop()
        if episodes := model.ep_info_buffer:
            row["rollout/ep_rew_mean"] = np.mean([episode["r"] for episode in episodes])
            row["rollout/ep_len_mean"] = np.mean([episode["l"] for episode in episodes])
        return row | {
            STEPS: self.steps,
            "time/iterations": self.updates,
            "time/fps": round((self.steps - self._steps_before) / (time.perf_counter() - started)),
            "time/time_elapsed": time.perf_counter() - self._clock_zero,
            "time/cpu_seconds": time.process_time() - self._cpu_zero,
        }

    def dumped(self) -> list[Row]:
        """The rows that callbacks have dumped since the last call."""
        rows, self._dumps.rows = self._dumps.rows, []
        for row in rows:
            if not self._steps_before <= row[STEPS] <= self.steps:  # `dump()` gives 0.
                row[STEPS] = self.steps
            if self.config.evaluation.games and SCORE in row:  # That column is the run's own.
                row[f"callback/{SCORE}"] = row.pop(SCORE)
        return [row for row in rows if len(row) > 1]

    def weights(self) -> Arrays:
        """Those that a checkpoint would hold."""
        return as_arrays(self.model.policy.state_dict())

    def evaluate(self) -> Row:
        """The mean return, on deals that training avoids."""
        job, settings, row = self.job, self.config.evaluation, {}
        agent = job.spec.agent("learner", self.weights(), sample=settings.sample)
        seed = int(seed_key(self.config.seed, "periodic evaluation"))
        for name in [""] if job.spec.ruleset.game.is_solo else settings.against:
            against, means = job.players.get(name), []
            for table in self.config.tables:
                with torch_threads(self.config.threads or 1):
                    result = evaluate(
                        agent, table, against=against, games=settings.games, seed=seed, quiet=True
                    )
                means.append(result.mean)
                if against:
                    row[f"eval/{job.labels.get(name, name)}_{table.num_players}_players"] = (
                        result.mean
                    )
            row[SCORE] = float(np.mean(means))
        return row

    def save(self, folder: Path, score: float | None) -> None:
        config, ruleset = self.config, self.config.tables[0]
        description = Description(
            environment=ruleset.game.id,
            options=ruleset.option_values(),
            policy=config.policy,
            observation_size=self.job.spec.trained_on.observation_size,
            player_counts=[table.num_players for table in config.tables],
            optimizer=optimizer_name(self.model.policy),
            players=self.job.settings,
            trained_with=config.trained_with,
            algorithm=config.algorithm,
            ppo=config.ppo.model_dump(),
            steps=self.steps,
            seed=config.seed,
            updates=self.updates,
            seconds=round(time.perf_counter() - self._clock_zero, 1),
            cpu_seconds=round(time.process_time() - self._cpu_zero, 1),
            score=score,
        )
        write_checkpoint(folder, description, {WEIGHTS: self.weights(), RESUME: self._to_resume()})

    def _learn(self, left: float) -> None:
        """`left` is what annealing leaves of the learning rate."""
        raise NotImplementedError

    def _to_resume(self) -> Arrays:
        return optimizer_arrays(self.model.policy.optimizer)

    def _restore(self, arrays: Arrays) -> None:
        restore_optimizer(self.model.policy.optimizer, arrays)
