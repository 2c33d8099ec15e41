"""Asks agents of any kind for moves in the browser game, and reports their failures."""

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

# Hints and reviews use the same random key, so that they recommend the same moves.
ADVICE_KEY = seed_key(0, "review")


class AgentFailedError(Exception):
    """An agent raised an error.

    The message is safe to show on the page. The original error is not, because it may name hidden
    tiles or a file path.
    """


@dataclass(frozen=True)
class LoadedAgent:
    """An agent from the menu. All instances with the same label share one `lock`."""

    label: str
    agent: BatchedAgent
    lock: threading.Lock

    @contextlib.contextmanager
    def working(self) -> Iterator[BatchedAgent]:
        """Yield the agent, and turn any error in the block into an `AgentFailedError`.

        Requests run in threads. A user's code may not be thread-safe, so it runs under the lock.
        """
        try:
            with self.lock if self.agent.runs_user_code else contextlib.nullcontext():
                yield self.agent
        except (Exception, SystemExit):
            _log.exception("%r failed:", self.label)
            raise AgentFailedError(f"{self.label} failed, and the terminal says why") from None


class SeatedAgent:
    """An agent in some seats of one game. It uses its own copy of the game, so it blocks nobody.

    Each call takes all of the game's actions so far. An agent with a memory experiences them as in
    a normal game: it is told about every action, and is asked for a move once in each of its turns.
    """

    def __init__(
        self, loaded_agent: LoadedAgent, start: States, seats: Collection[int], key: np.uint64
    ) -> None:
        self.loaded_agent = loaded_agent
        self._start, self._seats, self._key = start, list(seats), key
        self._lock = threading.Lock()
        self._lineup: LineUp | None = None
        self._actions_seen = 0
        self._ranking: list[int] = []

    def top_k_actions(self, actions: Sequence[int]) -> list[int]:
        """Return the agent's best next action, and then the others in order if it can rank them."""
        with self._after(actions) as lineup:
            return self._decide(lineup)

    def catch_up(self, actions: Sequence[int]) -> None:
        with self._after(actions):
            pass

    @contextlib.contextmanager
    def _after(self, actions: Sequence[int]) -> Iterator[LineUp]:
        with self._lock, self.loaded_agent.working():
            # An agent that fails may be left in any state, so the next call replays the game to it.
            lineup, self._lineup = self._lineup, None
            if lineup is None or len(actions) < self._actions_seen:
                lineup = self._begin()
            for action in actions[self._actions_seen :]:
                if lineup.have_memory and lineup.states.to_move[0] in self._seats:
                    self._decide(lineup)
                lineup.apply(ONLY_ROW, np.array([action]))
                self._actions_seen, self._ranking = self._actions_seen + 1, []
            yield lineup
            self._lineup = lineup

    def _begin(self) -> LineUp:
        self._actions_seen, self._ranking = 0, []
        lineup = LineUp(self._start.copies(ONLY_ROW), [self.loaded_agent.agent], NOBODY)
        lineup.bots[0].reset(small_seed(self._key, self._seats[0] + 1))
        lineup.seated[0, self._seats] = 0
        lineup.restart(ONLY_ROW, np.array([self._key]))
        return lineup

    def _decide(self, lineup: LineUp) -> list[int]:
        if not self._ranking:
            keys = derive_keys(self._key, np.array([self._actions_seen]))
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
