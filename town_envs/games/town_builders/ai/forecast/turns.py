"""Forecasts how many more turns each seat will have, and how many more cubes it will place."""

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
    """A forecast of each player's remaining turns. Each array has one entry for each seat.

    The current turn is not counted if the player has only to take a new character.
    """

    most: np.ndarray  # the number of turns that it has until a stock runs out
    wait: np.ndarray  # the number of other turns before its next turn
    hand: np.ndarray  # its cubes in hand in its next turn
    cubes_next: np.ndarray  # the cubes that it will place in its next turn
    cubes: np.ndarray  # the cubes that it will place in all its turns
    has_one: np.ndarray  # the probability that the towns do not fill before its next turn
    has_two: np.ndarray  # the same for the turn after that


@compiled
def cubes_until_full(state: State) -> tuple[float, float]:
    """Count the cubes that must be placed before enough towns are full to end the game.

    Return the count if all cubes go to the fullest towns, and the count if they are spread evenly.
    """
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
def forecast_turns(state: State, until_full: float, turns: Turns) -> None:
    """Write a forecast of each player's remaining turns and cubes to the zeroed `turns`.

    `until_full` estimates how many more cubes will fill enough towns to end the game.
    """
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
            1 if is_certain else _survival_probability(until_full - decided_after)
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
        turns.has_two[seat] = (turns.most[seat] > 1) * _survival_probability(spare)
        supply = turns.hand[seat] + REFILL * (turns.most[seat] - 1)
        turns.cubes[seat] = turns.cubes_next[seat]
        if turns.most[seat] > 1:
            turns.cubes[seat] = min(supply, turns.cubes_next[seat] + int(later + 1))


@compiled
def _turns_of_grace(state: State, seat: int) -> int:
    """Count the turns just before this seat's turn that cannot end the game before the seat plays.

    They are the round's earlier turns if the last round is played to its end. Otherwise there are
    none.
    """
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
def _survival_probability(spare_cubes: float) -> float:
    return min(max(0.4 + spare_cubes / 6, 0.0), 1.0)
