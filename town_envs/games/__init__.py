"""The games, each in its own folder, and the registry that finds a game by name."""

import re

from town_envs.checks import InputError, shown, suggestion
from town_envs.core.game import Game

GAMES = [
    Game("town66", "town_envs.games.town66"),
    Game("town66_solo", "town_envs.games.town66_solo"),
    Game("town_builders", "town_envs.games.town_builders"),
]


def find_game(name: str | Game) -> Game:
    """Find a game by a name such as `town66`, `town66-v0`, `TOWN66` or `Town66-v0`.

    A name without a version means `-v0`, and will keep that meaning in later releases.
    """
    if isinstance(name, Game):
        return name
    if isinstance(name, str):
        bare = re.sub(r"^town_envs[:/]|[\s_-]", "", name.lower())
        for game in GAMES:
            if re.sub("[_-]", "", game.id) in (bare, f"{bare}v0"):
                return game
    hint = suggestion(name, list(dict.fromkeys(game.name for game in GAMES)))
    own = "if one of your own modules registers the game, pass --import MODULE"
    raise InputError(f"unknown game {shown(name)}; {hint} ({own})")
