"""Information states: all that a seat has seen since its game began, as text."""

import json

import numpy as np

from town_envs.checks import InputError
from town_envs.core import history
from town_envs.core.game import Game, Position, Ruleset
from town_envs.core.state import NOBODY
from town_envs.core.states import States

_FIRST = np.zeros(1, np.int64)


def information_state(states: States, row: int, seat: int) -> str:
    start, moves = recall(states, row, seat)
    lines = [f"seat {seat} sees {json.dumps(start)}", *(f"{who}: {move}" for who, move in moves)]
    if (offender := states.records["offender"][row]) != NOBODY:
        lines.append(f"{offender}: forfeits")
    return "\n".join(lines)


def recall(states: States, row: int, seat: int) -> tuple[Position, list[tuple[int, str]]]:
    """The first position and each `(mover, move)`, as the seat saw them."""
    if not states.logs.shape[1]:
        raise InputError(
            f"a batch of {states.game.name} keeps no moves: use a single environment, or evaluate"
        )
    return getattr(states.game.history, "recall", _replay)(states, row, seat)


def has_public_moves(game: Game) -> bool:
    """Whether it is known what the other seats learn from a move."""
    return game.information != "imperfect" or hasattr(game.notation, "move_seen_by_others")


def seen_by_others(game: Game, move: str) -> str:
    return str(getattr(game.notation, "move_seen_by_others", str)(move))


def require_public_moves(ruleset: Ruleset, purpose: str) -> None:
    game = ruleset.game
    if not has_public_moves(game):
        raise InputError(
            f"{game.name} hides things, so {purpose} only if its notation.py has "
            "move_seen_by_others(name)"
        )


def _replay(states: States, row: int, seat: int) -> tuple[Position, list[tuple[int, str]]]:
    """Where a move may bring news, it is followed by the parts of the view that it changed."""
    ruleset, notation, log = states.ruleset, states.game.notation, states.logs[row]
    require_public_moves(ruleset, "it has information states")
    game = States(ruleset, 1, lean=True)
    if log[history.USED] >= ruleset.log_size:
        raise InputError(f"an information state holds fewer than {history.MOST_MOVES} moves")
    game.records, actions = history.first_state_and_actions(ruleset, log)
    state, hides, moves = game.fields(0), states.game.observation.HIDDEN.size, []
    start = view = notation.seen_by(game.position(0), seat)
    for action in actions:
        mover, chance = state.to_move, state.chance
        move = notation.move_name(state, ruleset.options, action)
        if mover != seat:
            move = seen_by_others(states.game, move)
        game.play(_FIRST, np.array([action]), forfeit=True)
        if hides or state.chance != chance:
            before, view = view if hides else {}, notation.seen_by(game.position(0), seat)
            move += " " + json.dumps(
                {key: new for key, new in view.items() if new != before.get(key)}
            )
        moves.append((mover, move))
    return start, moves
