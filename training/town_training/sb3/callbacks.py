"""Calling a Stable-Baselines3 callback during a run, with a `MaskablePPO` as its model."""

from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.utils import FloatSchedule

from town_training.callbacks import Callbacks
from town_training.learner import Learner
from town_training.logs import SCORE, STEPS, Row, as_figure
from town_training.policies.checking import keeping_modes
from town_training.ppo.settings import PpoSettings
from town_training.sb3.models import hyperparameters, model_for

_LONGEST_PRINTED = 36


class _Dumps(KVWriter):
    """A logger output that keeps the numbers of each `logger.dump()` as a row for the run's log."""

    def __init__(self) -> None:
        self.rows: list[Row] = []

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        figures = {name: as_figure(value) for name, value in key_values.items()}
        row = {name: figure for name, figure in figures.items() if figure is not None}
        self.rows.append(row | {STEPS: step})


class Sb3Callbacks(Callbacks):
    def __init__(self, callback: Any, learner: Learner) -> None:
        config, run = learner.config, learner.run
        self._learner, self._dumps, self._logged_steps = learner, _Dumps(), run.steps
        model: Any = model_for(config, learner.job.spec)
        self.model = model
        self.model.policy, self.model.num_timesteps = learner.policy(), run.steps
        # The model has no rollout buffer until PPO fills one, so that a callback never reads a
        # buffer of zeros.
        self._buffer, self.model.rollout_buffer = self.model.rollout_buffer, None
        self.model.set_logger(Logger(None, [self._dumps]))
        steps_remaining = max(config.total_timesteps - run.steps, 0)
        total, self._callback = self.model._setup_learn(
            steps_remaining, callback, reset_num_timesteps=False
        )
        self.model.ep_info_buffer = run.episodes
        self._call("on_training_start", {"self": self.model, "total_timesteps": total}, {})
        self._attach_dumps()

    def on_rollout_start(self) -> None:
        self.model._current_progress_remaining = 1 - self._learner.run.progress
        self._call("on_rollout_start")

    def on_step(self, steps: int) -> None:
        """Call `on_step`. If the callback asks to stop, the update is still finished and saved."""
        self.model.num_timesteps = steps
        self.has_stopped = self.has_stopped or not self._call("on_step")

    def on_rollout_end(self) -> None:
        self._call("on_rollout_end")

    def on_training_end(self) -> list[Row]:
        self._call("on_training_end")
        self.model.logger.dump(self._learner.steps)
        return self._dumped()

    def show_ppo_settings(self, annealed: PpoSettings) -> None:
        self.model.lr_schedule = FloatSchedule(annealed.learning_rate)
        self.model.ent_coef = annealed.ent_coef

    def ppo_settings(self, annealed: PpoSettings) -> PpoSettings:
        remaining = self.model._current_progress_remaining
        fixed = {"learning_rate": self.model.lr_schedule(remaining), "n_steps": annealed.n_steps}
        return annealed.model_copy(update=hyperparameters(self.model, remaining) | fixed)

    def show_rollout(self, columns: Callable[[], dict[str, np.ndarray]]) -> None:
        buffer = self.model.rollout_buffer = self._buffer
        buffer.reset()
        for name, column in columns().items():
            # Fill one environment's column after another.
            array = getattr(buffer, name).swapaxes(0, 1)
            array[:] = column.reshape(array.shape)
        buffer.pos, buffer.full = buffer.buffer_size, True

    def log(self, row: Row) -> list[Row]:
        """Send the update's row to the callback's logger, and return the rows for the log."""
        logger, dumped = self.model.logger, self._dumped()
        if SCORE in logger.name_to_value and self._learner.config.evaluation.games:
            logger.record(f"callback/{SCORE}", logger.name_to_value.pop(SCORE))
            del logger.name_to_excluded[SCORE]
        for name, figure in row.items():
            # The logger's printed table shortens long names, and raises if two shortened names are
            # equal.
            logger.record(name, figure, ("stdout", "log") if len(name) > _LONGEST_PRINTED else None)
        self.model._n_updates = int(row.get("train/n_updates", 0))
        self._attach_dumps()
        logger.dump(self._learner.steps)
        self._logged_steps = self._learner.steps
        self.model.policy = self._learner.policy()  # The algorithm may have replaced its network.
        own = self._dumps.rows.pop() if self._dumps.rows else {}  # A disabled logger dumps nothing.
        return [*dumped, own | row]

    def _call(self, hook: str, *arguments: Any) -> Any:
        # `predict` would leave the policy in evaluation mode.
        with keeping_modes(self.model.policy):
            return getattr(self._callback, hook)(*arguments)

    def _attach_dumps(self) -> None:
        """Attach `_dumps` to the model's logger again, since a callback may replace the logger."""
        if self._dumps not in self.model.logger.output_formats:
            self.model.logger.output_formats.append(self._dumps)

    def _dumped(self) -> list[Row]:
        """Return the rows that callbacks have dumped since the last call."""
        rows, self._dumps.rows = self._dumps.rows, []
        for row in rows:
            # `dump()` without an argument gives the step 0.
            if not self._logged_steps < row[STEPS] <= self._learner.steps:
                row[STEPS] = self._learner.steps
            # The run's own evaluations use that column.
            if self._learner.config.evaluation.games and SCORE in row:
                row[f"callback/{SCORE}"] = row.pop(SCORE)
        return [row for row in rows if len(row) > 1]
