"""Data augmentation: applies a game's symmetries to observations."""

import functools
from typing import Any

import numpy as np

from town_envs.api.inspecting import ruleset_in
from town_envs.checks import InputError
from town_envs.core.game import Game, Ruleset
from town_envs.core.observing import FLOAT32, UINT8
from town_envs.core.permutations import copy_values
from town_envs.core.rng import derive_keys, seed_key
from town_envs.core.states import blank_states, checked_keys, for_kernels
from town_envs.jit import Kernel, State, kernel


def symmetric(
    game: Any, observations: Any, seed: int | None = None, **options: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Apply a random symmetry of the game to each observation, for data augmentation.

    In TOWN66, a symmetry permutes the colours and the shapes, and may transpose the town. In TOWN66
    solo, a symmetry also reorders the stacks. In Town Builders, a symmetry rotates the ring and
    permutes the colours. If a game that you added has no `symmetry.py`, the observations and
    actions stay unchanged.

    Args:
        game: The environment or batch that the observations came from, or the game's name.
        observations: Numbers `[..., size]`. Each row is an observation, or a vector that `state`
            returned.
        seed: A non-negative integer that determines the symmetries. With the same seed, row `i`
            always gets the same symmetry, so you can transform observations and states in the same
            way. With `None`, the symmetries differ on every call.
        **options: The game's options, and `variants`. If `game` is a name, pass the options that
            the observations were made with.

    Returns:
        The pair `(transformed, action_map)`. `transformed` has the same shape and dtype as
        `observations`. `action_map` is int64 `[..., number of actions]`: action `a` in row `i` of
        the original becomes action `action_map[i, a]` in the transformed row.

    Raises:
        ValueError: If the game or an option is unknown, or if the rows do not have the length of an
            observation or of a state.

    Example:
        >>> import numpy as np
        >>> import town_envs
        >>> games = town_envs.batch("town66", num_envs=4, seed=0)
        >>> step = games.reset()
        >>> observations, action_map = town_envs.symmetric(games, step.observation, seed=0)
        >>> masks = np.zeros_like(step.action_mask)
        >>> np.put_along_axis(masks, action_map, step.action_mask, axis=1)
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
    rows, action_map = apply_symmetries(ruleset, given.reshape(-1, size), keys)
    return rows.reshape(given.shape), action_map.reshape(*given.shape[:-1], actions)


def apply_symmetries(
    ruleset: Ruleset, given: np.ndarray, keys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Apply a symmetry to each observation or state. Each row's key chooses its symmetry."""
    action_map = np.empty((len(given), ruleset.action_count), np.int64)
    if not ruleset.game.has_module("symmetry"):
        action_map[:] = np.arange(ruleset.action_count)
        return given.copy(), action_map
    # The kernel is compiled for float32 and uint8. All other dtypes are converted to float64.
    rows = for_kernels(given, given.dtype.type if given.dtype in (FLOAT32, UINT8) else np.float64)
    out, keys = np.empty_like(rows), checked_keys(keys, len(rows))
    _apply(ruleset.game)(_options_of(ruleset), keys, rows, out, action_map)
    return out.astype(given.dtype, copy=False), action_map


@functools.lru_cache(64)
def _options_of(ruleset: Ruleset) -> np.ndarray:
    game, members = ruleset.game, ruleset.members
    if len(members) == 1:
        return blank_states(ruleset)
    if not hasattr(symmetry := game.module("symmetry"), "shared_options"):
        raise InputError(
            f"the symmetries of {game.name} may differ between variants: its symmetry.py has no "
            "shared_options"
        )
    return blank_states(Ruleset(game, symmetry.shared_options([each.options for each in members])))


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
