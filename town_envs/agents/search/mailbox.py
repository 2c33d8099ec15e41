"""How a search uses a network that compiled code cannot run.

A simulation that needs a position's priors leaves the position here, and waits. Once every search
of a batch is waiting, Python has the network answer them all in one call.
"""

from typing import Any, NamedTuple

import numpy as np

from town_envs.core.state import list_moves
from town_envs.jit import State, compiled
from town_envs.network.layers import Work

FREE, ASKED, ANSWERED = range(3)


class Mailbox(NamedTuple):
    """An entry for each slot. The last slot is never used, but is room to compare a state in."""

    status: np.ndarray
    positions: State
    words: np.ndarray  # the same memory, as numbers
    priors: np.ndarray
    values: np.ndarray


@compiled
def policy_and_value(inputs: Any, mailbox: Mailbox, state: State, work: Work) -> int:
    """As a network's own, or 0 if the answer is still to come."""
    last, free = len(mailbox.status) - 1, 0
    mailbox.positions[last] = state
    for slot in range(last):
        is_this = mailbox.status[slot] != FREE
        for word in range(mailbox.words.shape[1] * is_this):
            is_this &= mailbox.words[slot, word] == mailbox.words[last, word]
        if is_this and mailbox.status[slot] == ASKED:
            return 0
        if is_this:
            count = list_moves(state, work.actions)
            for move in range(count):
                work.priors[move] = mailbox.priors[slot, work.actions[move]]
            for seat in range(state.num_players):
                work.values[seat] = mailbox.values[slot, seat]
            return count
        free = slot if mailbox.status[slot] == FREE else free
    mailbox.positions[free], mailbox.status[free] = state, ASKED
    return 0
