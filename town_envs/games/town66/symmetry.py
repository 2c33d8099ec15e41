"""The symmetries of TOWN66: the town's. A renamed hand is sorted again, which moves its slots."""

import numpy as np

from town_envs.core.permutations import Draws, pairs, rename
from town_envs.games.tiles.observation import TILE_WIDTH
from town_envs.games.tiles.symmetry import TownSymmetry
from town_envs.games.tiles.town import SIDE, TILES
from town_envs.games.town66.options import Options
from town_envs.games.town66.rules import DISCARD, EXCHANGE, KEEP, PLACE


def apply(
    fields: dict[str, np.ndarray], actions: np.ndarray, options: Options, draws: Draws
) -> None:
    symmetry, hand = TownSymmetry(draws), fields["hand"]
    symmetry.apply_to_town(fields)
    symmetry.apply_to_tiles(hand)
    rename(fields["backs"], symmetry.colours, axis=2)
    if "history" in fields:
        symmetry.apply_to_tiles(fields["history"][..., -TILE_WIDTH:])
    if "hands" in fields:
        rename(fields["hands"], symmetry.colours, axis=2)
        rename(fields["hands"], symmetry.shapes, axis=3)

    tiles = SIDE * hand[..., :SIDE].argmax(axis=2) + hand[..., SIDE:].argmax(axis=2)
    slots = np.where(hand.any(axis=2), tiles, TILES).argsort(kind="stable").argsort()
    rename(hand, slots)
    actions[:, PLACE:EXCHANGE] = PLACE + pairs(slots, symmetry.cells)
    actions[:, EXCHANGE:DISCARD] = EXCHANGE + slots
    actions[:, DISCARD:KEEP] = DISCARD + slots
