"""`search` and `expert`, which are settings of one search."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from town_envs.agents.base import BatchedAgent, identity_of
from town_envs.agents.networks import NetworkAgent
from town_envs.agents.search import heuristic_rollouts, sequential_halving
from town_envs.agents.search.sequential_halving import Schedule
from town_envs.agents.simple import GreedyAgent, tactics_of
from town_envs.checks import InputError, whole_number
from town_envs.core.game import Ruleset, SearchStyle
from town_envs.core.states import States, checked_keys

MOST_SIMULATIONS = 10_000_000
_SECONDS_BETWEEN_INTERRUPTS = 0.1


class SearchSettings(NamedTuple):
    schedule: Schedule
    evaluator: Any  # a module,
    evaluator_settings: Any  # and what its `new_workspace` takes first


class _Plan(NamedTuple):
    schedule: Schedule
    modules: tuple[
        Any, Any, Any
    ]  # the evaluator, and its network's inputs and architecture, if any
    workspace: Any


class Searcher(BatchedAgent):
    searches = True

    def __init__(
        self, name: str, prior: BatchedAgent, simulations: int | None, seed: int | None
    ) -> None:
        super().__init__(seed)
        self.name, self.prior, self.simulations = name, prior, None
        if simulations is not None:
            self.simulations = whole_number("simulations", simulations, 1, MOST_SIMULATIONS)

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

    def rate(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self._search(states, rows, keys)[0]

    def weigh(
        self, states: States, rows: np.ndarray, keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        ratings, weights = self._search(states, rows, keys)
        return ratings.argmax(axis=1), weights / weights.sum(axis=1, keepdims=True)

    def _plan(self, ruleset: Ruleset) -> _Plan:
        raise NotImplementedError

    def _search(
        self, states: States, rows: np.ndarray, keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        ratings, plan = self.prior.rate(states, rows, keys), self._plan(states.ruleset)
        weights = np.zeros(ratings.shape, np.float32)
        search = sequential_halving.search(states.game, *plan.modules)
        games = states.records, states.checked(rows), checked_keys(keys, len(rows))
        progress = sequential_halving.new_progress(ratings.shape[1])
        worlds, started = 16, time.perf_counter()
        # Python hears Ctrl-C only between compiled calls.
        while not search(
            *games, plan.schedule, plan.workspace, *progress, worlds, ratings, weights
        ):
            took = -started + (started := time.perf_counter())
            worlds = worlds * 4 if 4 * took < _SECONDS_BETWEEN_INTERRUPTS else -(-worlds // 2)
        return ratings, weights


class SearchAgent(Searcher):
    """Plays the move that does best in about `simulations` games played out by `greedy`.

    The default is the game's own, and takes about 10 ms a move.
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
            float(style.slip), float(style.point_of_lead), *scratch
        )
        return _Plan(schedule, (heuristic_rollouts, None, None), workspace)


class ExpertAgent(Searcher):
    """Looks ahead with a network. `settings_for(ruleset, simulations)` says how."""

    prior: NetworkAgent

    def __init__(
        self,
        name: str,
        network: NetworkAgent,
        settings_for: Callable[[Ruleset, int | None], SearchSettings],
        simulations: int | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(name, network, simulations, seed)
        self._settings_for = settings_for

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        checksum = self.prior.trained(ruleset.game).checksum
        return super().settings(ruleset) | {"weights_sha256": checksum}

    def check(self, ruleset: Ruleset) -> None:
        super().check(ruleset)
        trained = self.prior.trained(ruleset.game)
        if trained.policy_settings.kind == "mlp":
            require_no_history(self.name, trained.shape[0], ruleset)

    def _plan(self, ruleset: Ruleset) -> _Plan:
        game = ruleset.game
        schedule, evaluator, evaluator_settings = self._settings_for(ruleset, self.simulations)
        trained = self.prior.trained(game)
        (architecture, inputs), work = trained.modules(game), trained.work(ruleset)
        workspace = evaluator.new_workspace(
            evaluator_settings, trained.network, work, game, schedule.simulations
        )
        return _Plan(schedule, (evaluator, inputs, architecture), workspace)


def require_no_history(name: str, observation_size: int, ruleset: Ruleset) -> None:
    if observation_size > ruleset.position_size:
        raise InputError(
            f"{name} cannot search with a network that reads history, since a node of its tree "
            "stands for a position however that came about"
        )
