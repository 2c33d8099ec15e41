"""Our games in OpenSpiel, which importing this registers, and its bots as our players."""

from town_envs.openspiel.bots import as_player

__all__ = ["as_player"]
