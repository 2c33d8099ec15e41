"""The fields that every game's state has, and functions for the state's set of legal moves."""

from typing import Any

import numpy as np

from town_envs.checks import InputError
from town_envs.core.rng import pick
from town_envs.jit import State, compiled
from town_envs.jit.bits import has, members, nth, size, write_bits

NOBODY = -1
MAX_ACTIONS = 1024


def state_dtype(most_actions: int, fields: list[tuple[Any, ...]]) -> np.dtype:
    """A game's state: the common fields, then its own. It holds its options too."""
    if most_actions > MAX_ACTIONS:
        raise InputError(f"a game may have at most {MAX_ACTIONS} actions, not {most_actions}")
    common = [
        ("moves", np.int64, (-(-most_actions // 64),)),  # a bit for each legal action
        ("rng_key", np.uint64),
        ("to_move", np.int8),  # NOBODY once the game is over
        ("offender", np.int8),  # the seat whose illegal move ended the game, or NOBODY
        ("num_players", np.int8),
        ("winner_takes_all", np.bool_),  # the option reward="win"
    ]
    return np.dtype(common + fields, align=True)


@compiled
def is_over(state: State) -> bool:
    return bool(state.to_move == NOBODY)


@compiled
def end_game(state: State) -> None:
    state.to_move = NOBODY
    forget_moves(state)


@compiled
def seat_after(state: State, seat: int, steps: int = 1) -> int:
    later = seat + steps
    return int(later - state.num_players if later >= state.num_players else later)


@compiled
def forget_moves(state: State) -> None:
    for word in range(len(state.moves)):
        state.moves[word] = 0


@compiled
def allow(state: State, first_action: int, choices: int) -> None:
    """Make `first_action + choice` legal for each member of the set `choices`."""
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
