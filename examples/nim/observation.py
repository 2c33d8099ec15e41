import numpy as np

from town_envs.gamekit import Layout, State, compiled

from .options import Options
from .rules import HEAPS, TALLEST

HIDDEN = Layout()


def layout(options: Options) -> Layout:
    return Layout(
        ("heaps", (HEAPS,), "stones ÷ 7"),
        ("own_turn", (1,), "1 if this seat is to move"),
    )


@compiled
def observe(state: State, seat: int, out: np.ndarray) -> None:
    for heap in range(HEAPS):
        out[heap] = state.heaps[heap] / TALLEST
    out[HEAPS] = seat == state.to_move


@compiled
def reveal(state: State, out: np.ndarray) -> None:
    """Write nothing, because Nim has no hidden information."""
