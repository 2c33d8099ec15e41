"""`expert` with any network: the searches of many games take turns, and share each call to it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from town_envs.agents.array_networks import ArrayNetworkAgent, RecurrentAgent
from town_envs.agents.networks import NetworkAgent
from town_envs.agents.search import mailbox, mcts, sequential_halving
from town_envs.agents.search.agents import (
    ExpertAgent,
    Searcher,
    SearchSettings,
    require_no_history,
)
from town_envs.agents.search.mailbox import ANSWERED, ASKED, FREE, Mailbox
from town_envs.agents.search.settings import NEWEST, version_0
from town_envs.checks import InputError
from town_envs.core.game import Ruleset
from town_envs.core.states import States, checked_keys
from town_envs.jit import specialised
from town_envs.network.layers import new_work
from town_envs.network.running import UNLISTED

SettingsFor = Callable[[Ruleset, int | None], SearchSettings]

_SIMULATIONS_AT_ONCE = 32_768  # Each game's tree grows with its simulations.


def expert_with(
    name: str,
    network: object,
    settings_for: SettingsFor = NEWEST,
    simulations: int | None = None,
    seed: int | None = None,
) -> "ExpertAgent | GatheringExpert":
    if isinstance(network, NetworkAgent):
        return ExpertAgent(name, network, settings_for, simulations, seed)
    if not isinstance(network, ArrayNetworkAgent) or isinstance(network, RecurrentAgent):
        raise InputError(f"{name} cannot search with a network that has a memory")
    if not network.has_values:
        raise InputError(f"{name} cannot search with a network that has no output values")
    if settings_for is version_0:
        raise InputError(f"{name} runs only moves and mlp networks: write expert, with no version")
    return GatheringExpert(name, network, settings_for, simulations, seed)


class GatheringExpert(Searcher):
    prior: ArrayNetworkAgent

    def __init__(
        self,
        name: str,
        network: ArrayNetworkAgent,
        settings_for: SettingsFor,
        simulations: int | None,
        seed: int | None,
    ) -> None:
        super().__init__(name, network, simulations, seed)
        self._settings_for = settings_for

    def check(self, ruleset: Ruleset) -> None:
        super().check(ruleset)
        require_no_history(self.name, self.prior.observation_size(ruleset), ruleset)

    def identity(self, ruleset: Ruleset) -> None:
        return None

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        own = {key: value for key, value in self.prior.settings(ruleset).items() if key != "sample"}
        schedule = self._settings_for(ruleset, self.simulations).schedule
        return {"simulations": schedule.simulations} | own

    def _search(
        self, states: States, rows: np.ndarray, keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        self.check(states.ruleset)
        rows, keys = states.checked(rows), checked_keys(keys, len(rows))
        ratings = self.prior.rate(states, rows, keys)
        settings = self._settings_for(states.ruleset, self.simulations)
        ratings = np.where(states.observe(rows)[1], ratings.clip(UNLISTED), -np.inf)
        weights = np.zeros(ratings.shape, np.float32)
        size = min(max(_SIMULATIONS_AT_ONCE // settings.schedule.simulations, 1), 256)
        for first in range(0, len(rows), size):
            decisions = (each[first : first + size] for each in (rows, keys, ratings, weights))
            self._search_together(states, settings, *decisions)
        return ratings, weights

    def _search_together(
        self, states: States, settings: SearchSettings, *decisions: np.ndarray
    ) -> None:
        ruleset, (schedule, _, tree) = states.ruleset, settings
        shape = len(decisions[0]), 2 * schedule.candidates + 1  # Each may ask, and be answered.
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
        search = specialised(
            sequential_halving.search(ruleset.game, mcts, None, mailbox), *searches[0]
        )
        while searches := [each for each in searches if not search(*each)]:
            slots = mailboxes.status == ASKED
            mailboxes.status[:] = np.where(slots, ANSWERED, FREE)
            if slots.any():
                priors, mailboxes.values[slots] = self.prior.assess(asked, np.flatnonzero(slots))
                mailboxes.priors[slots] = priors.clip(UNLISTED)
