"""Keeps the log of a solo game.

The log needs only the actions, because a tile stays in the `stacks` array after it is taken.
"""

from typing import TYPE_CHECKING

import numpy as np

from town_envs.core import history
from town_envs.core.game import Ruleset
from town_envs.core.history import USED
from town_envs.core.permutations import copy_values
from town_envs.core.words import word_table, write_word
from town_envs.games.tiles.notation import CELL_WORDS, TILE_WORDS
from town_envs.games.tiles.town import CELLS, TILES, copy_town
from town_envs.games.town66_solo.options import MAX_FLIPS
from town_envs.games.town66_solo.rules import FLIP, FULL_STACK, PLACE_DOWN, STACKS, stack_of
from town_envs.jit import State, compiled
from town_envs.jit.bits import only
from town_envs.jit.stack import empty

if TYPE_CHECKING:
    from town_envs.core.game import Rules

FIRST = 2
_VERBS = word_table(f"\n0: {verb}" for verb in ("place", "place-down", "flip"))
_UNCOVERS = word_table([", uncovers"])
NEEDED_IN_BATCHES = False
play, observed, observe = history.play, history.observed, history.observe


def log_size(ruleset: Ruleset) -> int:
    return FIRST + TILES + MAX_FLIPS


@compiled
def begin(state: State, log: np.ndarray) -> None:
    if len(log):
        log[USED] = FIRST


@compiled
def resample(rules: "Rules", state: State, seat: int, log: np.ndarray, hides: bool) -> None:
    """Shuffle the hidden tiles. The log is not used, because past moves reveal nothing more."""
    rules.resample(state, seat)


@compiled
def recall(state: State, log: np.ndarray, seat: int, first: State, text: np.ndarray) -> int:
    actions, heights = log[FIRST : log[USED]], empty(STACKS, np.int64)
    for stack in range(STACKS):
        first.heights[stack] = state.heights[stack]
        copy_values(first.stacks[stack], 0, state.stacks[stack], 0, FULL_STACK)
    at = filled = flipped = 0
    for action in actions:
        if action >= FLIP:
            flipped |= only(action % CELLS)
        else:
            filled |= only(action % CELLS)
            first.heights[stack_of(action)] += 1
    copy_town(state, first, filled)
    first.face_down &= ~flipped

    copy_values(heights, 0, first.heights, 0, STACKS)
    for action in actions:
        stack, places = stack_of(action), action < FLIP
        at = write_word(text, at, _VERBS[(action >= PLACE_DOWN) + (action >= FLIP)])
        if places:
            heights[stack] -= 1
            at = write_word(text, at, TILE_WORDS[state.stacks[stack, heights[stack]]])
        at = write_word(text, at, CELL_WORDS[action % CELLS])
        if places and heights[stack]:
            at = write_word(text, at, _UNCOVERS[0])
            at = write_word(text, at, TILE_WORDS[state.stacks[stack, heights[stack] - 1]])
    return at
