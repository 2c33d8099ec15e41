"""How each version of `expert` spends its time. A released version's numbers never change."""

import math

from town_envs.agents.search.agents import Effort
from town_envs.agents.search.halving import Schedule
from town_envs.agents.search.lookahead import Foresight
from town_envs.core.game import Game


def version_0(game: Game, simulations: int | None) -> Effort:
    worlds, foresight = (12, Foresight(10)) if game.is_solo else (10, Foresight(6, sample=True))
    schedule = Schedule(
        simulations or (6 + 3 + 2) * worlds,
        candidates=6,
        worlds=0 if simulations else worlds,
        least_prior=math.log(1e-7),
        trust=0.02,
    )
    return schedule, foresight


def version_1(game: Game, simulations: int | None) -> Effort:
    """A tree pays where positions recur from world to world, which hidden hands prevent."""
    if game.is_solo:
        schedule = Schedule(300, candidates=5, least_prior=-7.0, doubt=0.1, trust=0.02)
        foresight = Foresight(3, exploration=0.5)
    elif game.observation.HIDDEN.size:
        schedule = Schedule(240, candidates=5, least_prior=-6.0, doubt=0.3, trust=0.005)
        foresight = Foresight(6)
    else:
        schedule = Schedule(112, candidates=6, least_prior=-7.0, doubt=0.1, trust=0.005)
        foresight = Foresight(3, exploration=0.6)
    return schedule._replace(simulations=simulations or schedule.simulations), foresight


NEWEST = version_1
