"""Town Builders' observation. Nothing is hidden. Seats are listed starting with the observer."""

import dataclasses
from typing import Any

import numpy as np

from town_envs.core.layout import Layout
from town_envs.core.state import seat_after
from town_envs.games.town_builders.options import (
    MAX_CHARACTERS,
    MAX_INVESTED,
    MAX_ROW_VP,
    MAX_ROWS,
    SKILLS,
    WIDEST_ROW,
    Character,
    Options,
)
from town_envs.games.town_builders.towns import COLOURS, CUBES, SEATS, TOWNS, town_count
from town_envs.jit import State, compiled
from town_envs.jit.bits import only, write_bits
from town_envs.jit.stack import zeros

# A position may start with 21 VP, and a seat has at most 11 turns.
VP_SCALE = 32
_SKILL_COUNT = len(SKILLS)
# The options of the start are left out: once a game is dealt, they have no further effect.
RULES = Layout(
    ("row_slots", (MAX_ROWS,), "row: its slots ÷ 4; 0 for a row that the card lacks"),
    ("row_vp", (MAX_ROWS,), "row: its points ÷ 50"),
    ("invest", (MAX_CHARACTERS,), "character: its cubes ÷ 6; 0 for one that the game lacks"),
    ("skill", (MAX_CHARACTERS, _SKILL_COUNT), f"character: one-hot: `{'`, `'.join(SKILLS)}`"),
    ("fourth_colour", (1,), "1 if `colours` is 4"),
    ("max_only", (1,), "1 if `colour_bonus` is `max_only`"),
    ("finishes_round", (1,), "1 if `last_round` is `finish`"),
    ("winner_takes_all", (1,), "1 if `reward` is `win`"),
)
RULES_AT = RULES.starts()


def layout(options: Options) -> Layout:
    slots = sum(options.row_slots)
    always = Layout(
        ("colour", (TOWNS, COLOURS), "town: one-hot; all 0 for a town that is not in the ring"),
        ("character", (SEATS, MAX_CHARACTERS), "seat: one-hot, in the order of `characters`"),
        ("seated", (SEATS,), "1 for each seat in the game"),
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
    if options.observe_rules:
        return always + ending + RULES
    return always + ending if options.finishes_round else always


def shorter_sizes(options: Options) -> list[int]:
    """Return the shorter observation lengths that a trained network may expect.

    Checkpoints up to format 2 were trained without the field `last_seat`. A network that was
    trained with other options may also lack `ending` or the fields that show the rules.
    """
    if options.observe_rules:
        return [layout(options)[name].start for name in ("ending", "last_seat", "row_slots")]
    return [layout(options)["last_seat"].start] if options.finishes_round else []


def options_in(values: np.ndarray, options: Options) -> Options:
    """Return a copy of `options` with the rules that an observation shows.

    `values` is the part of the observation that the layout `RULES` describes.
    """
    seen = {name: field.of(values) for name, field in RULES.items()}
    rows, count = np.count_nonzero(seen["row_slots"]), np.count_nonzero(seen["invest"])
    invests, skills = seen["invest"][:count].tolist(), seen["skill"].argmax(axis=1)
    return dataclasses.replace(
        options,
        num_players=3,  # The observation has the true number, and 3 is valid under all rules.
        row_slots=tuple(round(WIDEST_ROW * each) for each in seen["row_slots"][:rows].tolist()),
        row_vp=tuple(round(MAX_ROW_VP * each) for each in seen["row_vp"][:rows].tolist()),
        characters=tuple(
            Character(str(number), round(MAX_INVESTED * invest), SKILLS[skills[number]])
            for number, invest in enumerate(invests)
        ),
        colours=4 if seen["fourth_colour"].any() else 3,
        colour_bonus="max_only" if seen["max_only"].any() else "all_tied",
        last_round="finish" if seen["finishes_round"].any() else "cut",
        reward="win" if seen["winner_takes_all"].any() else "rank",
    )


HIDDEN = Layout()
# Only the size of `slots` depends on the options, so every field up to it starts at a fixed place.
AT = layout(Options()).starts()
WRITE_ONLY = True
ALWAYS_WRITTEN = AT.seated // 32 * 32  # rounded down, so that clearing starts at a whole vector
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
    if state.observes_rules:
        _observe_rules(state, rules_at(state), out)


@compiled
def _observe_rules(state: State, at: int, out: np.ndarray) -> None:
    width = 0
    for slot in range(state.slot_count):
        row = state.rows_reached[slot + 1] - 1
        width = width + 1 if row < state.rows_reached[slot] else 1
        out[at + RULES_AT.row_slots + row] = width * (1 / WIDEST_ROW)
        out[at + RULES_AT.row_vp + row] = state.row_vp[row] * (1 / MAX_ROW_VP)
    for character in range(state.character_count):
        out[at + RULES_AT.invest + character] = state.invest_of[character] * (1 / MAX_INVESTED)
        out[at + RULES_AT.skill + _SKILL_COUNT * character + state.skill_of[character]] = 1
    out[at + RULES_AT.fourth_colour] = state.colours == COLOURS
    out[at + RULES_AT.max_only] = state.max_only
    out[at + RULES_AT.finishes_round] = state.finishes_round
    out[at + RULES_AT.winner_takes_all] = state.winner_takes_all


@compiled
def rules_at(state: State) -> int:
    return ending_at(state) + 1 + SEATS


@compiled
def ending_at(state: State) -> int:
    return int(AT.slots + TOWNS * SEATS * state.slot_count)


@compiled
def _observe_slots(state: State, seat: int, out: np.ndarray) -> None:
    slots: Any = np.int64(state.slot_count)
    seats = np.int64(state.num_players)
    if SEATS * slots < 64:  # A town usually fits in one word, which is faster to write.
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
    """Write nothing, because Town Builders has no hidden information."""
