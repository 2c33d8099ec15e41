"""Builds a state whose seats are renumbered so that the current player is seat 0.

The result is the same whether it is built from a state or from an observation.
"""

import numpy as np

from town_envs.core.state import seat_after
from town_envs.games.town_builders import observation as seen
from town_envs.games.town_builders import rules, towns
from town_envs.games.town_builders.options import MAX_CHARACTERS, MAX_INVESTED
from town_envs.games.town_builders.towns import COLOURS, CUBES, SEATS, TOWNS
from town_envs.jit import State, compiled
from town_envs.jit.bits import lowest, members, read_bits, size
from town_envs.jit.stack import copy_of


@compiled
def turn_to_mover(state: State) -> None:
    before = copy_of(state)
    for place in range(state.num_players):
        seat = seat_after(before, before.to_move, place)
        state.character[place], state.vp[place] = before.character[seat], before.vp[seat]
        state.hand[place], state.stock[place] = before.hand[seat], before.stock[seat]
        for colour in range(COLOURS):
            state.colour_cubes[place, colour] = before.colour_cubes[seat, colour]
        for town in range(TOWNS):
            state.slots[town, place] = before.slots[town, seat]
            state.extension_cubes[town, place] = before.extension_cubes[town, seat]
        for town in range(TOWNS):
            if before.extension_cubes[town, seat]:
                state.extension_first[town, place] = _first_when_restored(before, town, seat)
    if state.finishes_round:
        state.first_seat = seat_after(state, state.first_seat, state.num_players - state.to_move)
    state.to_move = 0


@compiled
def _first_when_restored(state: State, town: int, seat: int) -> int:
    """Return `extension_first[town, seat]` as it would be in a state rebuilt from an observation.

    That field is the index of the seat's first cube on the town's extension, among all extension
    cubes. `restore` orders those cubes by town, and keeps each seat's cubes together.
    """
    earlier = 0
    for other in range(state.num_players):
        for other_town in range(town):
            earlier += state.extension_cubes[other_town, other]
        if state.extension_first[town, other] < state.extension_first[town, seat]:
            earlier += state.extension_cubes[town, other]
    return earlier


@compiled
def _count(value: float, scale: int) -> int:
    return min(max(round(value * scale), 0), scale)


@compiled
def _which(observation: np.ndarray, start: int, count: int) -> int:
    return int(lowest(read_bits(observation, start, count)) & 63)


@compiled
def restore(observation: np.ndarray, state: State) -> None:
    seated = size(read_bits(observation, seen.AT.seated, SEATS))
    state.num_players = min(max(seated, 3), state.character_count - 1)
    towns.clear(state)
    for seat in range(state.num_players):
        at = seen.AT.character + MAX_CHARACTERS * seat
        state.character[seat] = _which(observation, at, state.character_count)
        state.hand[seat] = _count(observation[seen.AT.hand + seat], CUBES)
        state.stock[seat] = _count(observation[seen.AT.stock + seat], CUBES)
        state.vp[seat] = _count(observation[seen.AT.vp + seat], seen.VP_SCALE)
    for town in range(towns.town_count(state)):
        state.colour[town] = _which(observation, seen.AT.colour + COLOURS * town, COLOURS)
        _restore_cubes(observation, town, state)
    state.invested_count = 0
    for age in range(MAX_INVESTED - 2, -1, -1):
        for town in members(read_bits(observation, seen.AT.invested + TOWNS * age, TOWNS)):
            state.invested[state.invested_count] = town
            state.invested_count += 1
            break
    if state.finishes_round:
        state.ending = observation[seen.ending_at(state)] > 0
        last_seat = _which(observation, seen.ending_at(state) + 1, state.num_players)
        state.first_seat = seat_after(state, last_seat)
    state.to_move, state.phase = 0, _which(observation, seen.AT.phase, 3)
    rules.offer_moves(state)


@compiled
def _restore_cubes(observation: np.ndarray, town: int, state: State) -> None:
    for slot in range(state.slot_count):
        for seat in range(state.num_players):
            if observation[seen.AT.slots + state.slot_count * (SEATS * town + seat) + slot] > 0:
                towns.add_cube(state, town, seat)
                break
    # In an extension, only the order of the seats' first cubes affects play.
    orders = observation[seen.AT.extension_order + SEATS * town :]
    for earlier in range(state.num_players):
        for seat in range(state.num_players):
            place = 0
            for other in range(state.num_players):
                place += orders[other] > orders[seat]
            cubes = _count(observation[seen.AT.extension + SEATS * town + seat], CUBES)
            for _ in range(cubes if place == earlier else 0):
                if state.extension_total < len(state.extension) - 1:
                    towns.extend(state, town, seat)
