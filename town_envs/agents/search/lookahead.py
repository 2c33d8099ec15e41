"""The evaluator that lets a network play on, and has it value the position that it reaches."""

from typing import NamedTuple

import numpy as np

from town_envs.agents.search.halving import Modules, Trial
from town_envs.core.chance import derive
from town_envs.core.compiling import State, compiled
from town_envs.core.game import Game
from town_envs.core.outcome import write_returns
from town_envs.core.state import is_over
from town_envs.network.layers import Network, Work, drawn, likeliest


class Foresight(NamedTuple):
    depth: int  # the searching seat's decisions, of which the last is only valued
    sample: bool = False  # whether moves are drawn from the policy, or are its likeliest


class Lookahead(NamedTuple):
    foresight: Foresight
    network: Network
    work: Work


def new_mind(
    foresight: Foresight, network: Network, work: Work, game: Game, simulations: int
) -> Lookahead:
    return Lookahead(foresight, network, work)


@compiled
def world_keys(key: np.uint64, number: int) -> tuple[np.uint64, np.uint64]:
    chance = derive(key, number)
    return chance, chance ^ np.uint64(1)


@compiled
def value_of(
    modules: Modules, mind: Lookahead, trial: Trial, world: State, values: np.ndarray
) -> bool:
    rules, sight, reader = modules.rules, modules.sight, modules.reader
    searcher, action, work = world.to_move, trial.action, mind.work
    moves_made = decisions = 0
    while True:
        rules.play(world, action)
        write_returns(rules, world, values)
        if is_over(world):
            return False
        priors = work.priors[: reader.assess(sight, mind.network, world, work)]
        moves_made, decisions = moves_made + 1, decisions + (world.to_move == searcher)
        if decisions >= mind.foresight.depth:
            for seat in range(world.num_players):
                values[seat] += work.values[seat]
            return False
        key = derive(trial.key, moves_made)
        action = work.actions[drawn(priors, key) if mind.foresight.sample else likeliest(priors)]
