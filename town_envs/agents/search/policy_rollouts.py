"""Truncated rollouts (Tesauro and Galperin, 1996), in which a network plays every seat.

The value of a rollout is the network's value of the position where the rollout stops.
"""

from typing import NamedTuple

import numpy as np

from town_envs.agents.search.sequential_halving import Modules, Simulation
from town_envs.core.game import Game
from town_envs.core.outcome import write_returns
from town_envs.core.rng import derive
from town_envs.core.state import is_over
from town_envs.jit import State, compiled
from town_envs.network.layers import Network, Work, argmax, sample_from


class RolloutSettings(NamedTuple):
    depth: int  # A rollout stops when the searching seat reaches this number of decisions.
    sample: bool = False  # whether moves are sampled from the policy, instead of being its argmax


class Workspace(NamedTuple):
    settings: RolloutSettings
    network: Network
    work: Work


def new_workspace(
    settings: RolloutSettings, network: Network, work: Work, game: Game, simulations: int
) -> Workspace:
    return Workspace(settings, network, work)


@compiled
def world_keys(key: np.uint64, number: int) -> tuple[np.uint64, np.uint64]:
    rng_key = derive(key, number)
    return rng_key, rng_key ^ np.uint64(1)


@compiled
def value_of(
    modules: Modules, workspace: Workspace, simulation: Simulation, world: State, values: np.ndarray
) -> bool:
    rules, inputs, architecture = modules.rules, modules.inputs, modules.architecture
    searcher, action, work = world.to_move, simulation.action, workspace.work
    moves_made = decisions = 0
    while True:
        rules.play(world, action)
        write_returns(rules, world, values)
        if is_over(world):
            return False
        priors = work.priors[
            : architecture.policy_and_value(inputs, workspace.network, world, work)
        ]
        moves_made, decisions = moves_made + 1, decisions + (world.to_move == searcher)
        if decisions >= workspace.settings.depth:
            for seat in range(world.num_players):
                values[seat] += work.values[seat]
            return False
        key = derive(simulation.key, moves_made)
        action = work.actions[
            sample_from(priors, key) if workspace.settings.sample else argmax(priors)
        ]
