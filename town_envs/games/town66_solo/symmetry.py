"""The symmetries of TOWN66 solo: the town's, and any order of the stacks."""

import numpy as np

from town_envs.core.permutations import Draws, pairs, rename
from town_envs.games.tiles.symmetry import TownSymmetry
from town_envs.games.town66_solo.options import Options
from town_envs.games.town66_solo.rules import FLIP, PLACE, PLACE_DOWN, STACKS


def apply(
    fields: dict[str, np.ndarray], actions: np.ndarray, options: Options, draws: Draws
) -> None:
    symmetry, stacks = TownSymmetry(draws), draws.renaming(STACKS)
    symmetry.apply_to_town(fields)
    symmetry.apply_to_cells(fields["face_down"])
    symmetry.apply_to_tiles(fields["tops"])
    rename(fields["tops"], stacks)
    rename(fields["heights"], stacks)
    if "stacks" in fields:
        symmetry.apply_to_tiles(fields["stacks"])
        rename(fields["stacks"], stacks)

    placements = pairs(stacks, symmetry.cells)
    actions[:, PLACE:PLACE_DOWN] = PLACE + placements
    actions[:, PLACE_DOWN:FLIP] = PLACE_DOWN + placements
    actions[:, FLIP:] = FLIP + symmetry.cells
