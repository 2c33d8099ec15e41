"""The fields that every game's state has, and functions for the state's set of legal moves."""

from typing import Any

import numpy as np

from town_envs.checks import InputError
from town_envs.core.rng import pick
from town_envs.jit import State, compiled
from town_envs.jit.bits import has, members, nth, size, write_bits

NOBODY = -1
"""Stands for no seat. `state.to_move` has this value once the game is over."""
MAX_ACTIONS = 1024


def state_dtype(max_actions: int, fields: list[tuple[Any, ...]]) -> np.dtype:
    """Build the NumPy dtype of a game's state, which `rules.py` provides as `STATE`.

    A state holds the position and also the options that the rules need. Besides your own fields, it
    has `to_move` (the current player) and `num_players`. The names `moves`, `rng_key`, `offender`,
    `winner_takes_all` and `variant_index` are reserved for fields that the library manages.

    Args:
        max_actions: The largest number of actions that the game has under any options.
        fields: The game's own fields, as for `np.dtype`. Each is `(name, dtype)` or `(name, dtype,
            shape)`.

    Returns:
        An aligned structured dtype with the common fields and then the game's own.

    Raises:
        ValueError: If `max_actions` is above 1,024.

    Example:
        >>> import numpy as np
        >>> from town_envs.gamekit import state_dtype
        >>> state_dtype(21, [("heaps", np.int8, (3,))])["heaps"].shape
        (3,)
    """
    if max_actions > MAX_ACTIONS:
        raise InputError(f"a game may have at most {MAX_ACTIONS} actions, not {max_actions}")
    common = [
        ("moves", np.int64, (-(-max_actions // 64),)),  # a bit for each legal action
        ("rng_key", np.uint64),
        ("to_move", np.int8),  # NOBODY once the game is over
        ("offender", np.int8),  # the seat whose illegal move ended the game, or NOBODY
        ("num_players", np.int8),
        ("winner_takes_all", np.bool_),  # the option reward="win"
        ("variant_index", np.uint16),  # an index into `Ruleset.members`
    ]
    return np.dtype(common + fields, align=True)


@compiled
def is_over(state: State) -> bool:
    return bool(state.to_move == NOBODY)


@compiled
def end_game(state: State) -> None:
    """Mark the game as over: `state.to_move` becomes `NOBODY`, and no move is legal.

    Args:
        state: The game's state, which is changed in place.
    """
    state.to_move = NOBODY
    forget_moves(state)


@compiled
def seat_after(state: State, seat: int, steps: int = 1) -> int:
    """Return a later seat in the order of play, in which seat 0 follows the last seat.

    Args:
        state: The game's state, which gives the number of players.
        seat: The seat to count from.
        steps: How many seats to go forward, from 0 to the number of players.

    Returns:
        The seat `(seat + steps) % state.num_players`.
    """
    later = seat + steps
    return int(later - state.num_players if later >= state.num_players else later)


@compiled
def forget_moves(state: State) -> None:
    """Make every move illegal. Call this before you list the new legal moves with `allow`.

    Args:
        state: The game's state, which is changed in place.
    """
    for word in range(len(state.moves)):
        state.moves[word] = 0


@compiled
def allow(state: State, first_action: int, choices: int) -> None:
    """Add up to 64 actions to the legal moves.

    For example, `allow(state, 10, 0b101)` makes the actions 10 and 12 legal, and `allow(state, 10,
    1)` makes only action 10 legal.

    Args:
        state: The game's state, which is changed in place.
        first_action: The action that bit 0 of `choices` stands for.
        choices: A bit set. For each member `n`, the action `first_action + n` becomes legal.
    """
    word, offset = first_action >> 6, first_action & 63
    state.moves[word] |= choices << offset
    if word + 1 < len(state.moves):
        state.moves[word + 1] |= (choices >> 1) >> (63 - offset)


@compiled
def is_legal(state: State, action: int) -> bool:
    return 0 <= action < 64 * len(state.moves) and has(state.moves[action >> 6], action & 63)


@compiled
def count_moves(state: State) -> int:
    count = 0
    for word in range(len(state.moves)):
        count += size(state.moves[word])
    return count


@compiled
def list_moves(state: State, actions: np.ndarray) -> int:
    """Write the legal actions in ascending order, and return their number."""
    count = 0
    for word in range(len(state.moves)):
        for bit in members(state.moves[word]):
            actions[count] = 64 * word + bit
            count += 1
    return count


@compiled
def random_move(state: State, key: np.uint64) -> int:
    index = pick(key, count_moves(state))
    found = skipped = so_far = 0
    for word in range(len(state.moves) - 1):
        so_far += size(state.moves[word])
        found += index >= so_far
        skipped = so_far if index >= so_far else skipped
    return 64 * found + nth(state.moves[found], index - skipped)


@compiled
def write_mask(state: State, mask: np.ndarray) -> None:
    whole_words = len(mask) >> 6
    for word in range(whole_words):
        write_bits(mask, 64 * word, state.moves[word], 64)
    if len(mask) & 63:
        write_bits(mask, 64 * whole_words, state.moves[whole_words], len(mask) & 63)
