"""Version 1 of TOWN66's move features.

It has the features of version 0, the risk that opponents block the current player's tiles, and a
forecast of the end of the game. Checkpoints depend on every number here, so a change needs a new
version in a new file.
"""

import numpy as np

from town_envs.core.layout import Layout
from town_envs.games.tiles import town
from town_envs.games.tiles.ai.belief_propagation import BY_TILE
from town_envs.games.tiles.town import EVERY_CELL, TILES
from town_envs.games.town66 import rules
from town_envs.games.town66.ai import beliefs, features_v0, forecast, outlook, replies
from town_envs.games.town66.ai.beliefs import BAG
from town_envs.games.town66.ai.pressure import CLAIMS, add_pressure, least_contested
from town_envs.games.town66.rules import HAND, SEATS, STILL_IN
from town_envs.jit import State, compiled
from town_envs.jit.bits import members, size
from town_envs.jit.stack import copy_of, empty, zeros
from town_envs.jit.vectors import WIDTH, add, load

# With fewer tiles in the town, almost every tile fits, and the forecasts would take a long time.
CROWDED_FROM = 11
_NOWHERE, _LATER, _NOW = range(3)  # where a tile fits
_BY_COUNT = 3 * WIDTH

_OWN = Layout(
    (
        "threats",
        (HAND,),
        "the probability that each own tile still has a frontier cell next turn, the safest tile "
        "first",
    ),
    (
        "safety",
        (3,),
        "the probability that any own tile keeps a cell, whether one certainly does, and how "
        "many still fit somewhere",
    ),
    (
        "reach",
        (3,),
        "the cells that own tiles fit now, the cells they could ever fit, and how many tiles "
        "exceed those cells",
    ),
    (
        "bag",
        (3,),
        "the probabilities that a drawn tile fits now, that it could ever fit, and that none of "
        "three fits now",
    ),
    (
        "rivals_stuck",
        (2,),
        "the probabilities that at least one opponent cannot place, and that none can",
    ),
    (
        "rivals_tiles",
        (SEATS - 1, 3),
        "for each opponent: the probability that it cannot place, and its expected tiles that "
        "never fit or fit only later",
    ),
    (
        "future",
        (3,),
        "the unseen tiles that fit somewhere, and how many placements and frontier cells there "
        "are for each seat",
    ),
    (
        "crowded",
        (1,),
        f"1 from {CROWDED_FROM} placed tiles on; before that, all later fields are 0",
    ),
)
LAYOUT = features_v0.LAYOUT + _OWN + replies.LAYOUT + forecast.LAYOUT + outlook.LAYOUT
AT = LAYOUT.starts()

turn_to_mover, restore = features_v0.turn_to_mover, features_v0.restore
shortlist, resample = features_v0.shortlist, beliefs.resample


@compiled
def describe_moves(state: State, actions: np.ndarray, rows: np.ndarray) -> None:
    features_v0.describe_moves(state, actions, rows)
    unseen, is_crowded = rules.unseen_by(state, 0), size(state.placed) >= CROWDED_FROM
    held, played = empty(BY_TILE, np.float32), zeros(TILES, np.float32)
    beliefs.locate(state, held)
    for opponent in range(1, state.num_players):
        for tile in members(unseen if state.out_order[opponent] == STILL_IN else 0):
            played[tile] += held[WIDTH * tile + opponent] / max(size(state.hands[opponent]), 1)
    for i, action in enumerate(actions):
        after = copy_of(state)
        left, loads = features_v0.begin_move(after, action), zeros(CLAIMS, np.float32)
        _describe_unseen(after, unseen, held, played, loads, rows[i])
        _describe_threats(after, left, loads, rows[i])
        if is_crowded:
            rows[i, AT.crowded] = 1
            replies.describe(after, left, unseen, held, rows[i][AT.own_next :])
    for first in range(0, len(actions) * is_crowded, WIDTH):
        outlook.describe(state, held, actions[first : first + WIDTH], rows[first:], AT.length)
        forecast.describe(state, held, actions[first : first + WIDTH], rows[first:], AT.lasting)


@compiled
def _describe_unseen(
    state: State,
    unseen: int,
    held: np.ndarray,
    played: np.ndarray,
    loads: np.ndarray,
    row: np.ndarray,
) -> None:
    """Write features of how well the tiles in the bag and in the opponents' hands fit the town.

    `played[tile]` is the probability that an opponent places that tile next. The cells, rows and
    columns that such placements would use are added to `loads`.
    """
    empty, frontier = EVERY_CELL & ~state.occupied, town.frontier(state)
    counts = zeros(_BY_COUNT, np.float32)
    alive = fillable = fitting = 0
    for tile in members(unseen):
        cells = town.cells_for(state, tile, empty)
        if played[tile] > 0:
            add_pressure(loads, tile, cells & frontier, played[tile])
        add(counts, _NOWHERE + (cells != 0) + (cells & frontier != 0), load(held, tile))
        alive, fillable = alive + (cells != 0), fillable | cells
        fitting |= (cells & frontier != 0) << tile
    bag = max(size(rules.bag(state)), 1)
    now = counts[WIDTH * _NOW + BAG] / bag
    ever = now + counts[WIDTH * _LATER + BAG] / bag
    row[AT.bag], row[AT.bag + 1], row[AT.bag + 2] = 2 * now, 2 * ever, 2 * (1 - now) ** 3
    none_stuck = all_stuck = 1.0
    playing = 1
    for opponent in range(1, state.num_players):
        if state.out_order[opponent] == STILL_IN:
            stuck = 1 - beliefs.chance_of_holding(state, held, opponent, fitting)
            at = AT.rivals_tiles + 3 * (playing - 1)
            row[at], row[at + 1] = 3 * stuck, counts[WIDTH * _NOWHERE + opponent]
            row[at + 2] = counts[WIDTH * _LATER + opponent]
            none_stuck, all_stuck = none_stuck * (1 - stuck), all_stuck * stuck
            playing += 1
    row[AT.rivals_stuck], row[AT.rivals_stuck + 1] = 3 * (1 - none_stuck), 3 * all_stuck
    row[AT.future], row[AT.future + 1] = alive / 10, min(alive, size(fillable)) / playing / 4
    row[AT.future + 2] = 4 * playing / (4 + size(fillable & frontier)) / 2


@compiled
def _describe_threats(state: State, hand: int, loads: np.ndarray, row: np.ndarray) -> None:
    empty, frontier = EVERY_CELL & ~state.occupied, town.frontier(state)
    all_lost, reach, alive = 1.0, 0, 0
    for slot, tile in enumerate(members(hand)):
        cells = town.cells_for(state, tile, empty)
        threat = least_contested(loads, tile, cells & frontier, 100.0)
        safety = 1 / (1 + 3 * threat) if cells & frontier else 0.0
        all_lost, reach, alive = all_lost * (1 - safety), reach | cells, alive + (cells != 0)
        row[AT.safety + 1] = max(row[AT.safety + 1], np.float32(threat == 0))
        place = AT.threats + slot
        while place > AT.threats and row[place - 1] < 2 * safety:
            row[place], place = row[place - 1], place - 1
        row[place] = 2 * safety
    row[AT.safety], row[AT.safety + 2] = 2 * (1 - all_lost), alive / 2
    row[AT.reach], row[AT.reach + 1] = min(size(reach & frontier), 6) / 3, min(size(reach), 9) / 4
    row[AT.reach + 2] = max(alive - size(reach), 0)
