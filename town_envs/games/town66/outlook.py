"""Each tile's chance of being placed in the end, after each of up to eight moves.

Part of version 1 of the move features, so it never changes.
"""

import numpy as np

from town_envs.core.bits import members, nth, only, size
from town_envs.core.compiling import State, compiled
from town_envs.core.layout import Layout
from town_envs.core.scratch import copy_of, room, zeros
from town_envs.core.vectors import WIDTH, add, all_of, flags, larger, load, log2, store
from town_envs.games.tiles import town
from town_envs.games.tiles.plans import (
    BY_CLAIM,
    BY_PLACEMENT,
    BY_TILE,
    PLACEMENTS,
    Plans,
    fit,
    list_placements,
    weigh,
)
from town_envs.games.tiles.town import CELLS, COLOUR, EVERY_TILE, TILES
from town_envs.games.town66 import rules
from town_envs.games.town66.replies import next_rival
from town_envs.games.town66.rules import DISCARD, EXCHANGE, KEEP, STILL_IN

LAYOUT = Layout(
    ("length", (3,), "the log of the plans' weight, and the tiles that they place"),
    ("own_odds", (4,), "one's own tiles that they place: how many, how surely, all, and the best"),
    ("rivals_odds", (3,), "the same sums for the next rival, and for the others"),
)
AT, COUNT = LAYOUT.starts(), LAYOUT.size
_BY_FEATURE = WIDTH * COUNT
_IN_A_HAND = 4  # how much likelier a tile is to be placed from there


@compiled
def begin_move(state: State, action: int) -> int:
    """Change the town, and return what stays in the hand before any draw."""
    hand = int(state.hands[0])
    if action < EXCHANGE:
        tile = nth(hand, action // CELLS)
        town.put(state, tile, action % CELLS, False)
        return hand & ~only(tile)
    if action < DISCARD:
        return hand & ~rules.all_but_slot(hand, action - EXCHANGE)
    return rules.all_but_slot(hand, action - DISCARD) if action < KEEP else hand


@compiled
def describe(state: State, actions: np.ndarray, rows: np.ndarray, first_column: int) -> None:
    plans = Plans(
        zeros(TILES, np.int64),
        room(BY_TILE, np.float32),
        room(PLACEMENTS, np.uint8),
        room(BY_PLACEMENT, np.float32),
        room(BY_TILE, np.float32),
        room(BY_CLAIM, np.float32),
    )
    tiles, fits, own = EVERY_TILE & ~state.placed, zeros(BY_TILE, np.int64), zeros(TILES, np.uint8)
    for lane, action in enumerate(actions):
        after = copy_of(state)
        for tile in members(begin_move(after, action)):
            own[tile] |= only(lane)
        fit(plans, fits, lane, after)
    list_placements(plans, fits, tiles)
    unseen, first = rules.unseen_by(state, 0), next_rival(state)
    with_first, with_others = zeros(TILES, np.float64), zeros(TILES, np.float64)
    for tile in members(unseen):
        alike = town.tiles_of_colour(COLOUR[tile])
        for rival in range(1, state.num_players):
            held = size(state.hands[rival] & alike) * (state.out_order[rival] == STILL_IN)
            with_first[tile] += held * (rival == first) / size(unseen & alike)
            with_others[tile] += held * (rival != first) / size(unseen & alike)
    for tile in members(tiles):
        in_a_hand = flags(own[tile]) + (with_first[tile] + with_others[tile])
        store(plans.leaving, tile, 1 / (1 + _IN_A_HAND * in_a_hand))
    weight, out = weigh(plans, tiles, 3), zeros(_BY_FEATURE, np.float32)
    every_own = all_of(1)
    for tile in members(tiles):
        placed = 1 - load(plans.leaving, tile) / load(plans.totals, tile)
        mine = placed * flags(own[tile])
        weight -= log2(load(plans.leaving, tile))
        every_own *= 1 - flags(own[tile]) + mine
        add(out, AT.length + 1, placed / 3)
        add(out, AT.length + 2, placed * placed / 2)
        add(out, AT.own_odds, mine)
        add(out, AT.own_odds + 1, mine * mine)
        store(out, AT.own_odds + 3, larger(load(out, AT.own_odds + 3), 2 * mine))
        add(out, AT.rivals_odds, placed * with_first[tile])
        add(out, AT.rivals_odds + 1, placed * placed * with_first[tile])
        add(out, AT.rivals_odds + 2, placed * (with_others[tile] / 2))
    store(out, AT.length, weight / 10)
    store(out, AT.own_odds + 2, 2 * every_own)
    for lane in range(len(actions)):
        for feature in range(COUNT):
            rows[lane, first_column + feature] = out[WIDTH * feature + lane]
