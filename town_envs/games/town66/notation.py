"""Reads and writes TOWN66's positions, names its moves, and shows a position as text."""

from collections.abc import Mapping
from typing import Any

from town_envs.checks import InputError, listed, one_of, whole_number
from town_envs.core.game import Position
from town_envs.core.state import NOBODY
from town_envs.games.tiles.notation import (
    TilePool,
    board_text,
    cell_name,
    read_board,
    tile_names,
    write_board,
)
from town_envs.games.tiles.town import CELLS
from town_envs.games.town66.options import Options
from town_envs.games.town66.rules import DISCARD, EXCHANGE, HAND, KEEP, PLACE, STILL_IN
from town_envs.jit import State

KEYS = ("board", "hands", "out", "to_move", "phase", "exchanges")


def read(position: Mapping[str, Any], options: Options, state: State) -> None:
    seats = options.num_players
    pool = TilePool()
    read_board(position["board"], pool, state)
    if not state.occupied:
        raise InputError("the board needs its first tile on the corner 0,0")
    if state.face_down:
        raise InputError("a tile lies face down, which only the solo game allows")
    hands = listed(f"hands, with num_players={seats},", position["hands"], seats, seats)
    for seat, hand in enumerate(hands):
        state.hands[seat] = sum(1 << tile for tile in pool.take_all(hand, f"hand {seat}", HAND))
    state.out_order = STILL_IN
    for entry in listed("out", position["out"], 0, seats):
        seat = whole_number("a seat in out", entry, 0, seats - 1)
        if state.out_order[seat] != STILL_IN:
            raise InputError(f"seat {seat} is listed in out twice")
        state.out_order[seat] = state.seats_out
        state.seats_out += 1
    phase = one_of("phase", position["phase"], ("place", "discard", "over"))
    if phase == "over":
        return
    state.discarding = phase == "discard"
    state.exchanges = whole_number("exchanges", position["exchanges"], 0, options.max_exchanges)
    state.to_move = whole_number("to_move", position["to_move"], 0, seats - 1)
    if state.out_order[state.to_move] != STILL_IN:
        raise InputError(f"seat {state.to_move} is out, so it cannot be to_move")


def write(state: State, options: Options) -> Position:
    over = state.to_move == NOBODY
    order = state.out_order.tolist()
    return {
        "board": write_board(state),
        "hands": [tile_names(hand) for hand in state.hands[: options.num_players].tolist()],
        "out": [order.index(place) for place in range(state.seats_out)],
        "to_move": None if over else state.to_move,
        "phase": "over" if over else "discard" if state.discarding else "place",
        "exchanges": state.exchanges,
    }


def move_name(state: State, options: Options, action: int) -> str:
    hand = tile_names(int(state.hands[state.to_move]))
    if action < EXCHANGE:
        slot, cell = divmod(action - PLACE, CELLS)
        return f"place {hand[slot]} {cell_name(cell)}"
    if action < DISCARD:
        stays = action - EXCHANGE
        return " ".join(["exchange", *hand[:stays], *hand[stays + 1 :]])
    if action < KEEP:
        return f"discard {hand[action - DISCARD]}"
    return "keep" if action == KEEP else "retire"


def move_seen_by_others(name: str) -> str:
    """Return a move's name as the opponents see it, with `C?` for a discarded or exchanged `C4`."""
    verb, *tiles = name.split()
    if verb not in ("discard", "exchange"):
        return name
    return " ".join([verb, *(f"{tile[0]}?" for tile in tiles)])


def seen_by(position: Position, seat: int) -> Position:
    hands = [
        hand if owner == seat else [f"{tile[0]}?" for tile in hand]
        for owner, hand in enumerate(position["hands"])
    ]
    return position | {"hands": hands}


def text(view: Position, options: Options) -> str:
    lines = [*board_text(view["board"]), ""]
    for seat, hand in enumerate(view["hands"]):
        status = f"<- to {view['phase']}" if seat == view["to_move"] else ""
        if seat in view["out"]:
            status = f"out (number {view['out'].index(seat) + 1})"
        lines.append(f"seat {seat}: {' '.join(hand):<12} {status}".rstrip())
    if view["exchanges"]:
        lines.append(f"exchanges this turn: {view['exchanges']} of {options.max_exchanges}")
    return "\n".join(lines)
