"""Observations renamed by a game's symmetries, to make more examples to learn from."""

import functools
from typing import Any

import numpy as np

from town_envs.api.inspecting import ruleset_in
from town_envs.checks import InputError
from town_envs.core.game import Game, Ruleset
from town_envs.core.observing import FLOAT32, UINT8
from town_envs.core.permutations import copy_values
from town_envs.core.rng import derive_keys, seed_key
from town_envs.core.states import blank_state, checked_keys, for_kernels
from town_envs.jit import Kernel, State, kernel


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
    action_map = np.empty((len(given), ruleset.action_count), np.int64)
    if not ruleset.game.has_module("symmetry"):
        action_map[:] = np.arange(ruleset.action_count)
        return given.copy(), action_map
    # Only the two dtypes of our own observations have code of their own.
    rows = for_kernels(given, given.dtype.type if given.dtype in (FLOAT32, UINT8) else np.float64)
    out, keys = np.empty_like(rows), checked_keys(keys, len(rows))
    _apply(ruleset.game)(_options_of(ruleset), keys, rows, out, action_map)
    return out.astype(given.dtype, copy=False), action_map


_options_of = functools.lru_cache(64)(blank_state)


@kernel
def _apply(game: Game) -> Kernel:
    symmetry = game.module("symmetry")

    def apply(
        options: State, keys: np.ndarray, rows: np.ndarray, out: np.ndarray, actions: np.ndarray
    ) -> None:
        for i in range(len(rows)):
            copy_values(out[i], 0, rows[i], 0, rows.shape[1])
            for action in range(actions.shape[1]):
                actions[i, action] = action
            symmetry.apply(options[0], keys[i], rows[i], out[i], actions[i])

    return apply
