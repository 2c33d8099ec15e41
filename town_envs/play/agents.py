"""Agents at the table: whatever kind each is, it is asked in one way, and fails in one way."""

import contextlib
import logging
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from town_envs.agents import BatchedAgent
from town_envs.api.opponents.lineup import LineUp, small_seed
from town_envs.api.single.base import ONLY_ROW
from town_envs.core.rng import derive_keys, seed_key
from town_envs.core.state import NOBODY
from town_envs.core.states import States

_log = logging.getLogger(__name__)

ADVICE = seed_key(0, "review")  # Hints and reviews share their chance, so that they agree.


class AgentFailedError(Exception):
    """Its message is fit for the page. The cause is not: it may name hidden tiles, or a path."""


@dataclass(frozen=True)
class LoadedAgent:
    """An agent from the menu. All that have one label share one `lock`."""

    label: str
    agent: BatchedAgent
    lock: threading.Lock

    @contextlib.contextmanager
    def working(self) -> Iterator[BatchedAgent]:
        """Requests run in threads, which a user's function or object need not be ready for."""
        try:
            with self.lock if self.agent.runs_user_code else contextlib.nullcontext():
                yield self.agent
        except (Exception, SystemExit):
            _log.exception("%r failed:", self.label)
            raise AgentFailedError(f"{self.label} failed, and the terminal says why") from None


class SeatedAgent:
    """An agent in some seats of one game, which it follows on a copy, so that it holds nobody up.

    Each call is given all the game's actions so far. A player with a memory lives through them
    as it would in a game of its own: it is told each, and asked once at each of its turns.
    """

    def __init__(
        self, loaded_agent: LoadedAgent, start: States, seats: Collection[int], key: np.uint64
    ) -> None:
        self.loaded_agent = loaded_agent
        self._start, self._seats, self._key = start, list(seats), key
        self._lock = threading.Lock()
        self._lineup: LineUp | None = None
        self._heard = 0
        self._ranking: list[int] = []

    def top_k_actions(self, actions: Sequence[int]) -> list[int]:
        """The best action next, followed by the others in order if the agent can rank them."""
        with self._after(actions) as lineup:
            return self._decide(lineup)

    def hear(self, actions: Sequence[int]) -> None:
        with self._after(actions):
            pass

    @contextlib.contextmanager
    def _after(self, actions: Sequence[int]) -> Iterator[LineUp]:
        with self._lock, self.loaded_agent.working():
            # An agent that fails may be left in any state, so it begins again when next asked.
            lineup, self._lineup = self._lineup, None
            if lineup is None or len(actions) < self._heard:
                lineup = self._begin()
            for action in actions[self._heard :]:
                if lineup.have_memory and lineup.states.to_move[0] in self._seats:
                    self._decide(lineup)
                lineup.apply(ONLY_ROW, np.array([action]))
                self._heard, self._ranking = self._heard + 1, []
            yield lineup
            self._lineup = lineup

    def _begin(self) -> LineUp:
        self._heard, self._ranking = 0, []
        lineup = LineUp(self._start.copies(ONLY_ROW), [self.loaded_agent.agent], NOBODY)
        lineup.bots[0].reset(small_seed(self._key, self._seats[0] + 1))
        lineup.seated[0, self._seats] = 0
        lineup.restart(ONLY_ROW, np.array([self._key]))
        return lineup

    def _decide(self, lineup: LineUp) -> list[int]:
        if not self._ranking:
            keys = derive_keys(self._key, np.array([self._heard]))
            self._ranking = (
                lineup.ask(ONLY_ROW, keys).tolist()
                if lineup.have_memory
                else _ranked(self.loaded_agent.agent, lineup.states, keys)
            )
        return self._ranking


def _ranked(agent: BatchedAgent, states: States, keys: np.ndarray) -> list[int]:
    seen = states.copies(ONLY_ROW)
    seen.resample(ONLY_ROW, derive_keys(keys, np.array([1 << 62])))
    try:
        ratings = agent.action_scores(seen, ONLY_ROW, keys)[0]
    except NotImplementedError:
        actions = seen.checked_actions(ONLY_ROW, agent.step(seen, ONLY_ROW, keys))
        seen.require_legal(ONLY_ROW, actions)
        return [int(actions[0])]
    return sorted(seen.legal_actions(0), key=lambda action: -ratings[action])
