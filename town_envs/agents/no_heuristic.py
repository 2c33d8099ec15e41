"""The tactics of a game that has no `tactics.py`: every move looks as good as any other."""

import numpy as np

from town_envs.jit import State, compiled


@compiled
def rate_moves(state: State, actions: np.ndarray, ratings: np.ndarray) -> None:
    for i in range(len(actions)):
        ratings[i] = 0
