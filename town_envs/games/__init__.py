"""The games, one folder each, and the registry that finds them by name."""

import re

from town_envs.checks import InputError, shown, suggestion
from town_envs.core.game import Game

GAMES = [
    Game("town66", "town_envs.games.town66"),
    Game("town66_solo", "town_envs.games.town66_solo"),
    Game("town_builders", "town_envs.games.town_builders"),
]


def find_game(name: str | Game) -> Game:
    """The game called `town66`, `town66-v0`, `TOWN66`, `Town66-v0` or the like.

    A name with no version means `-v0`, and always will.
    """
    if isinstance(name, Game):
        return name
    if isinstance(name, str):
        bare = re.sub(r"^town_envs[:/]|[\s_-]", "", name.lower())
        for game in GAMES:
            if re.sub("[_-]", "", game.id) in (bare, f"{bare}v0"):
                return game
    hint = suggestion(name, list(dict.fromkeys(game.name for game in GAMES)))
    own = "for a game that a module of yours registers, pass --import MODULE"
    raise InputError(f"unknown game {shown(name)}; {hint} ({own})")
