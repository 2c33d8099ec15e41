"""The layers that the networks for TOWN66 and TOWN66 solo share.

The network keeps a vector for each tile and a vector for each cell. The tiles form a grid of
colours by shapes, and the cells form a grid of rows by columns. Each layer mixes a vector with the
mean vectors of its row and its column in the grid. Each layer also passes messages between every
tile and the cells where that tile could be placed.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

SIDE, COUNT = 6, 36
GATES = 4

_ROW, _COLUMN = torch.arange(COUNT) // SIDE, torch.arange(COUNT) % SIDE
_SAME_ROW, _SAME_COLUMN = _ROW[:, None] == _ROW, _COLUMN[:, None] == _COLUMN
_DISTANCE = (_ROW - _ROW[:, None]).abs() + (_COLUMN - _COLUMN[:, None]).abs()


class Town(NamedTuple):
    tiles: Tensor  # [n, 36, width]
    cells: Tensor  # [n, 36, width]
    whole: Tensor  # [n, 2 * width]
    # [n, tile, cell]: 1 if the tile is unplaced, and could still be placed on the cell
    fits: Tensor


def one_hot_tiles(tiles: Tensor) -> Tensor:
    """Convert tiles from one-hot colours and shapes `[n, k, 12]` to one-hot tiles `[n, k, 36]`."""
    return (tiles[..., :SIDE, None] * tiles[..., None, SIDE:]).flatten(2)


class Lines(nn.Module):
    """One layer over a 6×6 grid. If `transposable` is true, rows and columns share weights."""

    def __init__(self, width: int, transposable: bool) -> None:
        super().__init__()
        self.own = nn.Linear(2 * width, width, bias=False)
        self.rows, self.whole = nn.Linear(width, width), nn.Linear(2 * width, width)
        self.columns = None if transposable else nn.Linear(width, width)

    def forward(self, vectors: Tensor, messages: Tensor, whole: Tensor) -> Tensor:
        grid = vectors.unflatten(1, (SIDE, SIDE))
        rows = self.rows(grid.mean(2)) + self.whole(whole)[:, None]
        columns = (self.columns or self.rows)(grid.mean(1))
        lines = (rows[:, :, None] + columns[:, None]).flatten(1, 2)
        return vectors + (self.own(torch.cat([vectors, messages], 2)) + lines).relu_()


class Trunk(nn.Module):
    in_line: Tensor
    beside: Tensor
    corner: Tensor

    def __init__(self, tile_inputs: int, other_inputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.register_buffer("in_line", (_SAME_ROW | _SAME_COLUMN).float(), persistent=False)
        self.register_buffer("beside", (_DISTANCE == 1).float(), persistent=False)
        self.register_buffer("corner", (_DISTANCE[0] == 0).float(), persistent=False)
        self.tile, self.cell = nn.Linear(tile_inputs + 7, width), nn.Linear(8, width)
        self.whole = nn.Linear(other_inputs + 2 * (tile_inputs + 7), 2 * width)
        self.tile_layers = nn.ModuleList(Lines(width, False) for _ in range(depth))
        self.cell_layers = nn.ModuleList(Lines(width, True) for _ in range(depth - 1))
        self.whole_layers = nn.ModuleList(nn.Linear(5 * width, 2 * width) for _ in range(depth))

    def forward(
        self, colours: Tensor, shapes: Tensor, down: Tensor, tiles: Tensor, other: Tensor
    ) -> Town:
        """Compute the vectors of the tiles, the cells and the whole position.

        The first feature in `tiles` is 1 for the seat's own tiles, and the second is 1 for unseen
        tiles.
        """
        own, unplaced = tiles[..., :1], tiles[..., :1] + tiles[..., 1:2]
        colours, shapes = colours.flatten(2), shapes.flatten(2)
        empty = 1 - colours.sum(1)
        frontier = (((1 - empty) @ self.beside + self.corner) > 0) * empty
        for_colour = (colours @ self.in_line == 0) * empty[:, None]
        for_shape = (shapes * (1 - down[:, None])) @ self.in_line == 0
        fits = (for_colour[:, :, None] * for_shape[:, None]).flatten(1, 2) * unplaced

        room = fits @ torch.stack([empty, frontier], 2)
        tiles = torch.cat(
            [tiles, room.sqrt() / 3, (room == 0) * unplaced, (room == 1) * unplaced], 2
        )
        tiles = torch.cat(
            [
                tiles,
                (for_colour.sum(2, keepdim=True).sqrt() / 3).repeat_interleave(SIDE, 1) * unplaced,
            ],
            2,
        )
        demand = fits.transpose(1, 2) @ torch.cat([own, unplaced], 2)
        planes = empty, frontier, down, (empty - frontier) @ self.beside / 2
        cells = torch.cat(
            [torch.stack(planes, 2), demand.sqrt() / 3, (demand == 0) * empty[..., None]], 2
        )

        sums = (own * tiles).sum(1) / 2, tiles.sum(1) / 12
        whole = self.whole(torch.cat([other, *sums], 1)).relu()
        tiles, cells = self.tile(tiles).relu(), self.cell(cells).relu()
        to_tile, to_cell = 1 / (2 + room[..., :1]), 1 / (2 + demand[..., 1:])
        for depth, (of_tiles, of_whole) in enumerate(
            zip(self.tile_layers, self.whole_layers, strict=True)
        ):
            if depth:
                cells = self.cell_layers[depth - 1](
                    cells, fits.transpose(1, 2) @ tiles * to_cell, whole
                )
            tiles = of_tiles(tiles, fits @ cells * to_tile, whole)
            pooled = torch.cat([own / 2, unplaced / 12], 2).transpose(1, 2) @ tiles
            whole = whole + of_whole(torch.cat([whole, pooled.flatten(1), cells.mean(1)], 1)).relu()
        return Town(tiles, cells, whole, fits)


class Placements(nn.Module):
    """Computes the logit of placing each of a few chosen tiles on each cell.

    The logit also depends on the placements that this placement would block. These are placements
    of tiles with the same colour or shape, in the same row or column. Each blocked placement is
    weighted by a function of its tile's vector.
    """

    in_line: Tensor
    kin: Tensor

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        others = 1 - torch.eye(COUNT)
        self.register_buffer("in_line", (_SAME_ROW | _SAME_COLUMN) * others, persistent=False)
        self.register_buffer(
            "kin", torch.cat([_SAME_ROW * others, _SAME_COLUMN * others], 1), persistent=False
        )
        self.gates, self.pair = nn.Linear(width, GATES), nn.Linear(2 * GATES, width, bias=False)
        self.tile, self.cell = nn.Linear(3 * width, width), nn.Linear(width, width, bias=False)
        self.logits = nn.Linear(width, outputs)

    def forward(self, town: Town, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits `[n, k, 36, outputs]` and a vector for each one-hot tile in `chosen`."""
        gates = self.gates(town.tiles).transpose(1, 2) / (1 + town.fits.sum(2))[:, None]
        kin = (chosen @ self.kin).unflatten(2, (2, 1, COUNT))
        nearby = (kin * gates[:, None, None]).flatten(1, 3) @ town.fits @ self.in_line
        nearby = nearby.unflatten(1, (chosen.shape[1], 2 * GATES)).transpose(2, 3)
        whole = town.whole[:, None].expand(-1, chosen.shape[1], -1)
        tiles = self.tile(torch.cat([chosen @ town.tiles, whole], 2))
        pairs = self.pair(nearby) + tiles[:, :, None] + self.cell(town.cells)[:, None]
        return self.logits(pairs.relu_()), tiles.relu()
