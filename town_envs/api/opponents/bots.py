"""The one way to ask a player for moves. It follows OpenSpiel's `Bot`, for many games at once."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from town_envs.core.game import Game
from town_envs.core.states import States

STOP = np.iinfo(np.int64).min  # In place of an action, this leaves a game unfinished.


class NewGames(NamedTuple):
    """The games that a bot is about to play in. Each array has an entry for each game."""

    rows: np.ndarray  # where the games are in `states`
    own_seats: np.ndarray  # bool [games, seats]: the seats that this bot plays
    keys: np.ndarray  # uint64: seeds for the bot, which tell nothing about the deals
    numbers: np.ndarray  # int64: a number that no other game of this run has


class Bot:
    """A player's part in one array of games, with all that it remembers for each game and seat.

    Only `step` is required. The methods from `restart` on are called if the player `has_memory`.
    """

    forced_moves = 0  # how many of its moves were random, because it had no legal answer

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Choose an action for the seat to move in some games.

        Args:
            states: All the games. A bot may use only what the seat to move can see.
            rows: int64 `[n]`, the games to move in.
            keys: uint64 `[n]`, a random key for each decision, so that a decision does not depend
                on the other games.

        Returns:
            int64 `[n]`, legal actions.
        """
        raise NotImplementedError

    def reset(self, seed: int | None = None) -> None:
        """Seed any random generator that the bot uses in place of its keys."""

    def restart(self, states: States, games: NewGames) -> None:
        """Forget the games that were in these rows, because new ones begin there."""

    def inform_action(self, states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        """Any seat is about to make these moves. An illegal action will end its game."""

    def inform_result(self, states: States, rows: np.ndarray) -> None:
        """These games have just ended."""

    def snapshot(self) -> Any:
        """A copy of the memory, which `restore` goes back to when a step is undone."""

    def restore(self, snapshot: Any) -> None:
        """Go back to a `snapshot`, which may be used again."""


@dataclasses.dataclass(frozen=True)
class CompiledPolicy:
    """A player's `step` for one game, in a form that an environment's own kernel can call.

    Attributes:
        name: It tells the kernels of different policies apart in the cache.
        move: A compiled function `(module, state, key) -> action`.
        module_of: It gives the game's module that `move` is passed.
    """

    name: str
    move: Callable[..., int] = dataclasses.field(repr=False)
    module_of: Callable[[Game], Any] = dataclasses.field(repr=False)


class BaseAgent(Bot):
    """Whatever can take seats. A player without a memory is its own bot, and gives only `step`.

    A player with a memory sets `has_memory`, and gives `new_bot`. Callers read the attributes
    below, and never ask which class a player has.
    """

    has_memory = False
    reads_moves = False  # It needs each game's moves so far, which lean states do not keep.
    runs_user_code = False  # It may use the global generators, and may not be thread-safe.
    sees_many_games = False  # It hands all the rows of a `step` to one call of outside code.
    prefers_one_game = False  # It is an object that may keep notes about the game in progress.
    prefers_large_batches = False  # Its `step` takes much less time a row when it has many.

    def new_bot(self, states: States) -> Bot:
        """The bot that plays for this player in `states`."""
        return self

    def compiled_policy(self) -> CompiledPolicy | None:
        """The same moves as `step` gives, if compiled code can make them alone."""
        return None
