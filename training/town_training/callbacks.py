"""What a run tells its callbacks. This class is for a run with none; `sb3` has the real one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from town_training.logs import Row


class Callbacks:
    has_stopped = False

    def on_rollout_start(self) -> None: ...

    def on_step(self, steps: int) -> None: ...

    def on_rollout_end(self) -> None: ...

    def on_training_end(self) -> list[Row]:
        """The last rows for the log."""
        return []

    def show_ppo_settings(self, annealed: Any) -> None: ...

    def ppo_settings(self, annealed: Any) -> Any:
        """PPO's settings, with any changes that a callback has made since they were shown."""
        return annealed

    def show_rollout(self, columns: Callable[[], dict[str, np.ndarray]]) -> None:
        """`columns` is called only if there is a callback to read the rollout."""

    def log(self, row: Row) -> list[Row]:
        """The rows that callbacks have dumped during an update, and then that update's own."""
        return [row]
