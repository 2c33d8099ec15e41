"""Observations renamed by a game's symmetries, to make more examples to learn from."""

from typing import Any

import numpy as np

from town_envs.api.inspecting import ruleset_in
from town_envs.checks import InputError
from town_envs.core.chance import seed_key
from town_envs.core.permutations import Draws, unchanged


def symmetric(
    game: Any, observations: Any, seed: int | None = None, **options: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Each observation under a symmetry drawn for it, and what becomes of each action.

    Action `a` of row `i` becomes `action_map[i, a]`. A game that has no `symmetry.py` has only the
    symmetry that changes nothing.
    """
    ruleset, given = ruleset_in(game, **options), np.asarray(observations)
    size, actions = ruleset.layout.size, ruleset.action_count
    if given.ndim and given.shape[-1] in ruleset.observation_sizes:
        size = given.shape[-1]
    if given.dtype.kind not in "uif" or given.shape[-1:] != (size,):
        raise InputError(
            f"observations of {ruleset.game.name} with these options are rows of {size} numbers, "
            f"not {given.dtype} of shape {given.shape}"
        )
    renamed = given.reshape(-1, size).copy()
    draws = Draws(seed_key(seed, "symmetry"), len(renamed))
    action_map = unchanged(len(renamed), actions)
    if ruleset.game.has_module("symmetry"):
        held = (field for field in ruleset.layout.values() if field.stop <= size)
        fields = {field.name: field.of(renamed) for field in held}
        ruleset.game.module("symmetry").apply(fields, action_map, ruleset.options, draws)
    return renamed.reshape(given.shape), action_map.reshape(*given.shape[:-1], actions)
