"""Monte Carlo rollouts to the end of the game, with every seat following the heuristic."""

from typing import NamedTuple

import numpy as np

from town_envs.agents.search.sequential_halving import Modules, Simulation
from town_envs.agents.simple import best_rated_move
from town_envs.core.outcome import write_returns
from town_envs.core.rng import derive, pick
from town_envs.core.state import MAX_ACTIONS, count_moves, is_over, random_move
from town_envs.jit import State, compiled

_RESOLUTION = 1 << 20


class Workspace(NamedTuple):
    epsilon: float
    score_margin_weight: float
    actions: np.ndarray
    ratings: np.ndarray


@compiled
def world_keys(key: np.uint64, number: int) -> tuple[np.uint64, np.uint64]:
    world_key = derive(key, MAX_ACTIONS + number)
    return derive(world_key, 0), world_key


@compiled
def value_of(
    modules: Modules, workspace: Workspace, simulation: Simulation, world: State, values: np.ndarray
) -> bool:
    rules, tactics = modules.rules, modules.tactics
    seat, action, key = int(world.to_move), simulation.action, simulation.key
    # The first determinizations use fewer random moves, because a few samples cannot average out
    # the noise of random moves.
    epsilon = workspace.epsilon * min(simulation.world / 8, 1.0)
    while True:
        rules.play(world, action)
        if is_over(world):
            break
        key = derive(key, MAX_ACTIONS)
        if pick(key, _RESOLUTION) < epsilon * _RESOLUTION:
            action = random_move(world, derive(key, count_moves(world)))
        else:
            action = best_rated_move(tactics, world, key, workspace.actions, workspace.ratings)
    write_returns(rules, world, values)
    if workspace.score_margin_weight:
        lead = 0.0
        for other in range(world.num_players):
            share = 1 if other == seat else -1 / (world.num_players - 1)
            lead += rules.score(world, other) * share
        values[seat] += workspace.score_margin_weight * lead
    return False
