"""The symmetries of Town Builders: the ring may be turned, and its colours renamed."""

import numpy as np

from town_envs.core.permutations import Draws, pairs, rename, unchanged
from town_envs.games.town_builders.options import Options
from town_envs.games.town_builders.rules import EXTEND, INVEST, MOVE, SWAP, TAKE
from town_envs.games.town_builders.towns import TOWNS


def apply(
    fields: dict[str, np.ndarray], actions: np.ndarray, options: Options, draws: Draws
) -> None:
    # Each row tells the size of its own ring, so that rows may come from different tables.
    ring = np.maximum(fields["colour"].any(axis=2).sum(axis=1, keepdims=True), 1)
    before = np.arange(TOWNS)
    towns = np.where(before < ring, (before + draws.below(ring[:, 0])[:, None]) % ring, before)
    for name in "colour", "extension", "extension_order", "slots":
        rename(fields[name], towns)
    rename(fields["invested"], towns, axis=2)
    rename(fields["colour"][..., : options.colours], draws.renaming(options.colours), axis=2)

    slot_pairs = unchanged(len(towns), len(options.neighbouring_slots))
    actions[:, INVEST:TAKE] = INVEST + towns
    actions[:, EXTEND:MOVE] = EXTEND + towns
    actions[:, MOVE:SWAP] = MOVE + pairs(towns, towns)
    actions[:, SWAP:] = SWAP + pairs(slot_pairs, towns)
