"""Records the moves of many games, and replays recorded moves."""

import numpy as np

from town_envs.api.opponents.bots import STOP, BaseAgent
from town_envs.api.opponents.lineup import KeyStreams, LineUp, Watcher
from town_envs.core.states import States

NO_MOVE = -1  # fills a row of moves after the end of its game


class MoveLog:
    """A `Watcher` that stores the actions of every game."""

    def __init__(self) -> None:
        self._steps: list[np.ndarray] = []

    def __call__(self, states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        self._steps.append(np.stack([rows, actions]))

    def as_array(self) -> np.ndarray:
        """Return each game's actions as int16 `[games, moves]`, padded with `NO_MOVE`."""
        rows, actions = np.concatenate(self._steps, axis=1)
        lengths = np.bincount(rows)
        moves = np.full((len(lengths), lengths.max()), NO_MOVE, np.int16)
        moves[np.arange(lengths.max()) < lengths[:, None]] = actions[rows.argsort(kind="stable")]
        return moves

    def by_game(self) -> list[list[int]]:
        return [game[game != NO_MOVE].tolist() for game in self.as_array()]


def replay(states: States, moves: np.ndarray, watcher: Watcher | None = None) -> np.ndarray:
    """Make recorded moves. A game stops before its first move that is not legal.

    Args:
        states: The games at their first positions. The moves are made in this array.
        moves: Integers `[games, moves]`: each game's actions, followed by `NO_MOVE`.
        watcher: A function that is called before each move.

    Returns:
        int64 `[games]`: the number of moves that were made in each game.
    """
    script, rows = _Script(moves), np.arange(len(states))
    LineUp(states, [script]).play(rows, KeyStreams(rows.astype(np.uint64)), watcher)
    return script.moves_made


class _Script(BaseAgent):
    def __init__(self, moves: np.ndarray) -> None:
        self._moves = np.pad(moves.astype(np.int64), ((0, 0), (0, 1)), constant_values=NO_MOVE)
        self.moves_made = np.zeros(len(moves), np.int64)

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        actions = self._moves[rows, self.moves_made[rows]]
        is_legal = states.are_legal(rows, actions)
        self.moves_made[rows] += is_legal
        return np.where(is_legal, actions, STOP)
