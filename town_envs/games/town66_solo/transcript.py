"""Writes a solo game as a list of chance outcomes and actions. The deal draws all 36 tiles."""

import numpy as np

from town_envs.core.game import Ruleset
from town_envs.core.history import USED
from town_envs.core.states import States
from town_envs.games.tiles.notation import TILE_NAMES
from town_envs.games.tiles.town import TILES
from town_envs.games.town66_solo.history import FIRST
from town_envs.games.town66_solo.options import Options
from town_envs.games.town66_solo.rules import FULL_STACK

OUTCOMES = BEST_SCORE = TILES


def outcome_name(options: Options, earlier: int, outcome: int) -> str:
    return f"{TILE_NAMES[outcome]} onto stack {earlier // FULL_STACK}"


def transcript(states: States, row: int) -> list[int]:
    log = states.logs[row]
    return [*states.fields(row).stacks.ravel().tolist(), *log[FIRST : log[USED]].tolist()]


def memory_size(ruleset: Ruleset) -> int:
    return TILES + ruleset.log_size


def memory(states: States, row: int, seat: int) -> list[float]:
    """Encode the game so far as numbers from 0 to 1.

    First comes the tile from each place in the stacks, or 0 if that tile has not been taken yet.
    The actions follow.
    """
    state, log = states.fields(row), states.logs[row]
    has_left = np.arange(FULL_STACK) >= state.heights[:, None]
    tiles = has_left * (state.stacks + 1) / TILES
    actions = (log[FIRST : log[USED]] + 1) / states.ruleset.action_count
    return [*tiles.ravel().tolist(), *actions.tolist()]
