"""The rules of TOWN66.

A hand is a bit set of tiles, and slot `n` of a hand is its tile with the `n`-th lowest number,
counting from 0.
"""

import numpy as np

from town_envs.core.rng import draw_from
from town_envs.core.state import allow, end_game, forget_moves, seat_after, state_dtype
from town_envs.games.tiles import town
from town_envs.games.tiles.town import CELLS, COLOUR, CORNER, EVERY_TILE, SHAPE, TOWN_FIELDS
from town_envs.games.town66.options import Options
from town_envs.jit import State, compiled
from town_envs.jit.bits import lowest, members, nth, only, size

SEATS = 4
HAND = 4
STILL_IN = SEATS

PLACE = 0  # + 36 * slot + cell
EXCHANGE = PLACE + HAND * CELLS  # + the slot that stays in the hand
DISCARD = EXCHANGE + HAND  # + slot
KEEP = DISCARD + HAND
RETIRE = KEEP + 1
ACTIONS = RETIRE + 1

STATE = state_dtype(
    ACTIONS,
    [
        ("max_exchanges", np.int8),
        ("draw_after_last_tile", np.bool_),
        ("discarding", np.bool_),
        ("exchanges", np.int8),
        ("seats_out", np.int8),
        ("out_order", np.int8, (SEATS,)),  # 0 for the first seat out, or STILL_IN
        ("history", np.int8),  # the option, which changes only the observation
        ("hands", np.int64, (SEATS,)),
        *TOWN_FIELDS,
    ],
)


def action_count(options: Options) -> int:
    return ACTIONS


def configure(state: State, options: Options) -> None:
    state.max_exchanges = options.max_exchanges
    state.draw_after_last_tile = options.draw_after_last_tile
    state.history = options.history


@compiled
def bag(state: State) -> int:
    elsewhere = state.placed
    for seat in range(SEATS):
        elsewhere |= state.hands[seat]
    return int(EVERY_TILE & ~elsewhere)


@compiled
def draw(state: State, seat: int, count: int) -> None:
    for _ in range(count):
        state.hands[seat] |= only(draw_from(state, bag(state)))


@compiled
def deal(state: State) -> None:
    town.clear(state)
    state.discarding = False
    state.exchanges = state.seats_out = 0
    for seat in range(SEATS):
        state.hands[seat] = 0
        state.out_order[seat] = STILL_IN
    for seat in range(state.num_players):
        draw(state, seat, HAND)
    town.put(state, draw_from(state, bag(state)), CORNER, False)
    offer_moves(state)


@compiled
def all_but_slot(hand: int, slot: int) -> int:
    return hand & ~only(nth(hand, slot)) if slot < size(hand) else hand


@compiled
def are_three_alike(tiles: int) -> bool:
    first = lowest(tiles | only(35))
    same_colour = tiles & ~town.tiles_of_colour(COLOUR[first]) == 0
    same_shape = tiles & ~town.tiles_of_shape(SHAPE[first]) == 0
    return bool((size(tiles) == 3) & (same_colour | same_shape))


@compiled
def offer_moves(state: State) -> None:
    forget_moves(state)
    hand = state.hands[state.to_move]
    if state.discarding:
        allow(state, DISCARD, only(size(hand)) - 1)
        allow(state, KEEP, 1)
        return
    frontier = town.frontier(state)
    anywhere = exchanges = 0
    for slot, tile in enumerate(members(hand)):
        cells = town.cells_for(state, tile, frontier)
        allow(state, PLACE + CELLS * slot, cells)
        anywhere |= cells
        exchanges |= are_three_alike(hand & ~only(tile)) << slot
    exchanges |= are_three_alike(hand) << 3  # In a hand of three, the empty fourth slot stays.
    if bag(state) != 0 and state.exchanges < state.max_exchanges:
        allow(state, EXCHANGE, exchanges)
    allow(state, RETIRE, anywhere == 0)


@compiled
def play(state: State, action: int) -> None:
    seat = state.to_move
    hand = state.hands[seat]
    if EXCHANGE <= action < DISCARD:
        state.hands[seat] &= ~all_but_slot(hand, action - EXCHANGE)
        draw(state, seat, 3)
        state.exchanges += 1
        offer_moves(state)
        return
    state.exchanges = 0
    if action < EXCHANGE:
        slot, cell = divmod(action - PLACE, CELLS)
        tile = nth(hand, slot)
        state.hands[seat] &= ~only(tile)
        town.put(state, tile, cell, False)
        if bag(state) != 0 and (state.hands[seat] != 0 or state.draw_after_last_tile):
            draw(state, seat, 1)
            state.discarding = True
            offer_moves(state)
            return
    elif action < KEEP:
        state.hands[seat] = all_but_slot(hand, action - DISCARD)
    end_turn(state, action == RETIRE)


@compiled
def end_turn(state: State, retired: bool) -> None:
    seat = state.to_move
    state.discarding = False
    if retired or state.hands[seat] == 0:
        state.out_order[seat] = state.seats_out
        state.seats_out += 1
    if state.seats_out == state.num_players:
        end_game(state)
        return
    seat = seat_after(state, seat)
    while state.out_order[seat] != STILL_IN:
        seat = seat_after(state, seat)
    state.to_move = seat
    offer_moves(state)


@compiled
def score(state: State, seat: int) -> int:
    return int(size(state.hands[seat]))


@compiled
def standing(state: State, seat: int) -> int:
    """Return a number that ranks a player at the end of the game. A higher number is better.

    Fewer tiles in hand are better. With equal numbers of tiles, leaving the game later is better.
    """
    return int(state.out_order[seat] - (SEATS + 1) * score(state, seat))


@compiled
def unseen_by(state: State, seat: int) -> int:
    return int(EVERY_TILE & ~state.placed & ~state.hands[seat])


@compiled
def resample(state: State, seat: int) -> None:
    """Deal the opponents of `seat` random tiles of the colours that they hold now.

    This ignores what past moves reveal. `resampling.resample` takes those moves into account.
    """
    unseen = unseen_by(state, seat)
    for other in range(state.num_players):
        if other != seat:
            backs, state.hands[other] = state.hands[other], 0
            for back in members(backs):
                tile = draw_from(state, unseen & town.tiles_of_colour(COLOUR[back]))
                state.hands[other] |= only(tile)
                unseen &= ~only(tile)
    if state.to_move >= 0:
        offer_moves(state)
