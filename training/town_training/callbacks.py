"""The events that a run reports to callbacks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from town_training.logs import Row


class Callbacks:
    """The callbacks of a run that has none. `Sb3Callbacks` is the subclass that does real work."""

    has_stopped = False

    def on_rollout_start(self) -> None: ...

    def on_step(self, steps: int) -> None: ...

    def on_rollout_end(self) -> None: ...

    def on_training_end(self) -> list[Row]:
        """Return any rows that remain to be written to the log."""
        return []

    def show_ppo_settings(self, annealed: Any) -> None: ...

    def ppo_settings(self, annealed: Any) -> Any:
        """Return PPO's settings, with any changes that callbacks made after `show_ppo_settings`."""
        return annealed

    def show_rollout(self, columns: Callable[[], dict[str, np.ndarray]]) -> None:
        """Give the rollout to the callbacks. `columns` is called only if there is a callback."""

    def log(self, row: Row) -> list[Row]:
        """Return the rows that callbacks logged during an update, followed by the update's row."""
        return [row]
