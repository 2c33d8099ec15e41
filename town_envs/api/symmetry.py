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
    """Each observation or state under a symmetry drawn for it, and what becomes of each action.

    Action `a` of row `i` becomes `action_map[i, a]`. A game that has no `symmetry.py` has only the
    symmetry that changes nothing.
    """
    ruleset, given = ruleset_in(game, **options), np.asarray(observations)
    layout, actions = ruleset.state_layout, ruleset.action_count
    size = given.shape[-1] if given.ndim else 0
    if given.dtype.kind not in "uif" or size not in (*ruleset.observation_sizes, layout.size):
        raise InputError(
            f"observations of {ruleset.game.name} with these options are rows of "
            f"{ruleset.layout.size} numbers, and states of {layout.size}, not {given.dtype} of "
            f"shape {given.shape}"
        )
    renamed = np.zeros((given.size // size, max(size, ruleset.layout.size)), given.dtype)
    renamed[:, :size] = given.reshape(-1, size)
    draws = Draws(seed_key(seed, "symmetry"), len(renamed))
    action_map = unchanged(len(renamed), actions)
    if ruleset.game.has_module("symmetry"):
        held = (field for field in layout.values() if field.stop <= renamed.shape[1])
        fields = {field.name: field.of(renamed) for field in held}
        ruleset.game.module("symmetry").apply(fields, action_map, ruleset.options, draws)
    return renamed[:, :size].reshape(given.shape), action_map.reshape(*given.shape[:-1], actions)
