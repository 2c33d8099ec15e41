"""A mean-field approximation of TOWN66, which tracks probabilities in place of exact states.

Examples are the probability that a player holds a tile, and the probability that a tile fits a
cell. All such events are treated as independent.

In each turn, all of a player's possible placements are applied together, each weighted by its
probability. Eight games are processed at once, one in each SIMD lane. The constants were fitted to
the outcomes of moves in games between trained agents.

This module is part of version 1 of the move features, so its results must never change.
"""

from typing import NamedTuple

import numpy as np

from town_envs.games.tiles import town
from town_envs.games.tiles.town import EVERY_CELL, EVERY_TILE, TILES
from town_envs.games.town66.ai.pressure import CLAIMS, claims_of
from town_envs.games.town66.rules import SEATS
from town_envs.jit import State, compiled
from town_envs.jit.bits import has, members, only
from town_envs.jit.stack import zeros
from town_envs.jit.vectors import WIDTH, Vector, add, all_of, larger, load, smaller, store

BAG = SEATS  # The bag comes after the seats among the holders of tiles.
BY_HAND = WIDTH * (SEATS + 1) * TILES
_BY_CLAIM = WIDTH * CLAIMS
_TINY = 1e-6


class MeanField(NamedTuple):
    """The probabilities that approximate eight games of TOWN66, one game in each SIMD lane.

    A placement is a pair of a tile and a cell that the tile fits in the position from which all
    eight games start. Placements are numbered by tile, and then by cell.
    """

    tiles: int
    empty: int
    stop: np.ndarray  # by tile: the index just after its last placement
    cell: np.ndarray  # by placement
    allowed: np.ndarray  # by placement: the probability that no other tile blocks it
    fits: np.ndarray  # by placement: the probability that it is allowed and touches the town
    touching: np.ndarray  # by cell: the probability that it touches the town
    in_hand: np.ndarray  # by holder and tile: the probability that the holder has the tile
    cells: np.ndarray  # by tile: the expected number of cells that it fits
    playable: np.ndarray  # by tile: the probability that it fits at least one cell
    unwanted: np.ndarray  # by tile: its weight when a tile is discarded
    favour: np.ndarray  # by tile: the weight of its placements in the latest turn


@compiled
def list_placements(field: MeanField, state: State) -> None:
    placement = 0
    for tile in members(field.tiles):
        for cell in members(town.cells_for(state, tile, field.empty)):
            field.cell[placement] = cell
            store(field.allowed, placement, all_of(0))
            store(field.fits, placement, all_of(0))
            placement += 1
        field.stop[tile] = placement


@compiled
def put_town(field: MeanField, lane: int, state: State) -> None:
    first, left = 0, EVERY_TILE & ~state.placed
    for tile in members(field.tiles):
        cells = town.cells_for(state, tile, EVERY_CELL & ~state.occupied) * has(left, tile)
        for placement in range(first, field.stop[tile]):
            field.allowed[WIDTH * placement + lane] = has(cells, field.cell[placement])
        first = field.stop[tile]
    for cell in members(town.frontier(state)):
        field.touching[WIDTH * cell + lane] = 1


@compiled
def begin(field: MeanField) -> None:
    """Compute the initial probabilities that each tile fits each cell.

    Call this after `put_town` has been called for all the games in `field`.
    """
    _apply_claims(field, zeros(_BY_CLAIM, np.float32), all_of(0))


@compiled
def place(field: MeanField, seat: int, held: Vector, plays: Vector) -> tuple[Vector, Vector]:
    """Update the probabilities for a turn in which `seat`, holding `held` tiles, places one.

    `plays` is the probability that the seat takes this turn. Return the probability that the seat
    has a legal placement, and the expected number of its legal placements.
    """
    loads, hand, first = zeros(_BY_CLAIM, np.float32), TILES * seat, 0
    whole, choice, stuck, playable, known = (
        all_of(_TINY),
        all_of(0),
        all_of(1),
        all_of(0),
        all_of(0),
    )
    for tile in members(field.tiles):
        in_hand, cells = load(field.in_hand, hand + tile), load(field.cells, tile)
        favour, chance = in_hand / (1 + 0.5 * cells), in_hand * load(field.playable, tile)
        whole, choice = whole + favour * cells, choice + in_hand * cells
        stuck, playable, known = stuck * (1 - chance), playable + chance, known + in_hand * in_hand
        store(field.favour, tile, favour)
        for placement in range(first, field.stop[tile]):
            _claim(loads, tile, field.cell[placement], favour * load(field.fits, placement))
        first = field.stop[tile]
    # With independent probabilities a hidden hand could be empty, which overestimates being stuck.
    stuck *= larger(1 - larger(1 - known / held, 0) * playable * playable / (held * held), 0)
    share, used = plays * (1 - stuck) / whole, 1.2 / whole
    for cell in members(field.empty):
        beside = all_of(0)
        for neighbour in members(town.neighbours(only(cell)) & field.empty):
            beside += load(loads, neighbour)
        add(
            field.touching,
            cell,
            (1 - load(field.touching, cell)) * smaller(1.2 * share * beside, 1),
        )
    for tile in members(field.tiles):
        gone = used * load(field.favour, tile) * load(field.cells, tile)
        store(field.in_hand, hand + tile, larger(load(field.in_hand, hand + tile) - gone, 0))
    _apply_claims(field, loads, share)
    return 1 - stuck, choice


@compiled
def _claim(loads: np.ndarray, tile: int, cell: int, weight: Vector) -> None:
    a, b, c, d, e = claims_of(tile, cell)
    add(loads, a, weight)
    add(loads, b, weight)
    add(loads, c, weight)
    add(loads, d, weight)
    add(loads, e, weight)


@compiled
def _apply_claims(field: MeanField, loads: np.ndarray, share: Vector) -> None:
    """Lower each placement's probability of being legal, because other tiles may now block it.

    `share * loads` is the probability that the latest turn used each cell, and each colour and
    shape in each row and column. The totals for each tile are then recomputed.
    """
    first = 0
    for tile in members(field.tiles):
        now, ever, missing = all_of(0), all_of(0), all_of(1)
        own = 5.6 * load(field.favour, tile)
        for placement in range(first, field.stop[tile]):
            a, b, c, d, e = claims_of(tile, field.cell[placement])
            lines = (load(loads, b) + load(loads, c)) + (load(loads, d) + load(loads, e))
            claimed = 1.2 * load(loads, a) + lines - own * load(field.fits, placement)
            allowed = load(field.allowed, placement) * _clip_probability(1 - share * claimed)
            fits = allowed * load(field.touching, a)
            store(field.allowed, placement, allowed)
            store(field.fits, placement, fits)
            now, ever, missing = now + fits, ever + allowed, missing * (1 - fits)
        first, worth = field.stop[tile], 1 + 0.25 * ever + 0.75 * now
        store(field.cells, tile, now)
        store(field.unwanted, tile, 1 / (worth * worth))
        # A tile's cells are not independent: it tends to lose them together.
        store(field.playable, tile, (1 - missing) * (1 - 0.8 * missing))


@compiled
def _clip_probability(number: Vector) -> Vector:
    return smaller(larger(number, 0), 1)


@compiled
def draw_and_discard(
    field: MeanField, seat: int, draws: Vector, discards: Vector, plays: Vector
) -> None:
    hand, bag = TILES * seat, TILES * BAG
    in_bag, unwanted_in_bag, unwanted_in_hand = all_of(_TINY), all_of(0), all_of(_TINY)
    for tile in members(field.tiles):
        in_bag += load(field.in_hand, bag + tile)
        unwanted_in_bag += load(field.in_hand, bag + tile) * load(field.unwanted, tile)
        unwanted_in_hand += load(field.in_hand, hand + tile) * load(field.unwanted, tile)
    share = smaller(draws / in_bag, 1)
    rate = 0.8 * discards / (unwanted_in_hand + share * unwanted_in_bag)
    for tile in members(field.tiles):
        before, discard_rate = load(field.in_hand, hand + tile), rate * load(field.unwanted, tile)
        after = smaller(before + share * load(field.in_hand, bag + tile), 1)
        after = after / (1 + discard_rate + discard_rate * discard_rate)
        store(field.in_hand, hand + tile, after)
        add(field.in_hand, bag + tile, plays * (before - after))
