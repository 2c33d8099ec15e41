"""The agents `search` and `expert`, which run the same search with different evaluators."""

import math
import time
from typing import Any, NamedTuple

import numpy as np

from town_envs.agents.base import BatchedAgent, identity_of
from town_envs.agents.evaluators import Evaluator
from town_envs.agents.search import batched_leaves, heuristic_rollouts, sequential_halving
from town_envs.agents.search.sequential_halving import Schedule
from town_envs.agents.search.settings import NEWEST, SettingsFor, version_0
from town_envs.agents.simple import GreedyAgent, tactics_of
from town_envs.checks import InputError, whole_number
from town_envs.core.game import Ruleset, SearchStyle
from town_envs.core.states import States, checked_keys

MAX_SIMULATIONS = 10_000_000
_SECONDS_BETWEEN_INTERRUPTS = 0.1


class _Plan(NamedTuple):
    schedule: Schedule
    modules: tuple[Any, Any, Any]  # the evaluator, and the network's inputs and architecture
    workspace: Any


class Searcher(BatchedAgent):
    searches = True

    def __init__(
        self, name: str, prior: BatchedAgent, simulations: int | None, seed: int | None
    ) -> None:
        super().__init__(seed)
        self.name, self.prior, self.simulations = name, prior, None
        self.trained_with = prior.trained_with
        if simulations is not None:
            self.simulations = whole_number("simulations", simulations, 1, MAX_SIMULATIONS)

    def check(self, ruleset: Ruleset) -> None:
        self.prior.check(ruleset)

    @property
    def trained_on(self) -> Ruleset | None:
        return self.prior.trained_on

    def identity(self, ruleset: Ruleset) -> list[Any] | None:
        schedule, modules, _ = self._plan(ruleset)
        method = modules[0].__name__.rpartition(".")[2]
        return identity_of(self, ruleset, method, repr(schedule), self.prior.identity(ruleset))

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        return {"simulations": self._plan(ruleset).schedule.simulations}

    def action_scores(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self._search(states, rows, keys)[0]

    def action_weights(
        self, states: States, rows: np.ndarray, keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        ratings, weights = self._search(states, rows, keys)
        return ratings.argmax(axis=1), weights / weights.sum(axis=1, keepdims=True)

    def _plan(self, ruleset: Ruleset) -> _Plan:
        raise NotImplementedError

    def _search(
        self, states: States, rows: np.ndarray, keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        ratings, plan = self.prior.action_scores(states, rows, keys), self._plan(states.ruleset)
        weights = np.zeros(ratings.shape, np.float32)
        search = sequential_halving.search(states.game, *plan.modules)
        games = states.records, states.checked(rows), checked_keys(keys, len(rows))
        progress = sequential_halving.new_progress(ratings.shape[1])
        worlds, started = 16, time.perf_counter()
        # Python handles Ctrl-C only between compiled calls, so each call is kept short.
        while not search(
            *games, plan.schedule, plan.workspace, *progress, worlds, ratings, weights
        ):
            took = -started + (started := time.perf_counter())
            worlds = worlds * 4 if 4 * took < _SECONDS_BETWEEN_INTERRUPTS else -(-worlds // 2)
        return ratings, weights


class SearchAgent(Searcher):
    """The agent `search`, which chooses its move by Monte Carlo rollouts.

    The agent samples determinizations of the hidden information. In each determinization it tries
    its most promising moves, and plays the game to the end with `greedy` in every seat. Sequential
    halving shares the rollouts among the moves.

    Args:
        simulations: The approximate number of rollouts for each decision, from 1 to 10,000,000. By
            default the game's own number is used, which takes about 10 ms for each decision.
        seed: A non-negative integer that makes the choices repeatable. With `None`, the choices
            differ on every run.

    Raises:
        ValueError: If `simulations` or `seed` is not valid.
    """

    def __init__(self, simulations: int | None = None, seed: int | None = None) -> None:
        name = "search-v0" if simulations is None else f"search-v0:{simulations}"
        super().__init__(name, GreedyAgent(), simulations, seed)

    def _plan(self, ruleset: Ruleset) -> _Plan:
        tactics = tactics_of(ruleset.game)
        style = getattr(tactics, "SEARCH", SearchStyle())
        simulations, count = self.simulations or int(style.simulations), ruleset.action_count
        schedule = Schedule(
            simulations,
            candidates=max(2, math.isqrt(simulations)),
            head_start=float(style.head_start),
            temperature=0.05,
        )
        scratch = np.zeros(count, np.int64), np.zeros(count)
        workspace = heuristic_rollouts.Workspace(
            float(style.epsilon), float(style.score_margin_weight), *scratch
        )
        return _Plan(schedule, (heuristic_rollouts, None, None), workspace)


class ExpertAgent(Searcher):
    """The agent `expert`, which searches with the network of the agent `prior`.

    `settings_for(ruleset, simulations)` returns the search settings. If compiled code cannot run
    the network, the leaves of many searches are evaluated together in one call of the network.
    """

    evaluator: Evaluator

    def __init__(
        self,
        name: str,
        prior: BatchedAgent,
        settings_for: SettingsFor = NEWEST,
        simulations: int | None = None,
        seed: int | None = None,
    ) -> None:
        evaluator = prior.evaluator
        if evaluator is None:
            raise InputError(f"{name} needs a network to search with, and {prior.name} is not one")
        if evaluator.has_memory:
            raise InputError(f"{name} cannot search with a network that has a memory")
        if not evaluator.has_values:
            raise InputError(f"{name} cannot search with a network that does not output values")
        if settings_for is version_0 and evaluator.sees_many_games:
            raise InputError(
                f"{name} runs only moves and mlp networks: write expert, with no version"
            )
        super().__init__(name, prior, simulations, seed)
        self.evaluator, self._settings_for = evaluator, settings_for
        self.sees_many_games = self.prefers_large_batches = evaluator.sees_many_games
        self.runs_user_code |= evaluator.runs_user_code

    def identity(self, ruleset: Ruleset) -> list[Any] | None:
        return None if self.prior.identity(ruleset) is None else super().identity(ruleset)

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        simulations = self._settings_for(ruleset, self.simulations).schedule.simulations
        checksum = self.evaluator.checksum(ruleset.game)
        return {"simulations": simulations} | ({"weights_sha256": checksum} if checksum else {})

    def check(self, ruleset: Ruleset) -> None:
        super().check(ruleset)
        if self.evaluator.observation_size(ruleset) > ruleset.position_size:
            raise InputError(
                f"{self.name} cannot search with a network that reads history, because a node of "
                "the search tree holds only a position, and not the moves that led to it"
            )

    def _search(
        self, states: States, rows: np.ndarray, keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.evaluator.compiled(states.game):
            return super()._search(states, rows, keys)
        self.check(states.ruleset)
        settings = self._settings_for(states.ruleset, self.simulations)
        return batched_leaves.search(self.evaluator, settings, states, rows, keys)

    def _plan(self, ruleset: Ruleset) -> _Plan:
        game = ruleset.game
        schedule, method, method_settings = self._settings_for(ruleset, self.simulations)
        trained = self.evaluator.compiled(game)
        assert trained is not None
        (architecture, inputs), work = trained.modules(game), trained.work(ruleset)
        workspace = method.new_workspace(
            method_settings, trained.network, work, game, schedule.simulations
        )
        return _Plan(schedule, (method, inputs, architecture), workspace)
