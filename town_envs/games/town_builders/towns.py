"""The ring of towns: placing cubes, and scoring them."""

from typing import Any

import numpy as np

from town_envs.games.town_builders.options import COLOUR_NAMES, MAX_ROWS, WIDEST_ROW
from town_envs.jit import State, compiled
from town_envs.jit.bits import has, lowest, only, size

SEATS = 5
SPARE_TOWNS = 3
TOWNS = SEATS + SPARE_TOWNS
COLOURS = len(COLOUR_NAMES)
CUBES = 20
SLOTS = MAX_ROWS * WIDEST_ROW
NO_TOWN = -1
ONE_CUBE = 256  # the value of a cube in `claim`; more than any advantage from being first

RING_FIELDS: list[tuple[Any, ...]] = [
    ("slot_count", np.int8),
    ("max_only", np.bool_),
    ("open_towns", np.uint8),  # a bit set of towns
    ("extension_total", np.uint8),
    ("colour", np.uint8, (TOWNS,)),
    ("filled", np.uint8, (TOWNS,)),
    ("colour_cubes", np.int8, (SEATS, COLOURS)),
    ("row_vp", np.int8, (MAX_ROWS,)),
    ("rows_reached", np.int8, (SLOTS + 1,)),  # by number of cubes: the rows that they reach
    ("slots", np.uint32, (TOWNS, SEATS)),  # the set of slots that a seat holds in a town
    ("extension_cubes", np.uint8, (TOWNS, SEATS)),
    # the index of the seat's first cube in `extension`
    ("extension_first", np.uint8, (TOWNS, SEATS)),
    ("extension", np.uint8, (SEATS * CUBES, 2)),  # town and owner, in the order placed
]


@compiled
def town_count(state: State) -> int:
    return int(state.num_players + SPARE_TOWNS)


@compiled
def every_town(state: State) -> int:
    return (1 << town_count(state)) - 1


@compiled
def clear(state: State) -> None:
    state.open_towns = every_town(state)
    state.extension_total = 0
    for town in range(TOWNS):
        state.filled[town] = 0
        for seat in range(SEATS):
            state.slots[town, seat] = state.extension_cubes[town, seat] = 0
    for seat in range(SEATS):
        for colour in range(COLOURS):
            state.colour_cubes[seat, colour] = 0


@compiled
def add_cube(state: State, town: int, owner: int) -> None:
    state.slots[town, owner] |= only(state.filled[town])
    state.filled[town] += 1
    state.colour_cubes[owner, state.colour[town]] += 1
    if state.filled[town] == state.slot_count:
        state.open_towns ^= only(town)


@compiled
def remove_last_cube(state: State, town: int) -> int:
    """Remove the cube in the town's last filled slot, and return the seat that owns the cube."""
    state.filled[town] -= 1
    owner = owner_of(state, town, state.filled[town])
    state.slots[town, owner] ^= only(state.filled[town])
    state.colour_cubes[owner, state.colour[town]] -= 1
    state.open_towns |= only(town)
    return owner


@compiled
def swap_cubes(state: State, town: int, first: int, second: int) -> None:
    first_owner, second_owner = owner_of(state, town, first), owner_of(state, town, second)
    state.slots[town, first_owner] ^= only(first) | only(second)
    state.slots[town, second_owner] ^= only(first) | only(second)


@compiled
def extend(state: State, town: int, owner: int) -> None:
    if state.extension_cubes[town, owner] == 0:
        state.extension_first[town, owner] = state.extension_total
    state.extension[state.extension_total, 0] = town
    state.extension[state.extension_total, 1] = owner
    state.extension_total += 1
    state.extension_cubes[town, owner] += 1
    state.colour_cubes[owner, state.colour[town]] += 1


@compiled
def owner_of(state: State, town: int, slot: int) -> int:
    owner = 0
    for seat in range(SEATS):
        owner += seat * has(state.slots[town, seat], slot)
    return owner


@compiled
def first_after(town: int, among: int) -> int:
    """Return the first town in `among` that is clockwise after `town`, or `NO_TOWN`."""
    later = among & ~(only(town + 1) - 1)
    return NO_TOWN if among == 0 else int(lowest(later if later else among))


@compiled
def cubes_in(state: State, town: int, seat: int) -> int:
    return int(size(state.slots[town, seat]) + state.extension_cubes[town, seat])


@compiled
def claim(state: State, town: int, seat: int) -> int:
    """Return a number that ranks a player in a town, or 0 if the player has no cube there.

    More cubes give a higher number. With equal numbers of cubes, the player whose first cube is in
    an earlier slot gets the higher number.
    """
    slots, cubes = state.slots[town, seat], cubes_in(state, town, seat)
    first = min(lowest(slots), SLOTS) + state.extension_first[town, seat] * (slots == 0)
    return max(int(ONE_CUBE * cubes - first), 0)


@compiled
def rank_in(state: State, town: int, seat: int) -> int:
    own = claim(state, town, seat)
    ahead = 0
    for other in range(SEATS):
        ahead += claim(state, town, other) > own
    return ahead


@compiled
def payout(state: State, filled: int, rank: int) -> int:
    row = state.rows_reached[filled] - 1 - rank
    return int(state.row_vp[max(row, 0)] * (row >= 0))


@compiled
def majority_points(state: State, town: int, seat: int) -> int:
    if cubes_in(state, town, seat) == 0:
        return 0
    return payout(state, state.filled[town], rank_in(state, town, seat))


@compiled
def colour_bonus(state: State, cubes_by_colour: np.ndarray) -> int:
    most = tied = 0
    for colour in range(COLOURS):
        most = max(most, cubes_by_colour[colour])
    for colour in range(COLOURS):
        tied += cubes_by_colour[colour] == most
    return most if state.max_only else most * tied
