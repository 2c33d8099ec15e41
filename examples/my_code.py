"""Register a game and an agent. To use them, add `--import my_code` to any `town` command."""

import nim  # noqa: F401  (Importing the package registers the game.)
import numpy as np

import town_envs


def first_legal(observations: np.ndarray, action_masks: np.ndarray) -> np.ndarray:
    return action_masks.argmax(axis=1)


town_envs.register_agent("first", lambda seed: first_legal)
