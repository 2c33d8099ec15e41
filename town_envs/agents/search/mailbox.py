"""Lets a compiled search use a network that only Python can run.

When a simulation needs the priors of a position, it puts the position in a mailbox and waits. When
all the searches of a batch are waiting, Python evaluates all the positions in one call of the
network.
"""

from typing import Any, NamedTuple

import numpy as np

from town_envs.core.state import list_moves
from town_envs.jit import State, compiled
from town_envs.network.layers import Work

FREE, ASKED, ANSWERED = range(3)


class Mailbox(NamedTuple):
    """The positions that one search has asked about, and the network's answers.

    Each array has one entry for each slot. The last slot is scratch space for comparing a state
    with the other slots.
    """

    status: np.ndarray
    positions: State
    words: np.ndarray  # the memory of `positions`, viewed as uint64
    priors: np.ndarray
    values: np.ndarray


@compiled
def policy_and_value(inputs: Any, mailbox: Mailbox, state: State, work: Work) -> int:
    """Copy the network's answer for a position into `work`, and return the number of moves.

    If there is no answer yet, request one and return 0.
    """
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
