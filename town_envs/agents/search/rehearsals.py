"""The evaluator that lets a network play on against rivals whose habits it does not know.

In each world a rival either follows the rule of thumb or draws its moves from the network, so a
move must hold up against many replies, and the network's errors of value average out over them.
"""

from typing import NamedTuple

import numpy as np

from town_envs.agents.search import lookahead, playouts
from town_envs.agents.search.halving import Modules, Trial
from town_envs.core.chance import derive
from town_envs.core.compiling import State, compiled
from town_envs.core.game import Game
from town_envs.core.outcome import MOST_SEATS, write_returns
from town_envs.core.scratch import zeros
from town_envs.core.state import count_moves, is_over
from town_envs.network.layers import Network, Work, drawn, likeliest

world_keys = lookahead.world_keys


class Staging(NamedTuple):
    depth: int  # the searching seat's decisions, each of which is valued
    fade: float  # the weight of all later values beside one of them, as in TD(lambda)
    by_thumb: float  # how often a rival follows the rule of thumb,
    slip: float  # and how often it then moves at random


class Rehearsal(NamedTuple):
    staging: Staging
    network: Network
    work: Work
    actions: np.ndarray
    ratings: np.ndarray


def new_mind(
    staging: Staging, network: Network, work: Work, game: Game, simulations: int
) -> Rehearsal:
    count = len(work.priors)
    return Rehearsal(staging, network, work, np.zeros(count, np.int64), np.zeros(count))


@compiled
def value_of(
    modules: Modules, mind: Rehearsal, trial: Trial, world: State, values: np.ndarray
) -> bool:
    rules, sight, reader = modules.rules, modules.sight, modules.reader
    searcher, action, work, staging = int(world.to_move), trial.action, mind.work, mind.staging
    turns, moves_in_turn = zeros(MOST_SEATS, np.int64), 0
    decisions, value, weight = 0, 0.0, 1.0
    while True:
        last_mover = world.to_move
        rules.play(world, action)
        write_returns(rules, world, values)
        if is_over(world):
            break
        if world.to_move != searcher:
            # Counted by seat and turn, a rival's luck is the same whichever move is on trial.
            turns[world.to_move] += world.to_move != last_mover
            moves_in_turn = (moves_in_turn + 1) * (world.to_move == last_mover)
            seat_key = derive(trial.key, int(world.to_move))
            key = derive(derive(seat_key, turns[world.to_move]), moves_in_turn)
            action = _rival_move(modules, mind, world, seat_key, key)
            continue
        priors = work.priors[: reader.assess(sight, mind.network, world, work)]
        values[searcher] += work.values[searcher]
        decisions += 1
        if decisions == staging.depth:
            break
        value += weight * (1 - staging.fade) * values[searcher]
        weight *= staging.fade
        action = work.actions[likeliest(priors)]
    values[searcher] = value + weight * values[searcher]
    return False


@compiled
def _rival_move(
    modules: Modules, mind: Rehearsal, world: State, seat_key: np.uint64, key: np.uint64
) -> int:
    tactics, sight, reader = modules.tactics, modules.sight, modules.reader
    if count_moves(world) == 1 or playouts.happens(seat_key, mind.staging.by_thumb):
        return playouts.thumb_move(
            tactics, world, key, mind.staging.slip, mind.actions, mind.ratings
        )
    priors = mind.work.priors[: reader.assess(sight, mind.network, world, mind.work)]
    return int(mind.work.actions[drawn(priors, key)])
