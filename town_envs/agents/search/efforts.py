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
        default, foresight = 300, Foresight(3, exploration=0.5)
    elif game.observation.HIDDEN.size:
        default, foresight = 300, Foresight(4)
    else:
        default, foresight = 700, Foresight(0, exploration=0.2)
    doubt, trust = (0.1, 0.02) if game.is_solo else (0.2, 0.005)
    return Schedule(
        simulations or default, 6, least_prior=-7.0, doubt=doubt, trust=trust
    ), foresight


NEWEST = version_1
