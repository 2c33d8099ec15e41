"""Reads and writes tiles, cells and boards as text."""

import functools
from collections.abc import Iterable

from town_envs.checks import InputError, listed, shown
from town_envs.core.words import word_table
from town_envs.games.tiles import town
from town_envs.games.tiles.town import CELLS, CORNER, SIDE
from town_envs.jit import State

TILE_NAMES = [colour + shape for colour in "ABCDEF" for shape in "123456"]


@functools.cache
def cell_name(cell: int) -> str:
    return f"{cell // SIDE},{cell % SIDE}"


# The same names as bytes for compiled code, each with a space before it.
TILE_WORDS = word_table(f" {name}" for name in TILE_NAMES)
CELL_WORDS = word_table(f" {cell_name(cell)}" for cell in range(CELLS))


def tiles_in(tiles: int) -> list[int]:
    """List the members of a bit set of tiles."""
    members = []
    while tiles:
        members.append((tiles & -tiles).bit_length() - 1)
        tiles &= tiles - 1
    return members


def tile_names(tiles: int) -> list[str]:
    return list(_tile_names(tiles))


@functools.lru_cache(4096)
def _tile_names(tiles: int) -> tuple[str, ...]:
    return tuple(TILE_NAMES[tile] for tile in tiles_in(tiles))


class TilePool:
    """Tracks the unused tiles while a position is parsed, to reject a tile that appears twice."""

    def __init__(self) -> None:
        self.left = set(TILE_NAMES)

    def take(self, name: object, where: str) -> int:
        if not isinstance(name, str) or name not in TILE_NAMES:
            raise InputError(f"{where} has {shown(name)}, which is not a tile (A1 to F6)")
        if name not in self.left:
            raise InputError(f"the tile {name} appears twice")
        self.left.remove(name)
        return TILE_NAMES.index(name)

    def take_all(self, names: object, where: str, most: int) -> list[int]:
        return [self.take(name, where) for name in listed(where, names, 0, most)]


def read_board(board: object, pool: TilePool, state: State) -> None:
    entries: list[str] = []
    for row, line in enumerate(listed("board", board, SIDE, SIDE)):
        if not isinstance(line, str) or len(line.split(" ")) != SIDE:
            raise InputError(
                f"board row {row} must be six entries joined by single spaces, not {shown(line)}"
            )
        entries += line.split(" ")
    for cell, entry in enumerate(entries):
        if entry != ".":
            tile = pool.take(entry.removesuffix("*"), f"cell {cell_name(cell)}")
            face_down = entry.endswith("*")
            cells_for = town.cells_for_face_down if face_down else town.cells_for
            if not cells_for(state, tile, 1 << cell):
                raise InputError(
                    f"{entry} on {cell_name(cell)} conflicts with a tile of the same colour or "
                    "shape in its row or column"
                )
            town.put(state, tile, cell, face_down)
    joined = state.occupied & 1 << CORNER
    for _ in range(CELLS):
        joined |= town.neighbours(joined) & state.occupied
    for cell, entry in enumerate(entries):
        if entry != "." and not joined >> cell & 1:
            raise InputError(f"{entry} on {cell_name(cell)} is not joined to the corner 0,0")


def write_board(state: State) -> list[str]:
    entries, shapes, face_down = ["."] * CELLS, state.with_shape.tolist(), state.face_down
    for colour, with_colour in enumerate(state.with_colour.tolist()):
        for shape, with_shape in enumerate(shapes):
            if cells := with_colour & with_shape:
                mark = "*" if cells & face_down else ""
                entries[cells.bit_length() - 1] = TILE_NAMES[SIDE * colour + shape] + mark
    return [" ".join(entries[first : first + SIDE]) for first in range(0, CELLS, SIDE)]


def board_text(board: list[str]) -> list[str]:
    def line(label: object, entries: Iterable[object]) -> str:
        return f"{label:<3}{''.join(f'{entry:<4}' for entry in entries)}".rstrip()

    return [line("", range(SIDE)), *(line(row, text.split()) for row, text in enumerate(board))]
