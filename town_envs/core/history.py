"""The default move log. A *log* is a row of uint32 that is stored beside a game's state.

This module implements `History` for a game that has no `history.py` of its own. The log holds the
first state and the actions, from which the game can be replayed. A log of length 0 stores nothing.
"""

from typing import Any

import numpy as np

from town_envs.jit import State, compiled
from town_envs.jit.records import copy_state, size_of

USED = 0  # In every game's log, this word counts the words in use, including itself.
HAD_CHANCE, START = 1, 2
MAX_MOVES = 1024
NEEDED_IN_BATCHES = False


def log_size(ruleset: Any) -> int:
    return int(START + ruleset.game.rules.STATE.itemsize // 4 + MAX_MOVES)


def first_state_and_actions(ruleset: Any, log: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Read a log. Return the first state, as an array of length 1, and the list of actions."""
    first_move = START + ruleset.game.rules.STATE.itemsize // 4
    first = log[START:first_move].copy().view(ruleset.game.rules.STATE)
    return first, log[first_move : log[USED]].tolist()


@compiled
def begin(state: State, log: np.ndarray) -> None:
    if len(log):
        log[USED], log[HAD_CHANCE] = START + size_of(state) // 4, False
        copy_state(log[START:], state)


@compiled
def play(rules: Any, state: State, action: int, log: np.ndarray) -> None:
    rng_key = state.rng_key
    rules.play(state, action)
    if len(log):
        log[HAD_CHANCE] |= state.rng_key != rng_key
        append(log, action)


@compiled
def resample(rules: Any, state: State, seat: int, log: np.ndarray, hides: bool) -> None:
    """Deal again everything that `seat` cannot see.

    If the logged moves might no longer lead to the new state, the log restarts from the new state.
    """
    rules.resample(state, seat)
    if len(log) and (hides or log[HAD_CHANCE]):
        begin(state, log)
    elif len(log):
        # Erase the first state's random key, which would reveal the real future draws.
        at = START + 2 * len(state.moves)
        log[at] = log[at + 1] = 0


@compiled
def observed(state: State) -> int:
    return 0


@compiled
def observe(state: State, seat: int, log: np.ndarray, out: np.ndarray) -> None:
    """Do nothing, because the default log adds no moves to the observation."""


@compiled
def append(log: np.ndarray, word: int) -> None:
    if log[USED] < len(log):
        log[log[USED]] = word
        log[USED] += 1


@compiled
def copy_log(target: np.ndarray, source: np.ndarray) -> None:
    for word in range(source[USED] if len(target) else 0):
        target[word] = source[word]
