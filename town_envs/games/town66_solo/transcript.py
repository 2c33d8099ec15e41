"""A solo game as its draws and actions. An outcome is a tile, and the deal draws them all."""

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
