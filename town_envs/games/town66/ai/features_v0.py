"""Version 0 of TOWN66's move features.

The features describe the position after a move, before any tile is drawn. They do not depend on
which colours, shapes or cells are involved. Checkpoints depend on every number here, so a change
needs a new version in a new file.
"""

import numpy as np

from town_envs.core.layout import Layout
from town_envs.core.state import seat_after
from town_envs.games.tiles import town
from town_envs.games.tiles.observation import TILE_WIDTH, restore_tile, restore_town
from town_envs.games.tiles.town import CELLS, COLOUR, EVERY_CELL, SIDE
from town_envs.games.town66 import observation as seen
from town_envs.games.town66 import rules
from town_envs.games.town66.rules import DISCARD, EXCHANGE, HAND, KEEP, RETIRE, SEATS, STILL_IN
from town_envs.jit import State, compiled
from town_envs.jit.bits import lowest, members, nth, only, size
from town_envs.jit.stack import copy_of, zeros

PER_TILE = 7
PER_OPPONENT = 12
LAYOUT = Layout(
    ("kind", (5,), "one-hot: place, exchange, discard, keep or retire"),
    ("table", (3,), "one-hot: two, three or four players"),
    (
        "town",
        (6,),
        "counts of placed tiles, frontier cells, fillable cells, fillable frontier cells, tiles "
        "in the bag, and exchanges left",
    ),
    ("held", (HAND + 1,), "one-hot: the number of tiles in the mover's hand"),
    (
        "hand",
        (HAND, PER_TILE),
        "for each of the mover's tiles, how many cells it fits; the tile with the most comes first",
    ),
    ("danger", (3,), "how easily the next opponent could leave the mover with no placement"),
    ("draw", (6,), "the shares of unseen tiles, by how many cells they fit"),
    (
        "finished",
        (HAND + 3,),
        "the seats that are out: by the tiles they hold, and by whether that is fewer than the "
        "mover's",
    ),
    ("playing", (SEATS,), "one-hot: the number of opponents who are still playing"),
    (
        "rivals",
        (SEATS - 1, PER_OPPONENT),
        "the hand of each opponent who is still playing, in the order of play",
    ),
)
AT = LAYOUT.starts()

ROOT = np.sqrt(np.arange(CELLS + 1))


@compiled
def turn_to_mover(state: State) -> None:
    before = copy_of(state)
    for place in range(state.num_players):
        seat = seat_after(before, before.to_move, place)
        state.hands[place], state.out_order[place] = before.hands[seat], before.out_order[seat]
    state.to_move = 0


@compiled
def restore(observation: np.ndarray, state: State) -> None:
    restore_town(observation, 0, state)
    state.hands[0] = state.seats_out = 0
    for slot in range(HAND):
        tile = restore_tile(observation, seen.AT.hand + TILE_WIDTH * slot)
        if tile >= 0:
            state.hands[0] |= only(tile)
    unseen, state.num_players = rules.unseen_by(state, 0), 1
    state.out_order[0] = STILL_IN
    for seat in range(1, SEATS):
        state.num_players += observation[seen.AT.seated + seat] > 0
        order = round(observation[seen.AT.out + seat] * SEATS)
        state.out_order[seat] = order - 1 if order > 0 else STILL_IN
        state.seats_out += order > 0
        state.hands[seat] = 0
        for colour in range(SIDE):
            backs = round(observation[seen.AT.backs + SIDE * seat + colour] * HAND)
            alike = unseen & town.tiles_of_colour(colour)
            for _ in range(min(backs, size(alike), HAND - size(state.hands[seat]))):
                state.hands[seat] |= only(lowest(unseen & alike))
                unseen &= ~state.hands[seat]
    state.discarding = observation[seen.AT.phase + 1] > 0
    state.exchanges = round(observation[seen.AT.exchanges] * state.max_exchanges)
    state.to_move = 0
    rules.offer_moves(state)


@compiled
def shortlist(state: State, actions: np.ndarray) -> int:
    return len(actions)


@compiled
def begin_move(state: State, action: int) -> int:
    """Put the action's tile in the town, if the action places one.

    Return the tiles that seat 0 still holds after the action, before it draws new tiles.
    """
    hand = int(state.hands[0])
    if action < EXCHANGE:
        tile = nth(hand, action // CELLS)
        town.put(state, tile, action % CELLS, False)
        return hand & ~only(tile)
    if action < DISCARD:
        return hand & ~rules.all_but_slot(hand, action - EXCHANGE)
    return rules.all_but_slot(hand, action - DISCARD) if action < KEEP else hand


@compiled
def describe_moves(state: State, actions: np.ndarray, rows: np.ndarray) -> None:
    for i, action in enumerate(actions):
        after, row = copy_of(state), rows[i]
        after.hands[0] = begin_move(after, action)
        kind = (action >= EXCHANGE) + (action >= DISCARD) + (action >= KEEP) + (action >= RETIRE)
        row[AT.kind + kind] = 1
        row[AT.table + max(state.num_players - 2, 0)] = 1
        _describe_town(after, row)
        _describe_hand(after, row)
        _describe_others(after, rules.unseen_by(state, 0), row)


@compiled
def _describe_town(state: State, row: np.ndarray) -> None:
    empty, frontier = EVERY_CELL & ~state.occupied, town.frontier(state)
    unseen, fillable = rules.unseen_by(state, 0), 0
    share = 2 / max(size(unseen), 1)
    for tile in members(unseen):
        cells = town.cells_for(state, tile, empty)
        fillable |= cells
        row[AT.draw + min(size(cells & frontier), 3)] += share
        row[AT.draw + 4] += share * (cells == 0)
        row[AT.draw + 5] += share * ROOT[size(cells)] / 4
    row[AT.town] = size(state.occupied) / 10 - 1.5
    row[AT.town + 1], row[AT.town + 2] = size(frontier) / 5, size(fillable) / 15
    row[AT.town + 3] = size(fillable & frontier) / 4
    row[AT.town + 4] = min(size(rules.bag(state)), 6) / 6
    row[AT.town + 5] = (state.max_exchanges - state.exchanges) / max(state.max_exchanges, 1)


@compiled
def _describe_hand(state: State, row: np.ndarray) -> None:
    empty, frontier = EVERY_CELL & ~state.occupied, town.frontier(state)
    order = zeros(HAND, np.int64)
    for slot, tile in enumerate(members(state.hands[0])):
        cells = town.cells_for(state, tile, empty)
        order[slot] = 1 + 64 * size(cells & frontier) + size(cells)
    row[AT.held + size(state.hands[0])] = 1
    for slot in range(size(state.hands[0])):
        place = 0
        for other in range(HAND):
            place += order[other] + (other < slot) > order[slot]
        at, (room_now, room) = AT.hand + PER_TILE * place, divmod(order[slot] - 1, 64)
        row[at + min(room_now, 3)] = 1
        row[at + 4], row[at + 5], row[at + 6] = ROOT[room_now] / 2, ROOT[room] / 2, room == 0


@compiled
def _describe_others(state: State, unseen: int, row: np.ndarray) -> None:
    held, playing = size(state.hands[0]), 0
    for opponent in range(1, state.num_players):
        tiles = size(state.hands[opponent])
        if state.out_order[opponent] != STILL_IN:
            row[AT.finished + tiles] += 1
            row[AT.finished + HAND + 1 + (tiles < held)] += 1
            continue
        at = AT.rivals + PER_OPPONENT * playing
        row[at + max(tiles - 1, 0)] = 1
        row[at + 4] = (tiles - held) / 2
        _describe_opponent(state, opponent, unseen, row[at + 5 : at + PER_OPPONENT])
        if playing == 0:
            _describe_danger(state, opponent, unseen, row)
        playing += 1
    row[AT.playing + playing] = 1


@compiled
def _describe_opponent(state: State, opponent: int, unseen: int, out: np.ndarray) -> None:
    """Write features of how well an opponent's tiles fit, averaged over their possible shapes."""
    empty, frontier = EVERY_CELL & ~state.occupied, town.frontier(state)
    stuck = pinched = 1.0
    for back in members(state.hands[opponent]):
        alike = unseen & town.tiles_of_colour(COLOUR[back])
        none_now = one_now = none_ever = room_now = room = 0.0
        for tile in members(alike):
            cells = town.cells_for(state, tile, empty)
            none_now += cells & frontier == 0
            one_now += size(cells & frontier) <= 1
            none_ever += cells == 0
            room_now, room = room_now + ROOT[size(cells & frontier)], room + ROOT[size(cells)]
        share = 1 / size(alike)
        stuck, pinched = stuck * none_now * share, pinched * one_now * share
        out[0] += none_now * share
        out[1] += none_ever * share
        out[2] += room_now * share / 3
        out[3] += room * share / 6
        out[4] = size(state.hands[opponent] & town.tiles_of_colour(COLOUR[back])) >= 3 or out[4] > 0
    out[5], out[6] = 3 * stuck, 2 * pinched


@compiled
def _describe_danger(state: State, opponent: int, unseen: int, row: np.ndarray) -> None:
    frontier, could_hold = town.frontier(state), 0
    for back in members(state.hands[opponent]):
        could_hold |= unseen & town.tiles_of_colour(COLOUR[back])
    own_cells = zeros(HAND, np.int64)
    for slot, own in enumerate(members(state.hands[0])):
        own_cells[slot] = town.cells_for(state, own, frontier)
    reach = own_cells[0] | own_cells[1] | own_cells[2] | own_cells[3]
    row[AT.danger] = ROOT[size(reach)] / 2
    if size(reach) > 4:
        return
    for tile in members(could_hold):
        fewest = size(reach)
        for cell in members(town.cells_for(state, tile, frontier)):
            after, left = copy_of(state), 0
            town.put(after, tile, cell, False)
            for own in members(state.hands[0]):
                left |= town.cells_for(after, own, town.frontier(after))
            fewest = min(fewest, size(left))
        row[AT.danger + 1] += 2 * (fewest == 0) / size(could_hold)
        row[AT.danger + 2] += (fewest <= 1) / size(could_hold)
