"""The games as OpenSpiel games, and OpenSpiel's bots as agents.

This module needs the extra `openspiel`. Importing the module registers `town66`, `town66_solo` and
`town_builders`, so that `pyspiel.load_game` can load them. The parameters of an OpenSpiel game are
the game's options, and `players` is another name for `num_players`.
"""

from town_envs.openspiel.bots import as_player

__all__ = ["as_player"]
