from town_envs.gamekit import NOBODY, Position, State, listed, whole_number

from .options import Options
from .rules import HEAPS, TALLEST

KEYS = ("heaps", "to_move")


def read(position: Position, options: Options, state: State) -> None:
    for heap, stones in enumerate(listed("heaps", position["heaps"], HEAPS, HEAPS)):
        state.heaps[heap] = whole_number("a heap", stones, 0, TALLEST)
    state.to_move = whole_number("to_move", position["to_move"], 0, options.num_players - 1)


def write(state: State, options: Options) -> Position:
    to_move = None if state.to_move == NOBODY else state.to_move
    return {"heaps": state.heaps.tolist(), "to_move": to_move}


def move_name(state: State, options: Options, action: int) -> str:
    return f"take {action % TALLEST + 1} from {action // TALLEST}"


def seen_by(position: Position, seat: int) -> Position:
    return position


def text(view: Position, options: Options) -> str:
    return "\n".join(f"{heap}: {'o' * stones}" for heap, stones in enumerate(view["heaps"]))
