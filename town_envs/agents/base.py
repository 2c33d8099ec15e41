"""What an agent is, and what the built-in ones share."""

import functools
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

import numpy as np

from town_envs.agents.direct_calls import Memories
from town_envs.api.batch.batch import Batch
from town_envs.api.misuse import game_is_over, needs_whole_games
from town_envs.api.opponents.bots import BaseAgent
from town_envs.api.single.base import ONLY_ROW, SingleGame
from town_envs.checks import InputError
from town_envs.core.game import Ruleset
from town_envs.core.rng import derive_keys, seed_key
from town_envs.core.state import NOBODY
from town_envs.core.states import States

if TYPE_CHECKING:
    from town_envs.agents.evaluators import Evaluator

_KEYS_AT_ONCE = 128


@runtime_checkable
class Agent(Protocol):
    def act(self, env: Any) -> int:
        """An action for the seat to move, decided on what that seat may see."""

    def reset(self, seed: int | None) -> None: ...


class BatchedAgent(BaseAgent):
    """A player with a name, which can also be driven by hand.

    A subclass provides `action_scores` or `step`; or, if it has a memory, `new_bot`.
    """

    name: str
    searches = False
    is_costly = False  # Its answers may be paid for, so it is never asked only as a check.
    evaluator: "Evaluator | None" = None  # the network that it plays or searches with
    trained_with: list[str] | None = None  # the players that it learnt from, if that is known

    def __init__(self, seed: int | None = None) -> None:
        BatchedAgent.reset(self, seed)
        self.runs_user_code |= not _is_ours(self)

    def __repr__(self) -> str:
        return f"<agent {self.name}>"

    def reset(self, seed: int | None = None) -> None:
        self._key, self._decisions = seed_key(seed, "agent"), 0
        self._memories: Memories | None = None

    def act(self, env: Any) -> int:
        """An action for the seat to move in a single environment."""
        states, keys = self._states_of(env), self._next_keys(1)
        if not self.has_memory:
            return int(self.step(states, ONLY_ROW, keys)[0])
        if self._memories is None:
            self._memories = Memories()
        return self._memories.step(self, env.unwrapped, keys)

    def act_batch(self, games: Batch) -> np.ndarray:
        """An action for the seat to move in each game of a batch; 0 where the game is over."""
        self.check(games.ruleset)
        with games.lock:
            states = games.started().to_read()
        keys, rows = self._next_keys(games.num_envs), states.unfinished()
        actions = np.zeros(games.num_envs, np.int64)
        if len(rows):
            actions[rows] = self.step(states, rows, keys[rows])
        return actions

    def preferences(self, env: Any) -> list[int]:
        """The legal actions in a single environment, the most preferred first."""
        states = self._states_of(env)
        ratings = self.action_scores(states, ONLY_ROW, self._next_keys(1))[0]
        return sorted(states.legal_actions(0), key=lambda action: -ratings[action])

    @property
    def trained_on(self) -> Ruleset | None:
        """The game and options of a checkpoint or a model, which are the default for it."""
        return None

    def identity(self, ruleset: Ruleset) -> list[Any] | None:
        """All that decides its moves, besides keys; None if a user's own code has a say."""
        return None

    def check(self, ruleset: Ruleset) -> None:
        """Raise `ValueError` if this agent cannot play that game with those options."""

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        """All that decides its moves in that game besides its name and seed, ready for JSON."""
        return {}

    def sampling(self) -> Self:
        """This agent, or if it has a network to draw its moves from, a copy that does so."""
        return self

    def action_scores(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """`[rows, actions]`: highest for the action to play, and -inf for the illegal ones."""
        raise needs_whole_games(self.name) if self.has_memory else NotImplementedError

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        actions: np.ndarray = self.action_scores(states, rows, keys).argmax(axis=1)
        return actions

    def action_weights(
        self, states: States, rows: np.ndarray, keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What `step` gives, and `[rows, actions]` weights to learn from, which sum to 1."""
        actions = self.step(states, rows, keys)
        return actions, np.eye(states.ruleset.action_count, dtype=np.float32)[actions]

    def _states_of(self, env: Any) -> States:
        if not isinstance(getattr(env, "unwrapped", None), SingleGame):
            raise InputError("act takes a single environment of ours; act_batch takes a batch")
        states: States = env.unwrapped.started()
        self.check(states.ruleset)
        if states.to_move[0] == NOBODY:
            raise game_is_over()
        return states

    def _next_keys(self, count: int) -> np.ndarray:
        self._decisions += count
        if count == 1:  # NumPy derives a block of keys as quickly as one.
            block, index = divmod(self._decisions - 1, _KEYS_AT_ONCE)
            return _block_of_keys(self._key, block)[index : index + 1].copy()
        return derive_keys(self._key, np.arange(self._decisions - count, self._decisions))


@functools.lru_cache(16)
def _block_of_keys(key: np.uint64, block: int) -> np.ndarray:
    return derive_keys(key, np.arange(_KEYS_AT_ONCE * block, _KEYS_AT_ONCE * (block + 1)))


def identity_of(agent: BatchedAgent, ruleset: Ruleset, *more: object) -> list[Any] | None:
    """For the built-in agents, and not for a user's subclass of one."""
    return [type(agent).__name__, agent.settings(ruleset), *more] if _is_ours(agent) else None


def _is_ours(agent: BatchedAgent) -> bool:
    return type(agent).__module__.startswith("town_envs.")
