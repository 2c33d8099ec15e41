"""The moves of a solo game. The stacks still hold the tiles that were taken, so actions suffice."""

from typing import TYPE_CHECKING

import numpy as np

from town_envs.core import history
from town_envs.core.game import Position, Ruleset
from town_envs.core.history import USED
from town_envs.games.tiles.notation import TILE_NAMES
from town_envs.games.tiles.town import CELLS, SIDE, TILES
from town_envs.games.town66_solo import notation
from town_envs.games.town66_solo.options import MOST_FLIPS
from town_envs.games.town66_solo.rules import FLIP, stack_of, top
from town_envs.jit import State, compiled

if TYPE_CHECKING:
    from town_envs.core.game import Rules
    from town_envs.core.states import States

FIRST = 2
NEEDED_IN_BATCHES = False
play, observed, observe = history.play, history.observed, history.observe


def log_size(ruleset: Ruleset) -> int:
    return FIRST + TILES + MOST_FLIPS


@compiled
def begin(state: State, log: np.ndarray) -> None:
    if len(log):
        log[USED] = FIRST


@compiled
def resample(rules: "Rules", state: State, seat: int, log: np.ndarray, hides: bool) -> None:
    """No move tells anything of the tiles below the tops."""
    rules.resample(state, seat)


def recall(states: "States", row: int, seat: int) -> tuple[Position, list[tuple[int, str]]]:
    past, options = states.copies(np.array([row])), states.ruleset.options
    state, log, moves = past.fields(0), past.logs[0], []
    board = " ".join(past.position(0)["board"]).split()
    for action in log[FIRST : log[USED]].tolist()[::-1]:
        cell, stack, uncovered = action % CELLS, stack_of(action), ""
        board[cell] = board[cell].rstrip("*") if action >= FLIP else "."
        if action < FLIP:
            uncovered = f", uncovers {TILE_NAMES[top(state, stack)]}" * bool(state.heights[stack])
            state.heights[stack] += 1
        moves.append((0, notation.move_name(state, options, action) + uncovered))
    rows = [" ".join(board[first : first + SIDE]) for first in range(0, CELLS, SIDE)]
    return notation.seen_by(past.position(0) | {"board": rows}, seat), moves[::-1]
