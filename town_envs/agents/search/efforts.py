"""How each version of `expert` spends its time. A released version's numbers never change."""

import math

from town_envs.agents.search import lookahead, tree
from town_envs.agents.search.agents import Effort
from town_envs.agents.search.halving import Schedule
from town_envs.agents.search.lookahead import Foresight
from town_envs.agents.search.tree import Growth
from town_envs.core.game import Ruleset


def version_0(ruleset: Ruleset, simulations: int | None) -> Effort:
    is_solo = ruleset.game.is_solo
    worlds, foresight = (12, Foresight(10)) if is_solo else (10, Foresight(6, sample=True))
    schedule = Schedule(
        simulations or (6 + 3 + 2) * worlds,
        candidates=6,
        worlds=0 if simulations else worlds,
        least_prior=math.log(1e-7),
        trust=0.02,
    )
    return Effort(schedule, lookahead, foresight)


def version_1(ruleset: Ruleset, simulations: int | None) -> Effort:
    is_ample = not simulations or simulations >= 100
    if ruleset.game.is_solo:
        effort = _alone()
    elif ruleset.game.observation.HIDDEN.size:
        effort = _with_hidden_tiles(ruleset, is_ample)
    elif simulations and not is_ample:
        effort = _in_plain_sight(simulations)
    else:
        effort = _against_unknown_rivals(ruleset)
    simulations = simulations or effort.schedule.simulations
    affordable = max(2, simulations // 2)  # Halving tries each twice.
    candidates = min(effort.schedule.candidates, affordable)
    return effort._replace(
        schedule=effort.schedule._replace(simulations=simulations, candidates=candidates)
    )


def _alone() -> Effort:
    schedule = Schedule(
        420, candidates=6, least_prior=-7.0, doubt=0.1, trust=0.02, usual_spread=0.6, certainty=2.5
    )
    growth = Growth(3, exploration=0.3, doubt=0.06, patience=4.0, temperature=0.5, anchor=0.1)
    return Effort(schedule, tree, growth)


def _with_hidden_tiles(ruleset: Ruleset, is_ample: bool) -> Effort:
    """A simulation is mostly luck, so the network's guesses last longer."""
    budget = 800 if ruleset.num_players < 4 else 420  # Each rival makes a world dearer.
    schedule = Schedule(
        budget, 6, least_prior=-7.0, doubt=0.15, trust=0.003, usual_spread=0.4, certainty=2.5
    )
    if is_ample:  # The policy is surer than it should be, which only many worlds can show.
        schedule = schedule._replace(candidates=8, least_prior=-30.0, doubt=0.06, trust=0.001)
    # No anchor: the guess at a rival's node is made without sight of the searcher's tiles.
    growth = Growth(1, exploration=0.3, doubt=0.05, patience=8.0, temperature=0.1, anchor=0.0)
    return Effort(schedule, tree, growth)


def _against_unknown_rivals(ruleset: Ruleset) -> Effort:
    """A move must hold up against many replies, not only the one that the network foresees.

    Most is won near the end, where values spread widely and the network overlooks good moves.
    """
    budget = 350 if ruleset.num_players < 4 else 540
    schedule = Schedule(budget, candidates=12, trust=0.006, usual_spread=0.5, humility=0.4)
    growth = Growth(3, exploration=0.7, doubt=0.02, patience=0.5, temperature=0.07, anchor=0.05)
    growth = growth._replace(humility=schedule.humility, whim=6.0)
    if ruleset.game.has_module("tactics"):
        growth = growth._replace(thumb=0.0)  # Or it counts on plain rivals to play as it would.
    return Effort(schedule, tree, growth)


def _in_plain_sight(simulations: int) -> Effort:
    """With no luck a few simulations can prove a move that the network overlooks."""
    schedule = Schedule(
        simulations, candidates=12, least_prior=-16.0, doubt=0.1, trust=0.015, usual_spread=0.2
    )
    depth = 1 if simulations < 32 else 3
    growth = Growth(depth, exploration=0.6, doubt=0.05, patience=1.0, temperature=0.2, anchor=0.05)
    return Effort(schedule, tree, growth)


NEWEST = version_1
