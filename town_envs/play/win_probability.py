"""Estimates a seat's win probability and the cost of a move, using only what the seat can see."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from town_envs.agents import RandomAgent
from town_envs.api.opponents.bots import BaseAgent
from town_envs.api.opponents.lineup import KeyStreams, LineUp
from town_envs.core.measures import win_shares
from town_envs.core.rng import derive_keys, seed_key
from town_envs.core.states import States
from town_envs.play.agents import LoadedAgent

# The fraction of random moves in playouts of a game without hidden information. Without random
# moves, all those playouts would be the same.
EPSILON = 0.1
# For each batch size, the most seconds that a user's agent may take if it is to run playouts.
_SECONDS_FOR = {1: 0.003, 128: 0.01}


class Cost(NamedTuple):
    """The mean cost of a move, and the half-width of its 95% confidence interval."""

    mean: float
    margin: float


def is_quick(loaded_agent: LoadedAgent, game: States) -> bool:
    """Return whether an agent is fast enough for the many thousands of moves in playouts."""
    candidate = loaded_agent.agent
    if candidate.searches or candidate.has_memory or candidate.reads_moves:
        return False
    if not candidate.runs_user_code:
        return True

    def seconds(count: int) -> float:
        worlds, rows = _worlds(game, [int(game.to_move[0])], count, "trial"), np.arange(count)
        with loaded_agent.working() as agent:
            started = time.perf_counter()
            agent.step(worlds, rows, _keys(count, "trial"))
            return time.perf_counter() - started

    return all(any(seconds(n) < limit for _ in range(3)) for n, limit in _SECONDS_FOR.items())


def values(game: States, agent: LoadedAgent, count: int) -> list[float]:
    """Estimate each seat's win probability from its own view, with `count` playouts.

    In a solo game, estimate the final score instead.
    """
    seats = np.arange(game.ruleset.num_players)
    viewers = seats if _has_hidden_information(game) else seats[:1]
    worlds = _worlds(game, viewers.tolist(), count, "prospects")
    worth = _played_out(worlds, agent, count, "prospects").mean(axis=1)
    own: list[float] = worth[seats % len(viewers), seats].tolist()
    return own


def cost(
    game: States, played: int, better: int, agent: LoadedAgent, count: int, purpose: str
) -> Cost:
    """Estimate how much the current player loses by choosing `played` instead of `better`.

    Both moves are evaluated with the same determinizations and the same random keys.
    """
    seat = int(game.to_move[0])
    worlds = _worlds(game, [seat, seat], count, purpose)
    worlds.play(np.arange(2 * count), np.repeat([played, better], count))
    after_played, after_better = _played_out(worlds, agent, count, purpose)[..., seat]
    losses = after_better - after_played
    return Cost(float(losses.mean()), float(1.96 * losses.std(ddof=1) / np.sqrt(count)))


def _has_hidden_information(game: States) -> bool:
    return bool(game.game.observation.HIDDEN.size)


def _keys(count: int, purpose: str) -> np.ndarray:
    return derive_keys(seed_key(0, purpose), np.arange(count))


def _worlds(game: States, viewers: Sequence[int], count: int, purpose: str) -> States:
    """Return `count` determinizations of the game for each viewer."""
    rows = np.arange(len(viewers) * count)
    worlds = game.copies(np.zeros_like(rows))
    keys = np.tile(_keys(count, f"{purpose}: worlds"), len(viewers))
    worlds.resample(rows, keys, np.repeat(viewers, count))
    return worlds


def _played_out(worlds: States, agent: LoadedAgent, count: int, purpose: str) -> np.ndarray:
    """Finish all games, and return their win shares or scores as `[viewers, count, seats]`."""
    keys = np.tile(_keys(count, f"{purpose}: moves"), len(worlds) // count)
    mover = _EpsilonGreedy(agent, 0 if _has_hidden_information(worlds) else EPSILON)
    LineUp(worlds, [mover]).play(np.arange(len(worlds)), KeyStreams(keys))
    results = worlds.results(np.arange(len(worlds)))
    worth = results.scores if worlds.game.is_solo else win_shares(results.ranks)
    return worth.reshape(-1, count, worlds.ruleset.num_players)


class _EpsilonGreedy(BaseAgent):
    """Wraps an agent without a memory, and plays a random move with probability `epsilon`."""

    def __init__(self, loaded_agent: LoadedAgent, epsilon: float) -> None:
        self._loaded_agent, self._epsilon, self._random = loaded_agent, epsilon, RandomAgent()

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        choosing, exploring = derive_keys(keys, np.arange(2)[:, None])
        with self._loaded_agent.working() as agent:
            actions = np.array(agent.step(states, rows, choosing))
        if (explores := exploring < self._epsilon * 2.0**64).any():
            actions[explores] = self._random.step(states, rows[explores], choosing[explores])
        return actions
