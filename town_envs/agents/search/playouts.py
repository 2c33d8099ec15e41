"""The evaluator that plays a game out, with every seat following the rule of thumb."""

from typing import NamedTuple

import numpy as np

from town_envs.agents.search.halving import Modules, Trial
from town_envs.agents.simple import best_rated_move
from town_envs.core.chance import derive, pick
from town_envs.core.compiling import State, compiled
from town_envs.core.outcome import write_returns
from town_envs.core.state import MOST_ACTIONS, count_moves, is_over, random_move

_FINE = 1 << 20


class Playouts(NamedTuple):
    slip: float
    point_of_lead: float
    actions: np.ndarray
    ratings: np.ndarray


@compiled
def world_keys(key: np.uint64, number: int) -> tuple[np.uint64, np.uint64]:
    world_key = derive(key, MOST_ACTIONS + number)
    return derive(world_key, 0), world_key


@compiled
def value_of(
    modules: Modules, mind: Playouts, trial: Trial, world: State, values: np.ndarray
) -> bool:
    rules, tactics = modules.rules, modules.tactics
    seat, action, key = int(world.to_move), trial.action, trial.key
    slip = mind.slip * min(trial.world / 8, 1.0)  # A few worlds cannot average slips out.
    while True:
        rules.play(world, action)
        if is_over(world):
            break
        key = derive(key, MOST_ACTIONS)
        if pick(key, _FINE) < slip * _FINE:
            action = random_move(world, derive(key, count_moves(world)))
        else:
            action = best_rated_move(tactics, world, key, mind.actions, mind.ratings)
    write_returns(rules, world, values)
    if mind.point_of_lead:
        lead = 0.0
        for other in range(world.num_players):
            share = 1 if other == seat else -1 / (world.num_players - 1)
            lead += rules.score(world, other) * share
        values[seat] += mind.point_of_lead * lead
    return False
