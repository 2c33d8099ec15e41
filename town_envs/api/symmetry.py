"""Observations renamed by a game's symmetries, to make more examples to learn from."""

from typing import Any

import numpy as np

from town_envs.api.inspecting import ruleset_in
from town_envs.checks import InputError
from town_envs.core.chance import derive_keys, seed_key
from town_envs.core.game import Ruleset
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
    keys = derive_keys(seed_key(seed, "symmetry"), np.arange(given.size // size))
    rows, action_map = renamed(ruleset, given.reshape(-1, size), keys)
    return rows.reshape(given.shape), action_map.reshape(*given.shape[:-1], actions)


def renamed(ruleset: Ruleset, given: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of observations or states, each under the symmetry that its key stands for."""
    count, size = given.shape
    rows = np.zeros((count, max(size, ruleset.layout.size)), given.dtype)
    rows[:, :size], action_map = given, unchanged(count, ruleset.action_count)
    if ruleset.game.has_module("symmetry"):
        held = (field for field in ruleset.state_layout.values() if field.stop <= rows.shape[1])
        fields = {field.name: field.of(rows) for field in held}
        ruleset.game.module("symmetry").apply(fields, action_map, ruleset.options, Draws(keys))
    return rows[:, :size], action_map
