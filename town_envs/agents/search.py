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
from town_envs.core.chance import derive, pick
from town_envs.core.checks import whole_number
from town_envs.core.compiling import Kernel, State, compiled, kernel
from town_envs.core.game import Game, SearchStyle
from town_envs.core.outcome import MOST_SEATS, write_returns
from town_envs.core.scratch import copy_of, zeros
from town_envs.core.state import MOST_ACTIONS, is_over
from town_envs.core.states import States, checked_keys

if TYPE_CHECKING:
    from town_envs.core.game import Rules, Tactics

MOST_SIMULATIONS = 10_000_000
_FINE = 1 << 20


@compiled
def _play_out(
    rules: "Rules",
    tactics: "Tactics",
    world: State,
    action: int,
    key: np.uint64,
    slip: float,
    scratch: tuple[np.ndarray, np.ndarray],
) -> None:
    actions, ratings = scratch
    while True:
        rules.play(world, action)
        if is_over(world):
            return
        key = derive(key, MOST_ACTIONS)
        count, best = rate_legal_moves(tactics, world, key, actions, ratings), 0
        for i in range(count):
            best = i if ratings[i] > ratings[best] else best
        action = actions[
            pick(derive(key, count), count) if pick(key, _FINE) < slip * _FINE else best
        ]


@compiled
def _outcome(rules: "Rules", world: State, seat: int, point_of_lead: float) -> float:
    returns, lead = zeros(MOST_SEATS, np.float64), 0.0
    write_returns(rules, world, returns)
    if point_of_lead:
        for other in range(world.num_players):
            lead += rules.score(world, other) * (
                1 if other == seat else -1 / (world.num_players - 1)
            )
    return float(returns[seat] + point_of_lead * lead)


@compiled
def _sort_best_first(moves: np.ndarray, values: np.ndarray, count: int) -> None:
    for i in range(1, count):
        while i > 0 and values[i] > values[i - 1]:
            moves[i], moves[i - 1] = moves[i - 1], moves[i]
            values[i], values[i - 1] = values[i - 1], values[i]
            i -= 1


@compiled
def _order_moves(
    rules: "Rules",
    tactics: "Tactics",
    state: State,
    key: np.uint64,
    style: SearchStyle,
    moves: np.ndarray,
) -> int:
    """List the legal moves, best first, and return their number."""
    totals = zeros(MOST_ACTIONS, np.float64)
    scratch = zeros(MOST_ACTIONS, np.int64), zeros(MOST_ACTIONS, np.float64)
    count = rate_legal_moves(tactics, state, key, moves, totals)
    _sort_best_first(moves, totals, count)
    candidates = min(count, max(2, int(np.sqrt(style.simulations))))
    rounds = int(np.ceil(np.log2(candidates)))
    for place in range(candidates):
        totals[place] = -style.head_start * np.sqrt(place)
    worlds = 0
    while candidates > 1:
        for _ in range(max(1, style.simulations // (rounds * candidates))):
            world, world_key = copy_of(state), derive(key, MOST_ACTIONS + worlds)
            world.chance = derive(world_key, 0)
            rules.resample(world, state.to_move)
            slip = style.slip * min(worlds / 8, 1.0)  # A few worlds cannot average slips out.
            for place in range(candidates):
                trial = copy_of(world)
                _play_out(rules, tactics, trial, moves[place], world_key, slip, scratch)
                totals[place] += _outcome(rules, trial, state.to_move, style.point_of_lead)
            worlds += 1
        _sort_best_first(moves, totals, candidates)
        candidates = (candidates + 1) // 2
    return count


def _style_of(game: Game) -> SearchStyle:
    return getattr(tactics_of(game), "SEARCH", SearchStyle())


@kernel
def _search(game: Game) -> Kernel:
    rules, tactics = game.rules, tactics_of(game)
    head_start, slip, point_of_lead = (float(number) for number in _style_of(game)[1:])

    def search(
        states: State, rows: np.ndarray, keys: np.ndarray, simulations: int, out: np.ndarray
    ) -> None:
        moves = zeros(MOST_ACTIONS, np.int64)
        style = SearchStyle(simulations, head_start, slip, point_of_lead)
        for i, row in enumerate(rows):
            for place in range(_order_moves(rules, tactics, states[row], keys[i], style, moves)):
                out[i, moves[place]] = -place

    return search


class SearchAgent(BatchedAgent):
    """Plays the move that does best in about `simulations` simulated games.

    The default is the game's own, and takes about 10 ms a move.
    """

    def __init__(self, simulations: int | None = None, seed: int | None = None) -> None:
        super().__init__(seed)
        self.name, self.simulations = "search-v0", None
        if simulations is not None:
            self.simulations = whole_number("simulations", simulations, 1, MOST_SIMULATIONS)
            self.name += f":{simulations}"

    def rate(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        ratings, keys = unrated(states, rows), checked_keys(keys, len(rows))
        simulations = self.simulations or _style_of(states.game).simulations
        _search(states.game)(states.records, states.checked(rows), keys, simulations, ratings)
        return ratings
