"""`search`: Monte Carlo search over information sets, for any game.

Each simulation deals again all that the seat cannot see, makes one candidate move, and plays the
game out with every seat following the rule of thumb for its own benefit. All candidates are tried
in the same sampled worlds, so that luck cancels between them, and after each round the worse half
is dropped (sequential halving).
"""

from typing import TYPE_CHECKING

import numpy as np

from town_envs.agents.base import BatchedAgent
from town_envs.agents.simple import rate_legal_moves, tactics_of, unrated
from town_envs.core.chance import derive
from town_envs.core.checks import whole_number
from town_envs.core.compiling import Kernel, State, compiled, kernel
from town_envs.core.game import Game
from town_envs.core.outcome import MOST_SEATS, write_returns
from town_envs.core.scratch import copy_of, zeros
from town_envs.core.state import MOST_ACTIONS, is_over
from town_envs.core.states import States, checked_keys

if TYPE_CHECKING:
    from town_envs.core.game import Rules, Tactics

MOST_SIMULATIONS = 10_000_000
DEFAULT_SIMULATIONS = 1000


@compiled
def _play_out(
    rules: "Rules",
    tactics: "Tactics",
    world: State,
    action: int,
    key: np.uint64,
    actions: np.ndarray,
    ratings: np.ndarray,
) -> float:
    """Make `action`, finish the game, and return the reward of the seat that made it."""
    seat, moves_made = world.to_move, 0
    while True:
        rules.play(world, action)
        if is_over(world):
            break
        moves_made += 1
        best = 0
        for i in range(rate_legal_moves(tactics, world, derive(key, moves_made), actions, ratings)):
            best = i if ratings[i] > ratings[best] else best
        action = actions[best]
    returns = zeros(MOST_SEATS, np.float64)
    write_returns(rules, world, returns)
    return float(returns[seat])


@compiled
def _sort_best_first(moves: np.ndarray, values: np.ndarray, count: int) -> None:
    for i in range(1, count):
        while i > 0 and values[i] > values[i - 1]:
            moves[i], moves[i - 1] = moves[i - 1], moves[i]
            values[i], values[i - 1] = values[i - 1], values[i]
            i -= 1


@kernel
def _search(game: Game) -> Kernel:
    rules, tactics = game.rules, tactics_of(game)

    def search(
        states: State, rows: np.ndarray, keys: np.ndarray, simulations: int, out: np.ndarray
    ) -> None:
        moves, totals = zeros(MOST_ACTIONS, np.int64), zeros(MOST_ACTIONS, np.float64)
        actions, ratings = zeros(MOST_ACTIONS, np.int64), zeros(MOST_ACTIONS, np.float64)
        for i, row in enumerate(rows):
            state, key = states[row], keys[i]
            count = rate_legal_moves(tactics, state, key, moves, totals)
            _sort_best_first(moves, totals, count)
            candidates = min(count, max(2, int(np.sqrt(simulations / 2))))
            rounds = int(np.ceil(np.log2(candidates)))
            for candidate in range(candidates):
                totals[candidate] = -0.5 * candidate
            worlds = 0
            while candidates > 1:
                for _ in range(max(1, simulations // (rounds * candidates))):
                    worlds += 1
                    world_key = derive(key, MOST_ACTIONS + worlds)
                    world = copy_of(state)
                    world.chance = derive(world_key, 0)
                    rules.resample(world, state.to_move)
                    for candidate in range(candidates):
                        totals[candidate] += _play_out(
                            rules,
                            tactics,
                            copy_of(world),
                            moves[candidate],
                            world_key,
                            actions,
                            ratings,
                        )
                _sort_best_first(moves, totals, candidates)
                candidates = (candidates + 1) // 2
            for place in range(count):
                out[i, moves[place]] = -place

    return search


class SearchAgent(BatchedAgent):
    """Plays the move that does best in about `simulations` simulated games."""

    def __init__(self, simulations: int | None = None, seed: int | None = None) -> None:
        super().__init__(seed)
        self.name = "search-v0"
        self.simulations = DEFAULT_SIMULATIONS
        if simulations is not None:
            self.simulations = whole_number("simulations", simulations, 1, MOST_SIMULATIONS)
            self.name += f":{simulations}"

    def rate(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        ratings, keys = unrated(states, rows), checked_keys(keys, len(rows))
        _search(states.game)(states.records, states.checked(rows), keys, self.simulations, ratings)
        return ratings
