"""The interface of an agent object, and the base class of the built-in agents."""

import functools
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

import numpy as np

from town_envs.agents.direct_calls import Memories
from town_envs.api.batch.batch import Batch
from town_envs.api.misuse import game_is_over, needs_game_starts_error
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
    """The interface of an agent object: any object with the methods `act` and `reset`.

    Your class does not need to inherit from `Agent`. You can pass the object to `evaluate`, use it
    as an environment's `opponent`, and so on. One object plays all the seats that you give it, so
    it should not combine what different seats see. An evaluation plays one game at a time, and
    resets the object before each game. An environment resets the object before the first game and
    at each reset that has a seed.

    The object may also have these members:

    - `watch(seat, move)` is called for every move of every seat, with the move's name. Information
      that the object's own seat may not see is replaced by `?` in the name. If the object has this
      method, each game and seat gets its own `copy.deepcopy` of the object.
    - `finish(rewards)` is called at the end of a game with a list of each seat's reward, if the
      object also has `watch`.
    - `settings` is a dict that can be written as JSON. Results, benchmark entries and data sets
      record the dict.
    - `name` is the agent's name in results. By default the name of the class is used.

    Example:
        >>> import town_envs
        >>> class FirstMove:
        ...     def reset(self, seed):
        ...         pass
        ...
        ...     def act(self, env):
        ...         return min(env.unwrapped.legal_moves())
        >>> town_envs.evaluate(FirstMove(), "town66_solo", games=2, quiet=True).agent
        'FirstMove'
    """

    def act(self, env: Any) -> int:
        """Choose an action for the current player.

        Args:
            env: A PettingZoo environment, or a Gymnasium environment in a solo game. When Town Envs
                calls your object, `env` is a determinization: a copy whose hidden information has
                been dealt again. You may step the copy and search in it.

        Returns:
            A legal action. Your own object may return the move's name instead.
        """

    def reset(self, seed: int | None) -> None:
        """Prepare the agent to play, and seed its random choices.

        Args:
            seed: A non-negative integer, or `None` if the choices need not be repeatable.
        """


class BatchedAgent(BaseAgent):
    """The base class of the agents that `make_agent` returns.

    Use `act` with a single environment and `act_batch` with a batch. The agent learns from the
    environment or batch which game it is playing. A subclass implements `action_scores` or `step`.
    A subclass that has a memory implements `new_bot` instead.

    Args:
        seed: A non-negative integer that makes the agent's random choices repeatable. With `None`,
            the choices differ on every run.

    Attributes:
        name: The agent's name in results. The name of a built-in agent includes its version, as in
            `greedy-v0`.
    """

    name: str
    searches = False
    is_costly = False  # Each answer may cost money, so the agent is never asked only as a check.
    evaluator: "Evaluator | None" = None  # the network that the agent plays or searches with
    trained_with: list[str] | None = None  # the agents that it was trained with, if known

    def __init__(self, seed: int | None = None) -> None:
        BatchedAgent.reset(self, seed)
        self.runs_user_code |= not _is_ours(self)

    def __repr__(self) -> str:
        return f"<agent {self.name}>"

    def reset(self, seed: int | None = None) -> None:
        """Seed the agent's random choices, and make the agent forget all games.

        Args:
            seed: A non-negative integer that makes the choices repeatable. With `None`, the choices
                differ on every run.

        Raises:
            ValueError: If the seed is not a non-negative integer.
        """
        self._key, self._decisions = seed_key(seed, "agent"), 0
        self._memories: Memories | None = None

    def act(self, env: Any) -> int:
        """Choose an action for the current player in a single environment.

        The agent uses only what that seat may see, and does not step the environment. An agent with
        a memory keeps a separate memory for each game and seat.

        Args:
            env: One of our PettingZoo or Gymnasium environments, with or without wrappers.

        Returns:
            A legal action.

        Raises:
            ValueError: If `env` is not one of our single environments, if it has not been reset, if
                its game is over, or if the agent cannot play this game.
        """
        states, keys = self._states_of(env), self._next_keys(1)
        if not self.has_memory:
            return int(self.step(states, ONLY_ROW, keys)[0])
        if self._memories is None:
            self._memories = Memories()
        return self._memories.step(self, env.unwrapped, keys)

    def act_batch(self, games: Batch) -> np.ndarray:
        """Choose an action for the current player in each game of a batch.

        Args:
            games: A batch from `town_envs.batch`. The batch is not stepped.

        Returns:
            int64 `[num_envs]`. A finished game gets action 0.

        Raises:
            ValueError: If the batch has not been reset, if the agent cannot play this game, or if
                the agent has a memory.
        """
        self.check(games.ruleset)
        with games.lock:
            states = games.started().read_only_copy()
        keys, rows = self._next_keys(games.num_envs), states.unfinished()
        actions = np.zeros(games.num_envs, np.int64)
        if len(rows):
            actions[rows] = self.step(states, rows, keys[rows])
        return actions

    def preferences(self, env: Any) -> list[int]:
        """Rank the legal actions of the current player in a single environment.

        Args:
            env: One of our PettingZoo or Gymnasium environments, with or without wrappers.

        Returns:
            All the legal actions, from the most preferred to the least preferred.

        Raises:
            ValueError: If `act` would refuse the environment, or if the agent has a memory.
            NotImplementedError: If the agent only chooses one action and cannot rank the others, as
                is the case for a function or an object of your own.
        """
        states = self._states_of(env)
        ratings = self.action_scores(states, ONLY_ROW, self._next_keys(1))[0]
        return sorted(states.legal_actions(0), key=lambda action: -ratings[action])

    @property
    def trained_on(self) -> Ruleset | None:
        """The game and options that the agent's network was trained on, or `None`.

        `evaluate` and similar functions use this game and these options by default.
        """
        return None

    def identity(self, ruleset: Ruleset) -> list[Any] | None:
        """Describe everything that determines the agent's moves, apart from random keys.

        Args:
            ruleset: The game and its options.

        Returns:
            A list that can be written as JSON, or `None` if the moves depend on a user's code.
        """
        return None

    def check(self, ruleset: Ruleset) -> None:
        """Check that the agent can play a game.

        Args:
            ruleset: The game and its options.

        Raises:
            ValueError: If the agent cannot play the game with these options.
        """

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        """Return the agent's settings, as results record them.

        Args:
            ruleset: The game and its options.

        Returns:
            A dict that can be written as JSON. Together with the agent's name and seed, the
            settings determine the agent's moves.
        """
        return {}

    def sampling(self) -> Self:
        """Return a version of this agent that samples its moves from its network's policy.

        Returns:
            A copy that samples its moves, or this agent itself if it already samples or has no
            policy to sample from.
        """
        return self

    def action_scores(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Give a score to every action in some games, for internal use.

        Args:
            states: All the games.
            rows: int64 `[n]`. The indices of the games to decide in.
            keys: uint64 `[n]`. A random key for each decision.

        Returns:
            Floats `[n, number of actions]`. The best action has the highest score, and illegal
            actions have `-inf`.

        Raises:
            ValueError: If the agent has a memory.
            NotImplementedError: If the agent cannot score actions.
        """
        raise needs_game_starts_error(self.name) if self.has_memory else NotImplementedError

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Choose the action with the highest score in some games, for internal use.

        Args:
            states: All the games.
            rows: int64 `[n]`. The indices of the games to decide in.
            keys: uint64 `[n]`. A random key for each decision.

        Returns:
            int64 `[n]`. A legal action for each game.
        """
        actions: np.ndarray = self.action_scores(states, rows, keys).argmax(axis=1)
        return actions

    def action_weights(
        self, states: States, rows: np.ndarray, keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Choose actions, and also give policy targets to learn from, for internal use.

        Args:
            states: All the games.
            rows: int64 `[n]`. The indices of the games to decide in.
            keys: uint64 `[n]`. A random key for each decision.

        Returns:
            The actions, as int64 `[n]`, and the targets, as float32 `[n, number of actions]`. Each
            row of targets sums to 1.
        """
        actions = self.step(states, rows, keys)
        return actions, np.eye(states.ruleset.action_count, dtype=np.float32)[actions]

    def _states_of(self, env: Any) -> States:
        if not isinstance(getattr(env, "unwrapped", None), SingleGame):
            raise InputError("act takes one of our single environments; act_batch takes a batch")
        states: States = env.unwrapped.started()
        self.check(states.ruleset)
        if states.to_move[0] == NOBODY:
            raise game_is_over()
        return states

    def _next_keys(self, count: int) -> np.ndarray:
        self._decisions += count
        if count == 1:  # NumPy derives a block of keys as quickly as a single key.
            block, index = divmod(self._decisions - 1, _KEYS_AT_ONCE)
            return _block_of_keys(self._key, block)[index : index + 1].copy()
        return derive_keys(self._key, np.arange(self._decisions - count, self._decisions))


@functools.lru_cache(16)
def _block_of_keys(key: np.uint64, block: int) -> np.ndarray:
    return derive_keys(key, np.arange(_KEYS_AT_ONCE * block, _KEYS_AT_ONCE * (block + 1)))


def identity_of(agent: BatchedAgent, ruleset: Ruleset, *more: object) -> list[Any] | None:
    """Return the identity of a built-in agent, or None for a user's subclass of one."""
    return [type(agent).__name__, agent.settings(ruleset), *more] if _is_ours(agent) else None


def _is_ours(agent: BatchedAgent) -> bool:
    return type(agent).__module__.startswith("town_envs.")
