"""Estimates each player's points from the towns, now and at the end of the game.

All towns are processed at once, one in each SIMD lane.
"""

from typing import NamedTuple

import numpy as np

from town_envs.games.town_builders import towns
from town_envs.games.town_builders.towns import SEATS, SLOTS
from town_envs.jit import State, compiled
from town_envs.jit.bits import lowest
from town_envs.jit.stack import zeros
from town_envs.jit.vectors import (
    WIDTH,
    Vector,
    add,
    all_of,
    larger,
    load,
    root,
    smaller,
    store,
    total,
)

BY_SEAT = WIDTH * SEATS
_ABSENT = 1000


class Standings(NamedTuple):
    """How the players rank in each town. Each array has the flattened shape `[seat, town]`.

    A lead is a difference in cubes, plus 0.5 for the player whose first cube there came earlier,
    and minus 0.5 for the other player.
    """

    cubes: np.ndarray
    ranks: np.ndarray
    likely_ranks: np.ndarray
    leads: np.ndarray  # over the strongest opponent
    within_reach: np.ndarray  # the opponents that one more cube would overtake


@compiled
def free_slots(state: State) -> Vector:
    free = zeros(WIDTH, np.float32)
    for town in range(WIDTH):
        free[town] = (state.slot_count - state.filled[town]) * (town < towns.town_count(state))
    return load(free, 0)


@compiled
def rank(state: State, coming: np.ndarray, shares: Vector, standings: Standings) -> None:
    """Write each player's current and expected rank in each town to the zeroed `standings`.

    `coming[seat]` is the number of cubes that a seat will still place, and `shares` is the fraction
    of those cubes that each town is expected to get.
    """
    firsts = zeros(BY_SEAT, np.float32)
    for seat in range(state.num_players):
        store(standings.leads, seat, all_of(_ABSENT))
        for town in range(towns.town_count(state)):
            cubes, first = towns.cubes_in(state, town, seat), lowest(state.slots[town, seat])
            late = 2 * SLOTS + state.extension_first[town, seat]
            standings.cubes[WIDTH * seat + town] = cubes
            firsts[WIDTH * seat + town] = (first if first < SLOTS else late) if cubes else _ABSENT
    for seat in range(state.num_players):
        for other in range(seat):
            own, opponent = load(firsts, seat), load(firsts, other)
            lead = load(standings.cubes, seat) - load(standings.cubes, other)
            lead += ((opponent > own) - (own > opponent)) * 0.5
            likely = lead + shares * (coming[seat] - coming[other])
            variance = 0.001 + 0.4 * shares * (coming[seat] + coming[other])
            edge = 0.5 * likely / root(likely * likely + variance)
            _add_comparison(standings, seat, lead, edge)
            _add_comparison(standings, other, 0 - lead, 0 - edge)


@compiled
def _add_comparison(standings: Standings, seat: int, lead: Vector, edge: Vector) -> None:
    is_behind = all_of(0) > lead
    add(standings.ranks, seat, is_behind)
    add(standings.likely_ranks, seat, 0.5 - edge)
    add(standings.within_reach, seat, is_behind * (lead > -1))
    store(standings.leads, seat, smaller(load(standings.leads, seat), lead))


@compiled
def rows_after(state: State, more: Vector) -> Vector:
    """Return how many rows of each town would hold cubes after `more` cubes are added.

    `more` may be fractional, and the result is then interpolated.
    """
    table = zeros(WIDTH, np.float32)
    store(table, 0, more)
    for town in range(towns.town_count(state)):
        cubes = state.filled[town] + table[town]
        whole = min(int(cubes), state.slot_count - 1)
        before = state.rows_reached[whole]
        table[town] = before + (cubes - whole) * (state.rows_reached[whole + 1] - before)
    return load(table, 0)


@compiled
def majority_payout(state: State, presence: Vector, rows: Vector) -> float:
    """Return a player's expected points from all the towns.

    For each town, `presence` is the probability that the player has a cube there, and `rows` is the
    row whose points the player gets, where 1 is the top row. A fractional row is interpolated, and
    row 0 gives no points.
    """
    points, above = all_of(0), 0
    for row in range(state.rows_reached[state.slot_count]):
        points += (state.row_vp[row] - above) * smaller(larger(rows - row, 0), 1)
        above = state.row_vp[row]
    return float(total(presence * points))
