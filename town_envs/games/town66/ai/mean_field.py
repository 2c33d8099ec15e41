"""A mean-field approximation of TOWN66: every fact is a probability, and all are independent.

A turn spreads one placement over all that the seat might make. Eight games are worked on at once,
one in each lane. The constants were fitted to how moves turn out between trained players.

Part of version 1 of the move features, so it never changes.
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

BAG = SEATS  # the last of the holders
BY_HAND = WIDTH * (SEATS + 1) * TILES
_BY_CLAIM = WIDTH * CLAIMS
_TINY = 1e-6


class MeanField(NamedTuple):
    """Placements are counted tile by tile, over the cells that it fitted before any lane's move."""

    tiles: int
    empty: int
    stop: np.ndarray  # by tile: the placement after its last
    cell: np.ndarray  # by placement
    allowed: np.ndarray  # by placement: that nothing is in its way
    fits: np.ndarray  # by placement: that its cell touches the town as well
    touching: np.ndarray  # by cell
    in_hand: np.ndarray  # by holder and tile
    cells: np.ndarray  # by tile: how many it fits
    playable: np.ndarray  # by tile: that it fits any
    unwanted: np.ndarray  # by tile: how readily it is shed
    favour: np.ndarray  # by tile: the weight of its placements in the last turn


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
    """Call once every lane has its town."""
    _spoil(field, zeros(_BY_CLAIM, np.float32), all_of(0))


@compiled
def place(field: MeanField, seat: int, held: Vector, plays: Vector) -> tuple[Vector, Vector]:
    """The chance that a seat with `held` tiles can place one, and its number of placements."""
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
    # Independent chances would let a hidden hand be empty, which overstates being stuck.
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
    _spoil(field, loads, share)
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
def _spoil(field: MeanField, loads: np.ndarray, share: Vector) -> None:
    """Bar each placement as far as other tiles have made its claims, and appraise the tiles."""
    first = 0
    for tile in members(field.tiles):
        now, ever, missing = all_of(0), all_of(0), all_of(1)
        own = 5.6 * load(field.favour, tile)
        for placement in range(first, field.stop[tile]):
            a, b, c, d, e = claims_of(tile, field.cell[placement])
            lines = (load(loads, b) + load(loads, c)) + (load(loads, d) + load(loads, e))
            claimed = 1.2 * load(loads, a) + lines - own * load(field.fits, placement)
            allowed = load(field.allowed, placement) * _chance(1 - share * claimed)
            fits = allowed * load(field.touching, a)
            store(field.allowed, placement, allowed)
            store(field.fits, placement, fits)
            now, ever, missing = now + fits, ever + allowed, missing * (1 - fits)
        first, worth = field.stop[tile], 1 + 0.25 * ever + 0.75 * now
        store(field.cells, tile, now)
        store(field.unwanted, tile, 1 / (worth * worth))
        # A tile's cells tend to be lost together.
        store(field.playable, tile, (1 - missing) * (1 - 0.8 * missing))


@compiled
def _chance(number: Vector) -> Vector:
    return smaller(larger(number, 0), 1)


@compiled
def draw_and_shed(field: MeanField, seat: int, draws: Vector, sheds: Vector, plays: Vector) -> None:
    hand, bag = TILES * seat, TILES * BAG
    in_bag, unwanted_in_bag, unwanted_in_hand = all_of(_TINY), all_of(0), all_of(_TINY)
    for tile in members(field.tiles):
        in_bag += load(field.in_hand, bag + tile)
        unwanted_in_bag += load(field.in_hand, bag + tile) * load(field.unwanted, tile)
        unwanted_in_hand += load(field.in_hand, hand + tile) * load(field.unwanted, tile)
    share = smaller(draws / in_bag, 1)
    rate = 0.8 * sheds / (unwanted_in_hand + share * unwanted_in_bag)
    for tile in members(field.tiles):
        before, urge = load(field.in_hand, hand + tile), rate * load(field.unwanted, tile)
        after = smaller(before + share * load(field.in_hand, bag + tile), 1)
        after = after / (1 + urge + urge * urge)
        store(field.in_hand, hand + tile, after)
        add(field.in_hand, bag + tile, plays * (before - after))
