"""Sequential halving (Karnin, Koren and Somekh, 2013) over determinizations.

A determinization, which the code calls a *world*, is a copy of the position in which everything
that the seat cannot see has been dealt again (Long and others, 2010). The moves with the highest
priors are all tried in the same determinizations, which reduces the variance of their differences.
After each round, the worse half of the moves is dropped. Gumbel MuZero does the same at the root of
its tree (Danihelka and others, 2022).
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from town_envs.agents.simple import tactics_of
from town_envs.core.game import Game
from town_envs.core.outcome import MAX_SEATS
from town_envs.jit import Kernel, State, compiled, kernel
from town_envs.jit.stack import copy_of, zeros


class Evaluator(Protocol):
    """The interface of a module of compiled functions that estimates the values of moves.

    The priors at the root are not part of this interface. They are computed before the search, for
    the whole batch at once.
    """

    def world_keys(self, key: np.uint64, number: int) -> tuple[np.uint64, np.uint64]:
        """Return the key that deals a determinization, and the key for the moves made in it."""

    def value_of(
        self,
        modules: "Modules",
        workspace: Any,
        simulation: "Simulation",
        world: State,
        values: np.ndarray,
    ) -> bool:
        """Estimate the value of one move, and write it to the searching seat's entry of `values`.

        The function may make moves in `world`. It returns True if the value replaces the move's
        earlier values, and False if the value is one more sample. It writes NaN if it is waiting
        for a network, and the search then calls it again later.
        """


class Modules(NamedTuple):
    """The modules that an evaluator calls."""

    rules: Any
    tactics: Any
    inputs: Any  # the module that computes the network's inputs
    architecture: Any  # the module that runs the network


class Simulation(NamedTuple):
    action: int
    key: np.uint64
    world: int  # the index of the determinization within this decision
    decision: int  # the index of the decision within the batch
    number: int  # a number that is different for each simulation of this decision


class Schedule(NamedTuple):
    """The settings of sequential halving.

    A move's score is the sum of its simulated values, plus its prior multiplied by a weight.

    Attributes:
        simulations: The approximate number of simulations for one decision.
        candidates: The maximum number of moves to try.
        worlds: The number of determinizations in each round. With 0, `simulations` is divided
            equally among the rounds.
        min_log_prior: A move whose log-prior is below this value is not tried.
        head_start: The score by which the move with the highest prior starts ahead of the second
            move, however close their priors are.
        prior_weight: The weight of the prior in a move's score, before the first determinization.
        prior_weight_growth: The amount by which the prior's weight grows with each determinization.
        temperature: An additional softmax temperature for the action weights that the search
            returns. A higher value gives flatter weights.
        typical_std: The typical standard deviation of the difference between two moves' values in
            one determinization. If it is not 0, a decision with a larger deviation gets more
            simulations, and a decision with a smaller deviation gets fewer.
        z_threshold: If `typical_std` is not 0, a round ends early when the best move leads the
            worse half of the moves by this number of standard errors.
        prior_flattening: How strongly `flattened` raises low priors.
    """

    simulations: int
    candidates: int
    worlds: int = 0
    min_log_prior: float = -np.inf
    head_start: float = 0.0
    prior_weight: float = 0.0
    prior_weight_growth: float = 0.0
    temperature: float = 0.0
    typical_std: float = 0.0
    z_threshold: float = np.inf
    prior_flattening: float = 0.0


# The progress of a search. It is stored in arrays so that the search can regularly return to
# Python, where Ctrl-C can interrupt it.
MOVE = np.dtype(
    [(name, np.int64) for name in ("action", "worlds")]
    + [(name, np.float64) for name in ("prior", "total", "latest", "gap")]
)
PROGRESS = np.dtype(
    [
        (name, np.int64)
        for name in ("decision", "count", "tried", "remaining", "worlds", "round_began")
    ]
    # The sum of squares and the number of the differences from the first move's value.
    + [("squares", np.float64), ("pairs", np.float64)]
)
_MIN_PAIRS = 8
_MIN_SCALE, _MAX_SCALE = 0.2, 3.0


def new_progress(action_count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(1, PROGRESS), np.zeros(action_count, MOVE)


@compiled
def flattened(prior: float, prior_flattening: float) -> float:
    """Raise a very low log-probability, and leave a high one almost unchanged.

    A policy learns little about the moves that it never plays, so their low priors are unreliable.
    """
    return float(
        -np.log1p(-prior_flattening * prior) / prior_flattening if prior_flattening else prior
    )


@compiled
def _score(move: State, prior_weight: float) -> float:
    return float(move.total + prior_weight * move.prior)


@compiled
def _sort_best_first(moves: State, prior_weight: float) -> None:
    for i in range(1, len(moves)):
        inserted = copy_of(moves[i])
        while i > 0 and _score(inserted, prior_weight) > _score(moves[i - 1], prior_weight):
            moves[i] = moves[i - 1]
            i -= 1
        moves[i] = inserted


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
    prior_weight_now = schedule.prior_weight + schedule.prior_weight_growth * at.worlds
    _sort_best_first(moves[: at.remaining], prior_weight_now)
    return _score(moves[0], prior_weight_now) - _score(
        moves[(at.remaining + 1) // 2], prior_weight_now
    )


@compiled
def _halve(at: State, moves: State, schedule: Schedule) -> None:
    prior_weight_now = schedule.prior_weight + schedule.prior_weight_growth * at.worlds
    _sort_best_first(moves[: at.remaining], prior_weight_now)
    for place in range(at.remaining):
        lead = _score(moves[0], prior_weight_now) - _score(moves[place], prior_weight_now)
        moves[place].gap = lead / (prior_weight_now + schedule.temperature * at.worlds)
    at.remaining, at.round_began = (at.remaining + 1) // 2, at.worlds


@compiled
def _conclude(at: State, moves: State, ratings: np.ndarray, weights: np.ndarray) -> None:
    """Write the final ranking and the weights of the moves.

    The further a move was behind the best move when it was dropped, the lower its weight is.
    """
    gap = 0.0
    for place in range(at.count):
        gap = max(gap, moves[place].gap)
        ratings[moves[place].action] = -place
        weights[moves[place].action] = np.exp(-gap) if place < at.tried else 0


@kernel
def search(game: Game, evaluator: Evaluator, inputs: Any, architecture: Any) -> Kernel:
    rules, tactics = game.rules, tactics_of(game)
    resampler = inputs if hasattr(inputs, "resample") else rules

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
        """Run the search, and replace the priors in `ratings` with the search's ranking.

        Call this function repeatedly until it returns True.
        """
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
                resampler.resample(world, state.to_move)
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
