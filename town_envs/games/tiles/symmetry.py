"""Colours and shapes may be renamed, and the town transposed, which keeps its corner."""

import numpy as np

from town_envs.core.permutations import Draws, rename
from town_envs.games.tiles.town import CELLS, SIDE

_UPRIGHT = np.arange(CELLS)
_TRANSPOSED = _UPRIGHT.reshape(SIDE, SIDE).T.ravel()


class TownSymmetry:
    def __init__(self, draws: Draws) -> None:
        self.colours, self.shapes = draws.renaming(SIDE), draws.renaming(SIDE)
        self._transposes = draws.below(2) == 1
        self.cells = np.where(self._transposes[:, None], _TRANSPOSED, _UPRIGHT)

    def apply_to_town(self, fields: dict[str, np.ndarray]) -> None:
        for name, kinds in ("colours", self.colours), ("shapes", self.shapes):
            rename(fields[name], kinds)
            self.apply_to_cells(fields[name])
        rename(fields["unseen"], self.colours)
        rename(fields["unseen"], self.shapes, axis=2)

    def apply_to_cells(self, planes: np.ndarray) -> None:
        planes[self._transposes] = planes[self._transposes].swapaxes(-1, -2)

    def apply_to_tiles(self, tiles: np.ndarray) -> None:
        """To `[rows, ..., colour and shape]`."""
        rename(tiles[..., :SIDE], self.colours, axis=-1)
        rename(tiles[..., SIDE:], self.shapes, axis=-1)
