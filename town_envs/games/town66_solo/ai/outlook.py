"""Computes features of the ways to finish the town, for up to eight candidate moves at once.

`belief_propagation.py` counts those ways. This module is part of version 1 of the move features, so
its results must never change.
"""

from typing import NamedTuple

import numpy as np

from town_envs.core.layout import Layout
from town_envs.games.tiles import town
from town_envs.games.tiles.ai.belief_propagation import (
    BY_CLAIM,
    BY_PLACEMENT,
    BY_TILE,
    PLACEMENTS,
    Plans,
    fit,
    is_free_face_down,
    list_placements,
    propagate,
)
from town_envs.games.tiles.town import CELLS, COLOUR, EVERY_CELL, EVERY_TILE, SIDE, TILES
from town_envs.games.town66_solo import rules
from town_envs.games.town66_solo.rules import FULL_STACK, STACKS
from town_envs.jit import State, compiled
from town_envs.jit.bits import members, only, size
from town_envs.jit.stack import copy_of, empty, zeros
from town_envs.jit.vectors import (
    WIDTH,
    Vector,
    add,
    all_of,
    copy_lanes,
    flags,
    larger,
    load,
    log2,
    store,
)

LAYOUT = Layout(
    (
        "plans",
        (3,),
        "the log of the weighted number of ways to finish the town: without flips, with the "
        "flips left, and the gain from one flip",
    ),
    (
        "rescue",
        (2,),
        "the share of a flip's gain that comes from the best single tile, and the share that "
        "comes from the top tiles",
    ),
    ("left_out", (3,), "how many hidden tiles those ways leave out, and with what certainty"),
    ("next_tile", (4,), "how often those ways put a hidden tile on a frontier cell"),
    (
        "top_left_out",
        (3,),
        "how many known top tiles those ways leave out, and how many tiles lie below them",
    ),
    (
        "next_top",
        (5,),
        "how often those ways put a top tile on a frontier cell, face up and face down",
    ),
)
AT, COUNT = LAYOUT.starts(), LAYOUT.size

# A top tile that is left out blocks the tiles below it, so its weight falls with the stack's
# height.
SKIP_WEIGHTS = 0.03 * 0.82 ** np.arange(FULL_STACK + 1)
# The log of the plans' weight in a typical town of each size. Subtracting it centres the feature.
TYPICAL = np.interp(np.arange(CELLS + 1), [0, 4, 10, 16, 22, 36], [36, 9, -11, -20, -25, -25])
_BY_FEATURE, _BY_COLOUR, _BY_CELL_AND_COLOUR = WIDTH * COUNT, 2 * WIDTH * SIDE, CELLS * SIDE


class Towns(NamedTuple):
    """The towns that result from up to eight candidate moves.

    In each entry, bit `n` is 1 if the condition that the field names is true after move `n`.
    """

    unplaced: np.ndarray  # by tile
    on_frontier: np.ndarray  # by cell
    fits_face_down: np.ndarray  # by colour and cell
    has_flips: np.ndarray  # for at least one flip, and for at least two


@compiled
def describe(state: State, actions: np.ndarray, rows: np.ndarray, first_column: int) -> None:
    plans = Plans(
        zeros(TILES, np.int64),
        empty(BY_TILE, np.float32),
        empty(PLACEMENTS, np.uint8),
        empty(BY_PLACEMENT, np.float32),
        empty(BY_TILE, np.float32),
        empty(BY_CLAIM, np.float32),
    )
    towns = Towns(
        zeros(TILES, np.uint8),
        zeros(CELLS, np.uint8),
        zeros(_BY_CELL_AND_COLOUR, np.uint8),
        zeros(2, np.uint8),
    )
    heights, out = zeros(TILES, np.uint8), zeros(_BY_FEATURE, np.float32)
    for stack in range(STACKS):
        if state.heights[stack] > 0:
            heights[rules.top(state, stack)] = state.heights[stack]
    _try_moves(state, actions, heights, plans, towns)
    placed = size(state.placed)
    weight = (
        propagate(plans, EVERY_TILE & ~state.placed, 3 if placed < 9 else 4) - TYPICAL[placed + 1]
    )
    _describe_tiles(state, heights, plans, towns, out)
    _describe_flips(state, heights, plans, towns, weight, out)
    copy_lanes(out, rows[: len(actions)], first_column)


@compiled
def _try_moves(
    state: State, actions: np.ndarray, heights: np.ndarray, plans: Plans, towns: Towns
) -> None:
    fits = zeros(BY_TILE, np.int64)
    for lane, action in enumerate(actions):
        after = copy_of(state)
        rules.change_town(after, action)
        empty = EVERY_CELL & ~after.occupied
        fit(plans, fits, lane, after)
        for tile in members(EVERY_TILE & ~after.placed):
            towns.unplaced[tile] |= only(lane)
        for cell in members(town.frontier(after)):
            towns.on_frontier[cell] |= only(lane)
        for colour in range(SIDE):
            for cell in members(town.cells_for_face_down(after, SIDE * colour, empty)):
                towns.fits_face_down[CELLS * colour + cell] |= only(lane)
        for flips in range(2):
            towns.has_flips[flips] |= (rules.flips_left(after) > flips) << lane
    for tile in members(EVERY_TILE & ~state.placed):
        store(
            plans.skip_weight,
            tile,
            larger(1 - flags(towns.unplaced[tile]), SKIP_WEIGHTS[heights[tile]]),
        )
    list_placements(plans, fits, EVERY_TILE & ~state.placed)


@compiled
def _describe_tiles(
    state: State, heights: np.ndarray, plans: Plans, towns: Towns, out: np.ndarray
) -> None:
    placement, share = 0, 1 / max(size(rules.unseen(state)), 1)
    for tile in members(EVERY_TILE & ~state.placed):
        is_left, best, near = flags(towns.unplaced[tile]), all_of(0), all_of(0)
        chance = is_left / load(plans.totals, tile)
        for cell in members(plans.fits[tile]):
            now = chance * load(plans.weights, placement) * flags(towns.on_frontier[cell])
            best, near, placement = larger(best, now), near + now, placement + 1
        left_out, loss = chance * load(plans.skip_weight, tile), is_left * log2(best + 1 / 64)
        if heights[tile]:
            add(out, AT.top_left_out, left_out)
            add(out, AT.top_left_out + 1, left_out * (heights[tile] / 4))
            add(out, AT.top_left_out + 2, left_out * left_out * (heights[tile] / 4))
            store(out, AT.next_top, larger(load(out, AT.next_top), 2 * best))
            add(out, AT.next_top + 1, loss / 4 + is_left / 2)
            add(out, AT.next_top + 2, near)
        else:
            add(out, AT.left_out, left_out - 0.3)
            add(out, AT.left_out + 1, left_out * left_out - 0.1)
            add(out, AT.left_out + 2, share * (log2(left_out) + 2))
            add(out, AT.next_tile, share * (6 * best - 2))
            add(out, AT.next_tile + 1, share * (loss + 2))
            add(out, AT.next_tile + 2, share * (4 * near - 2))
            add(out, AT.next_tile + 3, share * 4 * best * best)
    store(out, AT.next_top + 3, log2(load(out, AT.next_top) + 1 / 32) / 2)


@compiled
def _describe_flips(
    state: State, heights: np.ndarray, plans: Plans, towns: Towns, weight: Vector, out: np.ndarray
) -> None:
    """Write features of how much it would help to place one more tile face down.

    The gain is the weighted number of ways to finish the town with one such tile, divided by the
    weighted number of ways with none.
    """
    free, empty = zeros(_BY_COLOUR, np.float32), EVERY_CELL & ~state.occupied
    for colour in range(SIDE):
        for cell in members(town.cells_for_face_down(state, SIDE * colour, empty)):
            fits = flags(towns.fits_face_down[CELLS * colour + cell])
            chance = fits * is_free_face_down(plans, colour, cell)
            add(free, colour, chance)
            now = chance * flags(towns.on_frontier[cell])
            store(free, SIDE + colour, larger(load(free, SIDE + colour), now))
    gain = squares = most = of_tops = best_now = all_of(0)
    for tile in members(EVERY_TILE & ~state.placed):
        chance = flags(towns.unplaced[tile]) / load(plans.totals, tile)
        own = chance * load(free, COLOUR[tile])
        gain, squares, most = gain + own, squares + own * own, larger(most, own)
        if heights[tile]:
            of_tops += own
            best_now = larger(best_now, chance * load(free, SIDE + COLOUR[tile]))
    one, two = flags(towns.has_flips[0]), flags(towns.has_flips[1])
    with_flips = 1 + one * gain + two * larger(gain * gain - squares, 0) / 2
    store(out, AT.plans, weight / 5)
    store(out, AT.plans + 1, (weight + log2(with_flips) - 8) / 5)
    store(out, AT.plans + 2, log2(1 + gain) / 2 - 3)
    store(out, AT.rescue, 2 * one * most / (1 + gain))
    store(out, AT.rescue + 1, 2 * one * of_tops / (1 + gain))
    store(out, AT.next_top + 4, one * log2(1 + 32 * best_now / (1 + gain)) / 2)
