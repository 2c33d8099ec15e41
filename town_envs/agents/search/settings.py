"""Each version of `expert`, by what a game hides. A released version's numbers never change."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from town_envs.agents.search import mcts, policy_rollouts
from town_envs.agents.search.mcts import MctsSettings
from town_envs.agents.search.policy_rollouts import RolloutSettings
from town_envs.agents.search.sequential_halving import Schedule
from town_envs.core.game import Ruleset

_AMPLE = 100  # simulations


class SearchSettings(NamedTuple):
    schedule: Schedule
    evaluator: Any  # a module,
    evaluator_settings: Any  # and what its `new_workspace` takes first


# From the rules and the simulations asked for, if any, to the settings.
SettingsFor: TypeAlias = Callable[[Ruleset, int | None], SearchSettings]


def version_0(ruleset: Ruleset, simulations: int | None) -> SearchSettings:
    is_solo = ruleset.game.information == "solo"
    worlds, depth = (12, 10) if is_solo else (10, 6)
    schedule = Schedule(simulations or (6 + 3 + 2) * worlds, 6, 0 if simulations else worlds)
    schedule = schedule._replace(min_log_prior=math.log(1e-7), prior_weight_growth=0.02)
    return SearchSettings(schedule, policy_rollouts, RolloutSettings(depth, sample=not is_solo))


def version_1(ruleset: Ruleset, simulations: int | None) -> SearchSettings:
    schedule, tree = _VERSION_1[ruleset.game.information](ruleset, simulations or _AMPLE)
    simulations = simulations or schedule.simulations
    candidates = min(schedule.candidates, max(2, simulations // 2))  # Halving tries each twice.
    return SearchSettings(
        schedule._replace(simulations=simulations, candidates=candidates), mcts, tree
    )


def version_2(ruleset: Ruleset, simulations: int | None) -> SearchSettings:
    """Version 1, but where nothing is hidden it expects no particular opponent."""
    if ruleset.game.is_solo:  # Its network leaves more moves to try, so this takes as long.
        return version_1(ruleset, simulations or 330)
    settings = version_1(ruleset, simulations)
    if ruleset.game.information != "perfect" or (simulations or _AMPLE) < _AMPLE:
        return settings
    tree = settings.evaluator_settings._replace(
        heuristic_log_prior=-math.inf, opponent_temperature=12.0
    )
    return settings._replace(evaluator_settings=tree)


def _solo(ruleset: Ruleset, simulations: int) -> tuple[Schedule, MctsSettings]:
    schedule = Schedule(420, 6, min_log_prior=-7.0, prior_weight=0.1, prior_weight_growth=0.02)
    return schedule._replace(typical_std=0.6, z_threshold=2.5), MctsSettings(
        3, c_puct=0.3, prior_weight=0.06, prior_visits=4.0, temperature=0.5, value_weight=0.1
    )


def _imperfect(ruleset: Ruleset, simulations: int) -> tuple[Schedule, MctsSettings]:
    """A simulation is mostly luck, so the network's values last longer."""
    budget = 800 if ruleset.num_players < 4 else 420  # Each rival makes a world dearer.
    schedule = Schedule(budget, 6, min_log_prior=-7.0, prior_weight=0.15, prior_weight_growth=0.003)
    if simulations >= _AMPLE:  # The policy is too sure, which only many worlds can show.
        schedule = Schedule(budget, 8, 0, -30.0, prior_weight=0.06, prior_weight_growth=0.001)
    # No value_weight: the value at a rival's node is blind to the searcher's hand.
    return schedule._replace(typical_std=0.4, z_threshold=2.5), MctsSettings(
        1, c_puct=0.3, prior_weight=0.05, prior_visits=8.0, temperature=0.1, value_weight=0.0
    )


def _perfect(ruleset: Ruleset, simulations: int) -> tuple[Schedule, MctsSettings]:
    """With no luck a few simulations can prove a move that the network overlooks.

    With more, a move must hold up against many replies, not only the one that the network foresees.
    """
    if simulations < _AMPLE:
        schedule = Schedule(simulations, 12, min_log_prior=-16.0, prior_weight=0.1, typical_std=0.2)
        tree = MctsSettings(
            3, c_puct=0.6, prior_weight=0.05, prior_visits=1.0, temperature=0.2, value_weight=0.05
        )
        depth = 1 if simulations < 32 else 3
        return schedule._replace(prior_weight_growth=0.015), tree._replace(depth=depth)
    budget = 350 if ruleset.num_players < 4 else 540
    schedule = Schedule(
        budget, 12, prior_weight_growth=0.006, typical_std=0.5, prior_flattening=0.4
    )
    tree = MctsSettings(
        3, c_puct=0.7, prior_weight=0.02, prior_visits=0.5, temperature=0.07, value_weight=0.05
    )._replace(prior_flattening=0.4, opponent_temperature=6.0)
    if ruleset.game.has_module("tactics"):  # Or it counts on plain rivals to play as it would.
        tree = tree._replace(heuristic_log_prior=0.0)
    return schedule, tree


_VERSION_1 = {"solo": _solo, "imperfect": _imperfect, "perfect": _perfect}
NEWEST = version_2
