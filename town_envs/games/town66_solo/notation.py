"""Reads and writes TOWN66 solo's positions, names its moves, and shows a position as text."""

from collections.abc import Mapping
from typing import Any

from town_envs.checks import InputError, listed
from town_envs.core.game import Position
from town_envs.games.tiles.notation import (
    TILE_NAMES,
    TilePool,
    board_text,
    cell_name,
    read_board,
    write_board,
)
from town_envs.games.tiles.town import CELLS
from town_envs.games.town66_solo.options import Options
from town_envs.games.town66_solo.rules import FLIP, FULL_STACK, PLACE_DOWN, STACKS, stack_of, top
from town_envs.jit import State

KEYS = ("board", "stacks")


def read(position: Mapping[str, Any], options: Options, state: State) -> None:
    pool = TilePool()
    read_board(position["board"], pool, state)
    if (face_down := state.face_down.bit_count()) > options.flips:
        raise InputError(f"too many tiles lie face down: {face_down}, with flips={options.flips}")
    for stack, names in enumerate(listed("stacks", position["stacks"], STACKS, STACKS)):
        tiles = pool.take_all(names, f"stack {stack}", FULL_STACK)
        state.heights[stack] = len(tiles)
        state.stacks[stack, : len(tiles)] = tiles[::-1]
    if pool.left:
        raise InputError(f"missing from the board and the stacks: {' '.join(sorted(pool.left))}")
    state.to_move = 0


def write(state: State, options: Options) -> Position:
    stacks = [
        [TILE_NAMES[tile] for tile in reversed(stack[:height])]
        for stack, height in zip(state.stacks.tolist(), state.heights.tolist(), strict=True)
    ]
    return {"board": write_board(state), "stacks": stacks}


def move_name(state: State, options: Options, action: int) -> str:
    cell = cell_name(action % CELLS)
    if action >= FLIP:
        return f"flip {cell}"
    verb = "place-down" if action >= PLACE_DOWN else "place"
    return f"{verb} {TILE_NAMES[top(state, stack_of(action))]} {cell}"


def seen_by(position: Position, seat: int) -> Position:
    stacks = [stack[:1] + ["??"] * len(stack[1:]) for stack in position["stacks"]]
    return position | {"stacks": stacks}


def text(view: Position, options: Options) -> str:
    stacks = [
        f"stack {number}: {' '.join(stack) or 'empty'}"
        for number, stack in enumerate(view["stacks"])
    ]
    flips_left = options.flips - "".join(view["board"]).count("*")
    return "\n".join([*board_text(view["board"]), "", *stacks, f"flips left: {flips_left}"])
