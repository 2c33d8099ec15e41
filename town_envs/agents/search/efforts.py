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


NEWEST = version_0
