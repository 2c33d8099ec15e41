"""The compiled loops behind the vector environments."""

from typing import Any

import numpy as np

from town_envs.api.batch.kernels import DEAL
from town_envs.core.chance import derive
from town_envs.core.game import Game
from town_envs.core.state import write_mask
from town_envs.jit import Kernel, State, kernel

# A game's episode so far. One that is `done` stays in the book until the next step.
EPISODE = np.dtype(
    [
        ("paid", np.float64),
        ("moves", np.int64),
        ("terminated", np.bool_),
        ("illegal", np.bool_),
        ("done", np.bool_),
    ],
    align=True,
)
TERMINATED, TRUNCATED, ILLEGAL, DONE = range(4)


@kernel
def note_all(game: Game) -> Kernel:
    def note_all(states: State, book: State, moved: np.ndarray, limit: int, *arrays: Any) -> int:
        """Add a step to each episode, and count the illegal ones. Two of `flags` are given."""
        rewards, flags, deals, first_masks = arrays
        offences = 0
        for row in range(len(book)):
            episode = book[row]
            if episode.done:
                episode.paid = episode.moves = 0
            episode.paid += rewards[row]
            episode.moves += moved[row]
            episode.terminated, episode.illegal = flags[TERMINATED, row], flags[ILLEGAL, row]
            flags[TRUNCATED, row] = episode.moves >= limit
            flags[DONE, row] = episode.done = episode.terminated or episode.moves >= limit
            offences += episode.illegal
            if len(deals) and (episode.terminated if len(first_masks) else not moved[row]):
                deals[row] += 1
                if len(first_masks):
                    write_mask(states[row], first_masks[row])
        return offences

    return note_all


@kernel
def give_orders(game: Game) -> Kernel:
    def give_orders(actions: np.ndarray, moving: np.ndarray, limit: int, *arrays: Any) -> bool:
        """For the batch's `advance`, with each next deal. False for an action over `limit`."""
        streams, deals, orders, keys = arrays
        is_inside = True
        for row in range(len(actions)):
            is_inside &= 0 <= actions[row] < limit
            orders[row] = actions[row] if moving[row] else DEAL
            keys[row] = derive(streams[row], deals[row])
        return is_inside

    return give_orders


@kernel
def write_masks(game: Game) -> Kernel:
    def write_masks(states: State, masks: np.ndarray) -> None:
        for row in range(len(states)):
            write_mask(states[row], masks[row])

    return write_masks
