"""The heuristic for a game that has no `tactics.py`. It gives every move the same rating."""

import numpy as np

from town_envs.jit import State, compiled


@compiled
def rate_moves(state: State, actions: np.ndarray, ratings: np.ndarray) -> None:
    for i in range(len(actions)):
        ratings[i] = 0
