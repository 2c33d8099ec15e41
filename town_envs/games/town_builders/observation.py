"""What a seat sees of Town Builders: everything. Seats are listed from its own."""

from typing import Any

import numpy as np

from town_envs.core.layout import Layout
from town_envs.core.state import seat_after
from town_envs.games.town_builders.options import MAX_CHARACTERS, MAX_INVESTED, Options
from town_envs.games.town_builders.towns import COLOURS, CUBES, SEATS, TOWNS, town_count
from town_envs.jit import State, compiled
from town_envs.jit.bits import only, write_bits
from town_envs.jit.stack import zeros

# A position may start with 21 VP, and a seat has at most 11 turns.
VP_SCALE = 32


def layout(options: Options) -> Layout:
    slots = sum(options.row_slots)
    always = Layout(
        ("colour", (TOWNS, COLOURS), "town: one-hot; all 0 for a town that is not in the ring"),
        ("character", (SEATS, MAX_CHARACTERS), "seat: one-hot, in the order of `characters`"),
        ("seated", (SEATS,), "1 for each seat at the table"),
        ("hand", (SEATS,), "cubes ÷ 20"),
        ("stock", (SEATS,), "cubes ÷ 20"),
        ("vp", (SEATS,), "points ÷ 32"),
        ("to_move", (SEATS,), "one-hot; all 0 once the game is over"),
        ("phase", (3,), "`skill`, `invest`, `take`; all 0 once the game is over"),
        ("invested", (MAX_INVESTED - 1, TOWNS), "this turn's cubes, latest first: the town"),
        ("extension", (TOWNS, SEATS), "town, seat: extension cubes ÷ 20"),
        ("extension_order", (TOWNS, SEATS), "½ for the extension's first cube, + ¼ the second, …"),
        ("slots", (TOWNS, SEATS, slots), "town, seat, slot: 1 where the seat's cube lies"),
    )
    ending = Layout(
        ("ending", (1,), "1 once this round is the last"),
        ("last_seat", (SEATS,), "one-hot: the seat whose turn ends a round"),
    )
    return always + ending if options.finishes_round else always


def shorter_sizes(options: Options) -> list[int]:
    """Checkpoints up to format 2 were trained without `last_seat`."""
    return [layout(options)["last_seat"].start] if options.finishes_round else []


HIDDEN = Layout()
# Only the size of `slots` depends on the options, so every field up to it starts at a fixed place.
AT = layout(Options()).starts()
WRITE_ONLY = True
ALWAYS_WRITTEN = AT.seated // 32 * 32  # so that what is cleared starts a whole vector
_ENTRIES = TOWNS * SEATS


@compiled
def observe(state: State, seat: int, out: np.ndarray) -> None:
    colours = characters = 0
    for town in range(TOWNS):
        colours |= (town < town_count(state)) << COLOURS * town + state.colour[town]
    write_bits(out, AT.colour, colours, TOWNS * COLOURS)
    for place in range(state.num_players):
        other = seat_after(state, seat, place)
        characters |= only(MAX_CHARACTERS * place + state.character[other])
        out[AT.seated + place] = 1
        out[AT.hand + place] = state.hand[other] * (1 / CUBES)
        out[AT.stock + place] = state.stock[other] * (1 / CUBES)
        out[AT.vp + place] = state.vp[other] * (1 / VP_SCALE)
        out[AT.to_move + place] = other == state.to_move
    write_bits(out, AT.character, characters, SEATS * MAX_CHARACTERS)
    out[AT.phase + state.phase] = state.to_move >= 0
    for age in range(state.invested_count):
        out[AT.invested + TOWNS * age + state.invested[state.invested_count - 1 - age]] = 1
    _observe_extensions(state, seat, out)
    _observe_slots(state, seat, out)
    if state.finishes_round:
        out[ending_at(state)] = state.ending
        out[ending_at(state) + 1 + state.num_players - 1 - seat] = 1


@compiled
def ending_at(state: State) -> int:
    return int(AT.slots + TOWNS * SEATS * state.slot_count)


@compiled
def _observe_slots(state: State, seat: int, out: np.ndarray) -> None:
    slots: Any = np.int64(state.slot_count)
    seats = np.int64(state.num_players)
    if SEATS * slots < 64:  # As a rule a town fits in one word, which is quicker to write.
        for town in range(town_count(state)):
            held: Any = 0
            for other in range(SEATS):
                held |= np.int64(state.slots[town, other]) << slots * other
            from_own_seat = held >> slots * seat | held << slots * (seats - seat)
            write_bits(out, AT.slots + slots * SEATS * town, from_own_seat, seats * slots)
        return
    for town in range(town_count(state)):
        for other in range(seats):
            start = AT.slots + slots * (SEATS * town + _place(state, seat, other))
            write_bits(out, start, np.int64(state.slots[town, other]), slots)  # type: ignore[arg-type]


@compiled
def _place(state: State, seat: int, other: int) -> int:
    return int(other - seat if other >= seat else other - seat + state.num_players)


@compiled
def _observe_extensions(state: State, seat: int, out: np.ndarray) -> None:
    weights, orders = zeros(TOWNS, np.float32), zeros(_ENTRIES, np.float32)
    for cube in range(state.extension_total):
        town, owner = state.extension[cube, 0], state.extension[cube, 1]
        entry = SEATS * town + _place(state, seat, np.int64(owner))  # type: ignore[arg-type]
        weights[town] = weights[town] / 2 if weights[town] else 0.5
        out[AT.extension + entry] = state.extension_cubes[town, owner] * (1 / CUBES)
        orders[entry] += weights[town]
        out[AT.extension_order + entry] = orders[entry]


@compiled
def reveal(state: State, out: np.ndarray) -> None:
    """Nothing is hidden."""
