"""A game's *log*: its moves so far, in a row of uint32 that lies beside its state.

This module is the `History` of a game that has no `history.py` of its own. It keeps the first state
and the actions, which can be replayed. A log of no length keeps nothing.
"""

from typing import Any

import numpy as np

from town_envs.jit import State, compiled
from town_envs.jit.records import copy_state, size_of

USED = 0  # In every game's log, the number of words in use, this one included.
HAD_CHANCE, START = 1, 2
MAX_MOVES = 1024
NEEDED_IN_BATCHES = False


def log_size(ruleset: Any) -> int:
    return int(START + ruleset.game.rules.STATE.itemsize // 4 + MAX_MOVES)


def first_state_and_actions(ruleset: Any, log: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The former as an array of one."""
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
    """Where the moves would not replay to the new world, it begins a log of its own."""
    rules.resample(state, seat)
    if len(log) and (hides or log[HAD_CHANCE]):
        begin(state, log)
    elif len(log):
        at = START + 2 * len(state.moves)  # The first state's chance would tell the true future.
        log[at] = log[at + 1] = 0


@compiled
def observed(state: State) -> int:
    return 0


@compiled
def observe(state: State, seat: int, log: np.ndarray, out: np.ndarray) -> None:
    """No move shows."""


@compiled
def append(log: np.ndarray, word: int) -> None:
    if log[USED] < len(log):
        log[log[USED]] = word
        log[USED] += 1


@compiled
def copy_log(target: np.ndarray, source: np.ndarray) -> None:
    for word in range(source[USED] if len(target) else 0):
        target[word] = source[word]
