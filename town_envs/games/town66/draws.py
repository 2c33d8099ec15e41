"""Finds the tiles that a move of TOWN66 drew. A game record lists them next to the move."""

from town_envs.core.game import Position


def drawn(before: Position, move: str, after: Position) -> list[str]:
    seat = before["to_move"]
    kept = set(before["hands"][seat]) - set(move.split())
    return sorted(set(after["hands"][seat]) - kept)
