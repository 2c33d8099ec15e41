"""The interface through which every agent is asked for moves.

It follows OpenSpiel's `Bot`, but each call is about many games at once.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from town_envs.core.game import Game
from town_envs.core.states import States

# A bot returns this value instead of an action to leave a game unfinished.
STOP = np.iinfo(np.int64).min


class NewGames(NamedTuple):
    """The games that a bot is about to play in. Each array has an entry for each game."""

    rows: np.ndarray  # the index of each game in `states`
    own_seats: np.ndarray  # bool [games, seats]: the seats that this bot plays
    keys: np.ndarray  # uint64: seeds for the bot, which reveal nothing about the deals
    numbers: np.ndarray  # int64: a number that no other game of this run has


class Bot:
    """Plays for one agent in one array of games, and holds its memory for each game and seat.

    Only `step` is required. `restart`, `inform_action`, `inform_result`, `snapshot` and `restore`
    are called only if the agent's `has_memory` is true.
    """

    forced_moves = 0  # the number of moves made at random because the bot gave no legal answer

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Choose an action for the current player in some games.

        Args:
            states: All the games. A bot may use only what the current player can see.
            rows: int64 `[n]`, the games to move in.
            keys: uint64 `[n]`, a random key for each decision, so that a decision does not depend
                on the other games.

        Returns:
            int64 `[n]`, legal actions.
        """
        raise NotImplementedError

    def reset(self, seed: int | None = None) -> None:
        """Seed the bot's own random generator, if the bot uses one instead of the given keys."""

    def restart(self, states: States, games: NewGames) -> None:
        """Forget the previous games in these rows, because new games begin there."""

    def inform_action(self, states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        """Tell the bot about moves that are about to be made, by its own seats or by others.

        An action may be illegal, in which case it will end its game.
        """

    def inform_result(self, states: States, rows: np.ndarray) -> None:
        """Tell the bot that these games have just ended."""

    def snapshot(self) -> Any:
        """Return a copy of the bot's memory, so that `restore` can undo a step."""

    def restore(self, snapshot: Any) -> None:
        """Set the bot's memory to a snapshot. The same snapshot may be restored again later."""


@dataclasses.dataclass(frozen=True)
class CompiledPolicy:
    """An agent's choice of move in one game, as a function that compiled code can call.

    Attributes:
        name: The policy's name. It distinguishes the kernels of different policies in the cache.
        move: A compiled function `(module, state, key) -> action`.
        module_of: A function that takes a game and returns the module to pass to `move`.
    """

    name: str
    move: Callable[..., int] = dataclasses.field(repr=False)
    module_of: Callable[[Game], Any] = dataclasses.field(repr=False)


class BaseAgent(Bot):
    """The base class of everything that can play a seat.

    An agent without a memory is its own bot, and implements only `step`. An agent with a memory
    sets `has_memory` and implements `new_bot`. Callers read the attributes below instead of
    checking the agent's class.
    """

    has_memory = False
    # The agent needs each game's past moves, which `States(lean=True)` may omit.
    reads_moves = False
    # The agent may use global random generators, and may not be thread-safe.
    runs_user_code = False
    # The agent passes all the games of a `step` to one call of outside code.
    sees_many_games = False
    prefers_one_game = False  # The agent is an object that may keep notes about its current game.
    prefers_large_batches = False  # The agent needs much less time per game in a large `step`.

    def new_bot(self, states: States) -> Bot:
        """Return the bot that plays for this agent in `states`."""
        return self

    def compiled_policy(self) -> CompiledPolicy | None:
        """Return a compiled policy that makes the same moves as `step`, or None if none exists."""
        return None
