"""Finds the tiles that a player drew from the bag during a move of TOWN66, for the game record."""

from town_envs.core.game import Position


def drawn(before: Position, move: str, after: Position) -> list[str]:
    seat = before["to_move"]
    kept = set(before["hands"][seat]) - set(move.split())
    return sorted(set(after["hands"][seat]) - kept)
