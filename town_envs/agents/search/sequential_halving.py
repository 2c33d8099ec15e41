"""Sequential halving (Karnin, Koren and Somekh, 2013) over determinizations.

A determinization, or *world*, deals again all that the seat cannot see (Long and others, 2010). The
moves with the highest priors are tried in the same worlds, as common random numbers, and after each
round the worse half is dropped. Gumbel MuZero's root does likewise (Danihelka and others, 2022).
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from town_envs.agents.simple import tactics_of
from town_envs.core.game import Game
from town_envs.core.outcome import MAX_SEATS
from town_envs.jit import Kernel, State, compiled, kernel
from town_envs.jit.stack import copy_of, zeros


class Evaluator(Protocol):
    """A module of compiled functions. Its priors come beforehand, for a whole batch at once."""

    def world_keys(self, key: np.uint64, number: int) -> tuple[np.uint64, np.uint64]:
        """A world's own chance, and the key for all that is decided in it."""

    def value_of(
        self,
        modules: "Modules",
        workspace: Any,
        simulation: "Simulation",
        world: State,
        values: np.ndarray,
    ) -> bool:
        """Write at its seat what the mover can expect from a move. It may play on in `world`.

        True means that this replaces the move's earlier values, and is not one more sample.
        A value of NaN means that it waits for a network, and will be asked again.
        """


class Modules(NamedTuple):
    """What an evaluator works through."""

    rules: Any
    tactics: Any
    inputs: Any  # what a network sees,
    architecture: Any  # and what runs it


class Simulation(NamedTuple):
    action: int
    key: np.uint64
    world: int  # counted from 0 in each decision
    decision: int  # counted from 0 in each batch
    number: int  # another for each simulation of a decision


class Schedule(NamedTuple):
    """A move's score is the sum of its values so far, plus what its prior is worth."""

    simulations: int
    candidates: int  # at most
    worlds: int = 0  # in each round; 0 shares the simulations out among the rounds
    min_log_prior: float = -np.inf  # a move below this is not tried
    head_start: float = 0.0  # of the prior's favourite over the next, whatever the priors are
    prior_weight: float = 0.0  # the worth of a unit of prior
    prior_weight_growth: float = 0.0  # and what that gains with each world
    temperature: float = 0.0  # of the weights, beyond the worth of a unit of prior
    typical_std: float = 0.0  # of values in a world; if given, more spread gets more simulations
    z_threshold: float = np.inf  # with that, a round ends at a lead of so many standard errors
    prior_flattening: float = 0.0  # with which priors are `flattened`


# Where a search stands, so that it can return to Python now and then and be interrupted.
MOVE = np.dtype(
    [(name, np.int64) for name in ("action", "worlds")]
    + [(name, np.float64) for name in ("prior", "total", "latest", "gap")]
)
PROGRESS = np.dtype(
    [
        (name, np.int64)
        for name in ("decision", "count", "tried", "remaining", "worlds", "round_began")
    ]
    + [("squares", np.float64), ("pairs", np.float64)]  # of differences from the first move's value
)
_MIN_PAIRS = 8
_MIN_SCALE, _MAX_SCALE = 0.2, 3.0


def new_progress(action_count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(1, PROGRESS), np.zeros(action_count, MOVE)


@compiled
def flattened(prior: float, prior_flattening: float) -> float:
    """Lift a low log-probability. A policy learns little about the moves that it never makes."""
    return float(
        -np.log1p(-prior_flattening * prior) / prior_flattening if prior_flattening else prior
    )


@compiled
def _score(move: State, prior_weight: float) -> float:
    return float(move.total + prior_weight * move.prior)


@compiled
def _sort_best_first(moves: State, prior_weight: float) -> None:
    for i in range(1, len(moves)):
        rising = copy_of(moves[i])
        while i > 0 and _score(rising, prior_weight) > _score(moves[i - 1], prior_weight):
            moves[i] = moves[i - 1]
            i -= 1
        moves[i] = rising


@compiled
def _begin(at: State, moves: State, priors: np.ndarray, schedule: Schedule) -> None:
    at.count = at.worlds = at.round_began = at.squares = at.pairs = 0
    for action in range(len(priors)):
        if priors[action] > -np.inf:
            move = moves[at.count]
            move.action, move.worlds, move.total, move.gap = action, 0, 0.0, 0.0
            move.prior = flattened(priors[action], schedule.prior_flattening)
            at.count += 1
    _sort_best_first(moves[: at.count], 1.0)
    at.tried = 1
    while at.tried < min(at.count, schedule.candidates):
        if moves[at.tried].prior < schedule.min_log_prior:
            break
        moves[at.tried].total = -schedule.head_start * np.sqrt(at.tried)
        at.tried += 1
    at.remaining = at.tried


@compiled
def _is_round_over(at: State, moves: State, schedule: Schedule) -> bool:
    rounds = int(np.ceil(np.log2(at.tried)))
    worlds: float = schedule.worlds or schedule.simulations // (rounds * at.remaining)
    spread = np.sqrt(at.squares / at.pairs)
    if at.pairs >= _MIN_PAIRS and schedule.typical_std:
        worlds *= min(max(spread / schedule.typical_std, _MIN_SCALE), _MAX_SCALE)
        if _lead_over_the_worse_half(at, moves, schedule) > (
            schedule.z_threshold * max(spread, schedule.typical_std / 2) * np.sqrt(at.worlds)
        ):
            return True
    return bool(at.worlds - at.round_began >= worlds)


@compiled
def _lead_over_the_worse_half(at: State, moves: State, schedule: Schedule) -> float:
    worth = schedule.prior_weight + schedule.prior_weight_growth * at.worlds
    _sort_best_first(moves[: at.remaining], worth)
    return _score(moves[0], worth) - _score(moves[(at.remaining + 1) // 2], worth)


@compiled
def _halve(at: State, moves: State, schedule: Schedule) -> None:
    worth = schedule.prior_weight + schedule.prior_weight_growth * at.worlds
    _sort_best_first(moves[: at.remaining], worth)
    for place in range(at.remaining):
        lead = _score(moves[0], worth) - _score(moves[place], worth)
        moves[place].gap = lead / (worth + schedule.temperature * at.worlds)
    at.remaining, at.round_began = (at.remaining + 1) // 2, at.worlds


@compiled
def _conclude(at: State, moves: State, ratings: np.ndarray, weights: np.ndarray) -> None:
    """A move's weight falls with how far it trailed the leader when it was dropped."""
    gap = 0.0
    for place in range(at.count):
        gap = max(gap, moves[place].gap)
        ratings[moves[place].action] = -place
        weights[moves[place].action] = np.exp(-gap) if place < at.tried else 0


@kernel
def search(game: Game, evaluator: Evaluator, inputs: Any, architecture: Any) -> Kernel:
    rules, tactics = game.rules, tactics_of(game)
    dealer = inputs if hasattr(inputs, "resample") else rules

    def search(
        states: State,
        rows: np.ndarray,
        keys: np.ndarray,
        schedule: Schedule,
        workspace: Any,
        progress: State,
        moves: State,
        worlds_allowed: int,
        ratings: np.ndarray,
        weights: np.ndarray,
    ) -> bool:
        """Turn the priors in `ratings` into the search's own. Call it until it returns True."""
        at, values = progress[0], zeros(MAX_SEATS, np.float64)
        while at.decision < len(rows):
            state = states[rows[at.decision]]
            if at.remaining == 0:
                _begin(at, moves, ratings[at.decision], schedule)
            while at.remaining > 1:
                if worlds_allowed == 0:
                    return False
                world = copy_of(state)
                world.rng_key, key = evaluator.world_keys(keys[at.decision], at.worlds)
                dealer.resample(world, state.to_move)
                waits, modules = False, Modules(rules, tactics, inputs, architecture)
                for place, move in enumerate(moves[: at.remaining]):
                    if move.worlds > at.worlds:
                        continue
                    number = at.worlds * at.tried + place
                    simulation = Simulation(move.action, key, at.worlds, at.decision, number)
                    replaces = evaluator.value_of(
                        modules, workspace, simulation, copy_of(world), values
                    )
                    move.latest = value = values[state.to_move]
                    if np.isnan(value):
                        waits = True
                        continue
                    move.total = value + (value * at.worlds if replaces else move.total)
                    move.worlds += 1
                if waits:
                    return False
                for move in moves[1 : at.remaining]:
                    at.squares += (move.latest - moves[0].latest) ** 2
                    at.pairs += 1
                at.worlds, worlds_allowed = at.worlds + 1, worlds_allowed - 1
                if _is_round_over(at, moves, schedule):
                    _halve(at, moves, schedule)
            _conclude(at, moves, ratings[at.decision], weights[at.decision])
            at.decision, at.remaining = at.decision + 1, 0
        return True

    return search
