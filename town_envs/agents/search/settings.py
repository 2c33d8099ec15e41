"""The search settings of each version of `expert`. A released version must never change.

The settings depend on whether the game is solo, has hidden information, or has perfect information.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from town_envs.agents.search import mcts, policy_rollouts
from town_envs.agents.search.mcts import MctsSettings
from town_envs.agents.search.policy_rollouts import RolloutSettings
from town_envs.agents.search.sequential_halving import Schedule
from town_envs.core.game import Ruleset

_LARGE_BUDGET = 100  # From this number of simulations on, the settings for a large budget apply.


class SearchSettings(NamedTuple):
    schedule: Schedule
    evaluator: Any  # the module that evaluates moves
    evaluator_settings: Any  # the first argument of that module's `new_workspace`


# A function that returns the settings for a ruleset and an optional number of simulations.
SettingsFor: TypeAlias = Callable[[Ruleset, int | None], SearchSettings]


def version_0(ruleset: Ruleset, simulations: int | None) -> SearchSettings:
    is_solo = ruleset.game.information == "solo"
    worlds, depth = (12, 10) if is_solo else (10, 6)
    schedule = Schedule(simulations or (6 + 3 + 2) * worlds, 6, 0 if simulations else worlds)
    schedule = schedule._replace(min_log_prior=math.log(1e-7), prior_weight_growth=0.02)
    return SearchSettings(schedule, policy_rollouts, RolloutSettings(depth, sample=not is_solo))


def version_1(ruleset: Ruleset, simulations: int | None) -> SearchSettings:
    schedule, tree = _VERSION_1[ruleset.game.information](ruleset, simulations or _LARGE_BUDGET)
    simulations = simulations or schedule.simulations
    # Sequential halving needs about two simulations for each candidate.
    candidates = min(schedule.candidates, max(2, simulations // 2))
    return SearchSettings(
        schedule._replace(simulations=simulations, candidates=candidates), mcts, tree
    )


def version_2(ruleset: Ruleset, simulations: int | None) -> SearchSettings:
    """Return the settings of version 2, which are based on version 1.

    In a game with perfect information, version 2 does not assume that the opponents follow the
    heuristic.
    """
    # Version 2's network leaves more moves to try, so 330 simulations take as long as version 1's
    # default.
    if ruleset.game.is_solo:
        return version_1(ruleset, simulations or 330)
    settings = version_1(ruleset, simulations)
    if ruleset.game.information != "perfect" or (simulations or _LARGE_BUDGET) < _LARGE_BUDGET:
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
    """Return the settings for a multiplayer game with hidden information.

    One simulation depends mostly on luck, so the network's values keep their weight for more
    visits.
    """
    # Each further opponent makes a determinization slower to simulate.
    budget = 800 if ruleset.num_players < 4 else 420
    schedule = Schedule(budget, 6, min_log_prior=-7.0, prior_weight=0.15, prior_weight_growth=0.003)
    # The policy is overconfident, but only a large number of determinizations can correct it.
    if simulations >= _LARGE_BUDGET:
        schedule = Schedule(budget, 8, 0, -30.0, prior_weight=0.06, prior_weight_growth=0.001)
    # `value_weight` is 0, because the network's value at an opponent's node does not take the
    # searching seat's hand into account.
    return schedule._replace(typical_std=0.4, z_threshold=2.5), MctsSettings(
        1, c_puct=0.3, prior_weight=0.05, prior_visits=8.0, temperature=0.1, value_weight=0.0
    )


def _perfect(ruleset: Ruleset, simulations: int) -> tuple[Schedule, MctsSettings]:
    """Return the settings for a multiplayer game with perfect information.

    Without chance, a few simulations can show that a move which the network overlooks is good. With
    a large budget, a move must do well against many replies, and not only against the reply that
    the network predicts.
    """
    if simulations < _LARGE_BUDGET:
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
    # Without this setting, the search would expect simple opponents to play like its network.
    if ruleset.game.has_module("tactics"):
        tree = tree._replace(heuristic_log_prior=0.0)
    return schedule, tree


_VERSION_1 = {"solo": _solo, "imperfect": _imperfect, "perfect": _perfect}
NEWEST = version_2
