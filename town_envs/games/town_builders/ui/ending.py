"""Describes how close a game of Town Builders is to its end, and why it ended."""

from town_envs.core.game import Position
from town_envs.games.town_builders.options import Character, Options
from town_envs.games.town_builders.rules import REFILL
from town_envs.pictures.panels import counted


def held_by(view: Position, options: Options, seat: int) -> Character:
    name = view["players"][seat]["character"]
    return next(character for character in options.characters if character.name == name)


def full_towns(view: Position, options: Options, short_by: int = 0) -> int:
    return sum(len(town["cubes"]) + short_by >= sum(options.row_slots) for town in view["towns"])


def max_turns_left(view: Position, options: Options) -> int:
    """Return the largest number of turns that can be left, including the current turn.

    The game can end sooner if towns fill up, or if a player later takes a character with the skill
    `cubes`, which empties their stock faster.
    """
    seats, mover = options.num_players, view["to_move"]
    turns = 1
    if not view.get("ending") and full_towns(view, options) < seats:
        turns = min(_turns_until_stock_is_empty(view, options, seat) for seat in range(seats))
    return turns + (-(mover + turns) % seats if options.last_round == "finish" else 0)


def warning(view: Position, options: Options) -> str:
    """Return a warning that the game will end soon, or "" if there is no reason to warn.

    The warning is true whichever moves the players make.
    """
    if view["phase"] == "over":
        return ""
    seats, turns = options.num_players, max_turns_left(view, options)
    wanted = seats - full_towns(view, options)
    last = "this turn" if turns == 1 else f"seat {(view['to_move'] + turns - 1) % seats}'s turn"
    if view.get("ending"):
        return f"Last round: the game ends after {last}."
    if wanted <= 0 and view["phase"] == "skill":
        return "Enough towns are full to end the game, unless one is reopened."
    if wanted <= 0:
        return f"Enough towns are full: the game ends after {last}."
    warnings = []
    if turns <= seats:
        warnings.append(
            f"A stock is running out: the game ends after {last}{' at the latest' * (turns > 1)}."
        )
    if turns > 1 and (wanted == 1 or full_towns(view, options, short_by=1) >= seats):
        warnings.append(f"{counted(wanted, 'more full town')} will end the game.")
    return " ".join(warnings)


def reason(before: Position, after: Position, options: Options) -> str:
    """Say why the move from `before` to `after` ended the game or started its last round.

    Return "" if the move did neither.
    """
    if before.get("ending") or not (after["phase"] == "over" or after.get("ending")):
        return ""
    seat = before["to_move"]
    cause = f"{full_towns(after, options)} towns are full"
    if before["players"][seat]["stock"] < REFILL:
        cause = f"Seat {seat}'s stock cannot give {REFILL} cubes"
    return f"{cause}, which ends the game{' after this round' * (after['phase'] != 'over')}"


def _turns_until_stock_is_empty(view: Position, options: Options, seat: int) -> int:
    wait = (seat - view["to_move"]) % options.num_players
    refills: int = view["players"][seat]["stock"] // REFILL
    if wait and held_by(view, options, seat).skill == "cubes":
        refills = max(refills - 1, 0)
    return int(wait + options.num_players * refills + 1)
