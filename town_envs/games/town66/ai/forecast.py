"""Forecasts how the game would end after a candidate move, for up to eight moves at once.

The forecast assumes that from then on every player discards one tile in each turn. Seat 0 is the
current player, and the opponents who are still playing follow in the order of play. This module is
part of version 1 of the move features, so its results must never change.
"""

from typing import NamedTuple

import numpy as np

from town_envs.core.layout import Layout
from town_envs.games.tiles.ai.belief_propagation import BY_PLACEMENT, BY_TILE, PLACEMENTS
from town_envs.games.tiles.town import EVERY_CELL, EVERY_TILE, TILES
from town_envs.games.town66 import rules
from town_envs.games.town66.ai import beliefs, mean_field
from town_envs.games.town66.ai.features_v0 import begin_move
from town_envs.games.town66.ai.mean_field import BAG, BY_HAND, MeanField
from town_envs.games.town66.rules import DISCARD, EXCHANGE, HAND, RETIRE, SEATS, STILL_IN
from town_envs.jit import State, compiled
from town_envs.jit.bits import has, members, size
from town_envs.jit.stack import copy_of, empty, zeros
from town_envs.jit.vectors import WIDTH, add, all_of, copy_lanes, larger, load, root, store

LAYOUT = Layout(
    (
        "lasting",
        (SEATS, HAND),
        "for each seat and each coming turn: the probability that it is not yet stuck",
    ),
    (
        "choice",
        (SEATS, 2),
        "for each seat: the square root of its number of placements in each of its next two turns",
    ),
    ("left", (SEATS,), "for each seat: the expected number of tiles that it ends with"),
    (
        "beating",
        (SEATS,),
        "twice the mover's expected reward by rank, and then the probability of beating each "
        "other seat",
    ),
)
AT, COUNT = LAYOUT.starts(), LAYOUT.size
_ENDINGS = HAND + 1  # A seat gets stuck in one of its turns, or goes out with no tiles.
_BY_FEATURE, _BY_SEAT, _BY_ENDING = WIDTH * COUNT, WIDTH * SEATS, WIDTH * SEATS * _ENDINGS
_A_TILE = 100  # the cost of one tile in a standing, where going out one move later is worth 1


class Seats(NamedTuple):
    held: np.ndarray  # by seat: the number of tiles that it holds in its next turn
    lasting: np.ndarray  # by seat: the probability that it is not yet stuck
    endings: np.ndarray  # by seat and ending: the probability of that ending


@compiled
def describe(
    state: State, held: np.ndarray, actions: np.ndarray, rows: np.ndarray, first_column: int
) -> None:
    game = MeanField(
        EVERY_TILE & ~state.placed,
        EVERY_CELL & ~state.occupied,
        empty(TILES, np.int64),
        empty(PLACEMENTS, np.uint8),
        empty(BY_PLACEMENT, np.float32),
        empty(BY_PLACEMENT, np.float32),
        zeros(BY_TILE, np.float32),
        zeros(BY_HAND, np.float32),
        empty(BY_TILE, np.float32),
        empty(BY_TILE, np.float32),
        empty(BY_TILE, np.float32),
        zeros(BY_TILE, np.float32),
    )
    seats = Seats(
        zeros(_BY_SEAT, np.float32), zeros(_BY_SEAT, np.float32), zeros(_BY_ENDING, np.float32)
    )
    count, out = _seat_opponents(state, held, game, seats), zeros(_BY_FEATURE, np.float32)
    _make_moves(state, actions, game, seats)
    _take_turns(game, seats, count, rules.bag(state) != 0, out)
    _rank(state, seats, count, out)
    copy_lanes(out, rows[: len(actions)], first_column)


@compiled
def _seat_opponents(state: State, held: np.ndarray, game: MeanField, seats: Seats) -> int:
    """Copy the probable tiles of the bag and of each opponent who is still playing into `game`.

    Return the number of those opponents, plus 1 for the current player.
    """
    unseen, count = rules.unseen_by(state, 0), 1
    for tile in members(unseen):
        store(game.in_hand, TILES * BAG + tile, all_of(held[WIDTH * tile + beliefs.BAG]))
    for opponent in range(1, state.num_players):
        if state.out_order[opponent] == STILL_IN:
            for tile in members(unseen):
                store(game.in_hand, TILES * count + tile, all_of(held[WIDTH * tile + opponent]))
            store(seats.held, count, all_of(size(state.hands[opponent])))
            store(seats.lasting, count, all_of(1))
            count += 1
    return count


@compiled
def _make_moves(state: State, actions: np.ndarray, game: MeanField, seats: Seats) -> None:
    """Apply each action to its own copy of the game, which is one SIMD lane of `game`.

    An exchange of tiles is treated as if it ended the turn.
    """
    draws, discards = zeros(WIDTH, np.float32), zeros(WIDTH, np.float32)
    mean_field.list_placements(game, state)
    for lane, action in enumerate(actions):
        after = copy_of(state)
        hand, exchanged = begin_move(after, action), 3 * (EXCHANGE <= action < DISCARD)
        mean_field.put_town(game, lane, after)
        for tile in members(state.hands[0] & ~after.placed):
            holder = 0 if has(hand, tile) else BAG
            game.in_hand[WIDTH * (TILES * holder + tile) + lane] = 1
        discards[lane] = action < EXCHANGE and rules.bag(state) != 0
        draws[lane] = discards[lane] + exchanged
        seats.held[lane], seats.lasting[lane] = size(hand) + exchanged, action != RETIRE
    mean_field.begin(game)
    mean_field.draw_and_discard(game, 0, load(draws, 0), 0.6 * load(discards, 0), all_of(1))


@compiled
def _take_turns(game: MeanField, seats: Seats, count: int, has_bag: bool, out: np.ndarray) -> None:
    for turn in range(HAND):
        for step in range(1, count + 1):
            seat, most = step % count, 0.0
            for lane in range(WIDTH):
                most = max(most, seats.held[WIDTH * seat + lane])
            if turn < most:
                held = load(seats.held, seat) - turn
                plays = load(seats.lasting, seat) * (held > 0)
                can, choice = mean_field.place(game, seat, larger(held, 1), plays)
                mean_field.draw_and_discard(
                    game, seat, all_of(has_bag), all_of(has_bag), plays * can
                )
                store(seats.endings, _ENDINGS * seat + turn, plays * (1 - can))
                add(seats.lasting, seat, plays * (can - 1))
                add(out, AT.left + seat, plays * (1 - can) * held)
                if turn < 2:
                    store(out, AT.choice + 2 * seat + turn, root(choice) * (held > 0))
            store(out, AT.lasting + HAND * seat + turn, 2 * load(seats.lasting, seat))
    for seat in range(count):
        store(seats.endings, _ENDINGS * seat + HAND, load(seats.lasting, seat))


@compiled
def _rank(state: State, seats: Seats, count: int, out: np.ndarray) -> None:
    standings, beaten = empty(_BY_ENDING, np.float32), all_of(0)
    for seat in range(count):
        held, delay = load(seats.held, seat), (seat - 1) % count
        for turn in range(HAND):
            store(standings, _ENDINGS * seat + turn, SEATS * turn + delay - _A_TILE * (held - turn))
        store(standings, _ENDINGS * seat + HAND, SEATS * (held - 1) + delay)
    for ending in range(_ENDINGS):
        chance, standing = load(seats.endings, ending), load(standings, ending)
        for other in range(_ENDINGS, _ENDINGS * count):
            wins = chance * load(seats.endings, other) * (standing > load(standings, other))
            add(out, AT.beating + other // _ENDINGS, 2 * wins)
            beaten += wins
        for opponent in range(1, state.num_players):
            if state.out_order[opponent] != STILL_IN:
                beaten += chance * (standing > -_A_TILE * (size(state.hands[opponent]) + 0.5))
    store(out, AT.beating, 4 * beaten / max(state.num_players - 1, 1) - 2)
