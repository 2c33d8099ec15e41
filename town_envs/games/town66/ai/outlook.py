"""Estimates each tile's probability of ever being placed, for up to eight candidate moves at once.

The estimate averages over the possible ways to finish the town, using `belief_propagation.py`. This
module is part of version 1 of the move features, so its results must never change.
"""

import numpy as np

from town_envs.core.layout import Layout
from town_envs.games.tiles.ai.belief_propagation import (
    BY_CLAIM,
    BY_PLACEMENT,
    BY_TILE,
    PLACEMENTS,
    Plans,
    fit,
    list_placements,
    propagate,
)
from town_envs.games.tiles.town import EVERY_TILE, TILES
from town_envs.games.town66 import rules
from town_envs.games.town66.ai.beliefs import BAG
from town_envs.games.town66.ai.features_v0 import begin_move
from town_envs.games.town66.rules import SEATS, STILL_IN
from town_envs.jit import State, compiled
from town_envs.jit.bits import members, only, size
from town_envs.jit.stack import copy_of, empty, zeros
from town_envs.jit.vectors import (
    WIDTH,
    add,
    all_of,
    copy_lanes,
    flags,
    larger,
    load,
    log2,
    store,
    total,
)

LAYOUT = Layout(
    (
        "length",
        (3,),
        "the log of the weighted number of ways to finish the town, and how many tiles those "
        "ways place",
    ),
    (
        "own_odds",
        (4,),
        "own tiles' probabilities of being placed: their sum, sum of squares, product and maximum",
    ),
    (
        "other_odds",
        (SEATS, 2),
        "the same sum and sum of squares for a drawn tile, and for each opponent who is still "
        "playing",
    ),
)
AT, COUNT = LAYOUT.starts(), LAYOUT.size
_BY_FEATURE = WIDTH * COUNT
_IN_A_HAND = 4  # how much more likely a tile is to be placed if it is in a hand


@compiled
def describe(
    state: State, held: np.ndarray, actions: np.ndarray, rows: np.ndarray, first_column: int
) -> None:
    plans = Plans(
        zeros(TILES, np.int64),
        empty(BY_TILE, np.float32),
        empty(PLACEMENTS, np.uint8),
        empty(BY_PLACEMENT, np.float32),
        empty(BY_TILE, np.float32),
        empty(BY_CLAIM, np.float32),
    )
    tiles, fits, own = EVERY_TILE & ~state.placed, zeros(BY_TILE, np.int64), zeros(TILES, np.uint8)
    for lane, action in enumerate(actions):
        after = copy_of(state)
        for tile in members(begin_move(after, action)):
            own[tile] |= only(lane)
        fit(plans, fits, lane, after)
    list_placements(plans, fits, tiles)
    # The probability that each tile is in the bag, or with each opponent who is still playing.
    unseen, where, place = rules.unseen_by(state, 0), zeros(BY_TILE, np.float32), 0
    for holder in range(state.num_players):
        if state.out_order[holder] == STILL_IN:
            for tile in members(unseen):
                where[WIDTH * tile + place] = held[WIDTH * tile + holder]
            place += 1
    for tile in members(tiles):
        in_a_hand = flags(own[tile]) + (total(load(where, tile)) - where[WIDTH * tile + BAG])
        store(plans.skip_weight, tile, 1 / (1 + _IN_A_HAND * in_a_hand))
    weight, out = propagate(plans, tiles, 3), zeros(_BY_FEATURE, np.float32)
    every_own, per_draw = all_of(1), 2 / max(size(rules.bag(state)), 1)
    for tile in members(tiles):
        placed = 1 - load(plans.skip_weight, tile) / load(plans.totals, tile)
        mine = placed * flags(own[tile])
        weight -= log2(load(plans.skip_weight, tile))
        every_own *= 1 - flags(own[tile]) + mine
        add(out, AT.length + 1, placed / 3)
        add(out, AT.length + 2, placed * placed / 2)
        add(out, AT.own_odds, mine)
        add(out, AT.own_odds + 1, mine * mine)
        store(out, AT.own_odds + 3, larger(load(out, AT.own_odds + 3), 2 * mine))
        for place in range(SEATS):
            share = where[WIDTH * tile + place] * (per_draw if place == BAG else 1)
            add(out, AT.other_odds + 2 * place, placed * share)
            add(out, AT.other_odds + 2 * place + 1, placed * placed * share)
    store(out, AT.length, weight / 10)
    store(out, AT.own_odds + 2, 2 * every_own)
    copy_lanes(out, rows[: len(actions)], first_column)
