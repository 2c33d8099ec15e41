"""The turns and cubes that each seat has to come."""

from typing import NamedTuple

import numpy as np

from town_envs.core.state import is_over, seat_after
from town_envs.games.town_builders import rules
from town_envs.games.town_builders.rules import REFILL, TAKE_PHASE
from town_envs.jit import State, compiled
from town_envs.jit.bits import members
from town_envs.jit.stack import zeros
from town_envs.jit.vectors import WIDTH, all_of, flags, load, smaller, store, total


class Turns(NamedTuple):
    """By seat. A turn that has only its `take` left does not count."""

    most: np.ndarray  # until a stock runs out
    wait: np.ndarray  # the turns that come before its next
    hand: np.ndarray  # on that turn
    cubes_next: np.ndarray  # that it will place then,
    cubes: np.ndarray  # and in all
    has_one: np.ndarray  # the chance that the towns leave it that turn,
    has_two: np.ndarray  # and the one after


@compiled
def cubes_until_full(state: State) -> tuple[float, float]:
    """Until enough towns are full to end the game: if they are put there, and if spread evenly."""
    table = zeros(WIDTH, np.float32)
    for town in members(state.open_towns):
        table[town] = state.slot_count - state.filled[town]
    free, is_open, fuller = load(table, 0), flags(state.open_towns), all_of(0)
    for town in members(state.open_towns):
        fuller += free + flags(-2 << town) / 2 > table[town]
    is_needed = is_open * (state.num_players - rules.full_town_count(state) > fuller)
    store(table, 0, is_needed * free)
    deepest = np.float32(0)
    for town in range(WIDTH):
        deepest = max(deepest, table[town])
    return total(is_needed * free), total(smaller(free, deepest))


@compiled
def foresee(state: State, until_full: float, turns: Turns) -> None:
    """Fill zeroed `turns`, for towns that end the game after about so many more cubes."""
    if is_over(state):
        return
    seats, last = int(state.num_players), 1000
    for wait in range(seats):
        seat = seat_after(state, state.to_move, wait)
        is_due = (wait > 0) & (state.skill_of[state.character[seat]] == rules.GAINS_CUBES)
        extra = min(REFILL, state.stock[seat]) * is_due
        last = min(last, wait + seats * ((state.stock[seat] - extra) // REFILL))
        turns.hand[seat] = state.hand[seat] + extra
    if state.ending or until_full == 0:
        last = 0
    if state.finishes_round:
        last += seats - 1 - (rules.place_in_round(state, state.to_move) + last) % seats
    first, before = int(state.phase == TAKE_PHASE), 0
    if first:
        turns.hand[state.to_move] += REFILL
    decided_after = 0  # the cubes that can end the game before this turn
    for wait in range(first, first + seats):
        seat = seat_after(state, state.to_move, wait)
        turns.wait[seat], turns.most[seat] = wait, (last + seats - wait) // seats
        grace = _turns_of_grace(state, seat)
        decided_after = decided_after if grace else before
        is_certain = wait <= grace
        turns.has_one[seat] = (turns.most[seat] > 0) * (
            1 if is_certain else _goes_on(until_full - decided_after)
        )
        turns.cubes_next[seat] = _cubes_next(state, seat, wait, turns.hand[seat]) * (
            turns.most[seat] > 0
        )
        before += turns.cubes_next[seat]
    later = max(until_full - before, 0) / seats
    for seat in range(seats):
        spare = (
            until_full - before - 2.2 * (turns.wait[seat] - first - _turns_of_grace(state, seat))
        )
        turns.has_two[seat] = (turns.most[seat] > 1) * _goes_on(spare)
        supply = turns.hand[seat] + REFILL * (turns.most[seat] - 1)
        turns.cubes[seat] = turns.cubes_next[seat]
        if turns.most[seat] > 1:
            turns.cubes[seat] = min(supply, turns.cubes_next[seat] + int(later + 1))


@compiled
def _turns_of_grace(state: State, seat: int) -> int:
    """The turns just before this seat's in which an ending still leaves it its own."""
    return rules.place_in_round(state, seat) if state.finishes_round else 0


@compiled
def _cubes_next(state: State, seat: int, wait: int, hand: int) -> int:
    if wait == 0 and state.phase == rules.INVEST_PHASE:
        return rules.cubes_to_invest(state)
    if wait == state.num_players:  # It has yet to take its character.
        return min(hand, 3)
    character = state.character[seat]
    return int(min(hand, state.invest_of[character] + (state.skill_of[character] == rules.EXTENDS)))


@compiled
def _goes_on(spare_cubes: float) -> float:
    return min(max(0.4 + spare_cubes / 6, 0.0), 1.0)
