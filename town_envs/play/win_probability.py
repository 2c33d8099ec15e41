"""What a position is worth to a seat, and what a move costs it, on what that seat can see."""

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

# Where nothing is hidden, playouts would all be alike but for this share of random moves.
EPSILON = 0.1
# The longest that a player may take over a batch of so many decisions, and still play games out.
_SECONDS_FOR = {1: 0.003, 128: 0.01}


class Cost(NamedTuple):
    """With the half-width of its 95% interval."""

    mean: float
    margin: float


def is_quick(loaded_agent: LoadedAgent, game: States) -> bool:
    """Whether an agent can make the many thousands of moves that playouts take."""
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
    """Each seat's share of the win, or alone its score, in `count` playouts from its own view."""
    seats = np.arange(game.ruleset.num_players)
    viewers = seats if _hides_things(game) else seats[:1]
    worlds = _worlds(game, viewers.tolist(), count, "prospects")
    worth = _played_out(worlds, agent, count, "prospects").mean(axis=1)
    own: list[float] = worth[seats % len(viewers), seats].tolist()
    return own


def cost(
    game: States, played: int, better: int, agent: LoadedAgent, count: int, purpose: str
) -> Cost:
    """What the seat to move gives up by `played`. Both moves meet the same luck."""
    seat = int(game.to_move[0])
    worlds = _worlds(game, [seat, seat], count, purpose)
    worlds.play(np.arange(2 * count), np.repeat([played, better], count))
    after_played, after_better = _played_out(worlds, agent, count, purpose)[..., seat]
    losses = after_better - after_played
    return Cost(float(losses.mean()), float(1.96 * losses.std(ddof=1) / np.sqrt(count)))


def _hides_things(game: States) -> bool:
    return bool(game.game.observation.HIDDEN.size)


def _keys(count: int, purpose: str) -> np.ndarray:
    return derive_keys(seed_key(0, purpose), np.arange(count))


def _worlds(game: States, viewers: Sequence[int], count: int, purpose: str) -> States:
    """For each viewer, `count` determinizations of the game."""
    rows = np.arange(len(viewers) * count)
    worlds = game.copies(np.zeros_like(rows))
    keys = np.tile(_keys(count, f"{purpose}: worlds"), len(viewers))
    worlds.resample(rows, keys, np.repeat(viewers, count))
    return worlds


def _played_out(worlds: States, agent: LoadedAgent, count: int, purpose: str) -> np.ndarray:
    """`[viewers, count, seats]`: what each game was worth in the end."""
    keys = np.tile(_keys(count, f"{purpose}: moves"), len(worlds) // count)
    mover = _EpsilonGreedy(agent, 0 if _hides_things(worlds) else EPSILON)
    LineUp(worlds, [mover]).play(np.arange(len(worlds)), KeyStreams(keys))
    results = worlds.results(np.arange(len(worlds)))
    worth = results.scores if worlds.game.is_solo else win_shares(results.ranks)
    return worth.reshape(-1, count, worlds.ruleset.num_players)


class _EpsilonGreedy(BaseAgent):
    """An agent without a memory, a share `epsilon` of whose moves are replaced by random ones."""

    def __init__(self, loaded_agent: LoadedAgent, epsilon: float) -> None:
        self._loaded_agent, self._epsilon, self._random = loaded_agent, epsilon, RandomAgent()

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        choosing, exploring = derive_keys(keys, np.arange(2)[:, None])
        with self._loaded_agent.working() as agent:
            actions = np.array(agent.step(states, rows, choosing))
        if (explores := exploring < self._epsilon * 2.0**64).any():
            actions[explores] = self._random.step(states, rows[explores], choosing[explores])
        return actions
