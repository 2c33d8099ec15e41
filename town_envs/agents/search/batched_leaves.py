"""Batched leaf evaluation: the searches of many games take turns, and share each network call."""

import numpy as np

from town_envs.agents.evaluators import Evaluator
from town_envs.agents.search import mailbox, mcts, sequential_halving
from town_envs.agents.search.mailbox import ANSWERED, ASKED, FREE, Mailbox
from town_envs.agents.search.settings import SearchSettings
from town_envs.core.states import States, checked_keys
from town_envs.jit import specialised
from town_envs.network.layers import new_work
from town_envs.network.running import UNLISTED

# This limits memory, because each game's tree grows with its simulations.
_SIMULATIONS_AT_ONCE = 32_768


def search(
    evaluator: Evaluator,
    settings: SearchSettings,
    states: States,
    rows: np.ndarray,
    keys: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Search in each game, and return action scores and unnormalised weights, `[rows, actions]`."""
    rows, keys = states.checked(rows), checked_keys(keys, len(rows))
    ratings = evaluator.policy_and_value(states, rows)[0]
    ratings = np.where(states.observe(rows)[1], ratings.clip(UNLISTED), -np.inf)
    weights = np.zeros(ratings.shape, np.float32)
    size = min(max(_SIMULATIONS_AT_ONCE // settings.schedule.simulations, 1), 256)
    for first in range(0, len(rows), size):
        decisions = (each[first : first + size] for each in (rows, keys, ratings, weights))
        _search_together(evaluator, settings, states, *decisions)
    return ratings, weights


def _search_together(
    evaluator: Evaluator, settings: SearchSettings, states: States, *decisions: np.ndarray
) -> None:
    ruleset, (schedule, _, tree) = states.ruleset, settings
    # Each candidate needs a slot for a request and a slot for an answer. The last slot is scratch.
    shape = len(decisions[0]), 2 * schedule.candidates + 1
    asked = States(ruleset, shape[0] * shape[1], lean=True)
    mailboxes = Mailbox(
        np.zeros(shape, np.int8),
        asked.records.reshape(shape),
        asked.records.view(np.uint64).reshape(*shape, -1),
        np.zeros((*shape, ruleset.action_count)),
        np.zeros((*shape, ruleset.num_players)),
    )
    work, searches = new_work(ruleset.action_count, (1, 1), 1), []
    for index in range(shape[0]):
        own = Mailbox(*(part[index] for part in mailboxes))
        workspace = mcts.new_workspace(tree, own, work, ruleset.game, schedule.simulations)
        row, key, ratings, weights = (each[index : index + 1] for each in decisions)
        progress = sequential_halving.new_progress(ruleset.action_count)
        searches.append(
            (states.records, row, key, schedule, workspace, *progress, 256, ratings, weights)
        )
    advance = specialised(
        sequential_halving.search(ruleset.game, mcts, None, mailbox), *searches[0]
    )
    while searches := [each for each in searches if not advance(*each)]:
        slots = mailboxes.status == ASKED
        mailboxes.status[:] = np.where(slots, ANSWERED, FREE)
        if slots.any():
            priors, mailboxes.values[slots] = evaluator.policy_and_value(
                asked, np.flatnonzero(slots)
            )
            mailboxes.priors[slots] = priors.clip(UNLISTED)
