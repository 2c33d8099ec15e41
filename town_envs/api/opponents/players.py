"""The players of many games, and what those that have a memory are told."""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from town_envs.api.opponents.watching import Watchers
from town_envs.core.state import NOBODY
from town_envs.core.states import States


class Context(NamedTuple):
    """Whose decision each row of a function's observations is."""

    game: np.ndarray  # int64: a number for each game
    seat: np.ndarray  # int64
    first: np.ndarray  # bool: the seat's first decision in this game


class Player(Protocol):
    """Whatever makes moves in many games at once."""

    def reset(self, seed: int | None) -> None: ...

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """An action for the seat to move in each of `rows`, using `keys` for any chance."""


@runtime_checkable
class TakesContext(Protocol):
    def choose_in(self, context: Context, states: States, rows: np.ndarray) -> np.ndarray: ...


@runtime_checkable
class MayBeForced(Protocol):
    def choose_or_force(
        self, states: States, rows: np.ndarray, keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The actions, and whether each was drawn at random for want of a legal answer."""


@runtime_checkable
class Recurrent(Protocol):
    """A network that is handed each seat's hidden state, and gives back the next."""

    def first_hidden(self, count: int) -> np.ndarray: ...

    def choose_with(
        self, hidden: np.ndarray, states: States, rows: np.ndarray, keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]: ...


def has_memory(player: object) -> bool:
    """Whether a player has to be asked through `Players`."""
    return isinstance(player, TakesContext | Recurrent) or Watchers.admits(player)


def fresh_game_numbers(count: int) -> np.ndarray:
    """Drawn at random, since one function may play in many environments and processes."""
    return (np.frombuffer(secrets.token_bytes(8 * count), np.uint64) >> 1).astype(np.int64)


class Players:
    """The way for a loop to use any player: `begin` after each deal, then `choose` and `play`.

    `seated[row, seat]` is an index into `players`, or `NOBODY` where the loop moves for itself.
    Those moves must go through `play` too, if the players `remember`.
    """

    def __init__(self, states: States, players: Sequence[Player]) -> None:
        self.states, self.players = states, list(players)
        shape = len(states), states.ruleset.num_players
        self.seated = np.zeros(shape, np.int16)
        self.forced_moves = np.zeros(len(states), np.int64)
        self.remember = any(map(has_memory, players))
        self._may_be_forced = {
            index: player for index, player in enumerate(players) if isinstance(player, MayBeForced)
        }
        self._take_context = {
            index: player
            for index, player in enumerate(players)
            if isinstance(player, TakesContext)
        }
        self._hidden = {
            index: np.tile(first, (*shape, *[1] * first.ndim))
            for index, player in enumerate(players)
            if isinstance(player, Recurrent)
            for first in player.first_hidden(1)
        }
        self._numbers = np.zeros(len(states), np.int64)
        self._first = np.ones(shape, np.bool_)
        self._identity = fresh_game_numbers(1)
        self._watchers = Watchers(states, self.players, self.seated)

    def begin(self, rows: np.ndarray, keys: np.ndarray, numbers: np.ndarray | None = None) -> None:
        """New games stand in `rows`. `keys` seed the players, and must not tell the deals."""
        if self.remember:
            self._numbers[rows] = fresh_game_numbers(len(rows)) if numbers is None else numbers
            self._first[rows] = True
            self._watchers.begin(rows, keys)

    def choose(self, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """An action for the seat to move in each of `rows`."""
        if len(self.players) == 1:
            return self._ask(0, rows, keys)
        movers = self.seated[rows, self.states.to_move[rows]]
        actions = np.full(len(rows), NOBODY, np.int64)
        for index in range(len(self.players)):
            if (its_turn := movers == index).any():
                actions[its_turn] = self._ask(index, rows[its_turn], keys[its_turn])
        return actions

    def play(self, rows: np.ndarray, actions: np.ndarray, *, forfeit: bool = False) -> np.ndarray:
        """`States.play`, for all to see."""
        if not self._watchers:
            return self.states.play(rows, actions, forfeit=forfeit)
        actions = self.states.checked_actions(rows, actions)
        if not forfeit:
            self.states.require_legal(rows, actions)
        self.before_moves(rows, actions)
        rewards = self.states.play(rows, actions, forfeit=forfeit)
        self.after_moves(rows)
        return rewards

    def before_moves(self, rows: np.ndarray, actions: np.ndarray) -> None:
        """With `after_moves`, for a loop that has its own way to make the moves."""
        self._watchers.tell(rows, actions)

    def after_moves(self, rows: np.ndarray) -> None:
        if self._watchers:
            self._watchers.finish(rows[self.states.to_move[rows] == NOBODY])

    def saved(self) -> list[np.ndarray]:
        """All but the games themselves, for `restore`."""
        return [array.copy() for array in self._changing()] + self._watchers.saved()

    def restore(self, saved: Sequence[np.ndarray]) -> None:
        changing, identity = self._changing(), self._identity.copy()
        for array, values in zip(changing, saved[: len(changing)], strict=True):
            array[:] = values
        self._watchers.restore(saved[len(changing) :])
        if self._identity != identity:  # Another run's games, which our functions have never met.
            self._identity, self._first[:] = identity, True
            self._numbers[:] = fresh_game_numbers(len(self._numbers))

    def _changing(self) -> list[np.ndarray]:
        context = [self._identity, self._numbers, self._first]
        hidden = [self._first, *self._hidden.values()] if self._hidden else []
        return [self.seated, *hidden, *(context if self._take_context else [])]

    def _ask(self, index: int, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        if player := self._take_context.get(index):
            seats = self.states.to_move[rows].astype(np.int64)
            context = Context(self._numbers[rows], seats.copy(), self._first[rows, seats])
            actions = player.choose_in(context, self.states, rows)
            self._first[rows, seats] = False
            return actions
        if unreliable := self._may_be_forced.get(index):
            actions, were_forced = unreliable.choose_or_force(self.states, rows, keys)
            self.forced_moves[rows] += were_forced
            return actions
        if index in self._hidden:
            return self._ask_recurrent(index, rows, keys)
        if index in self._watchers.members:
            return self._watchers.choose(rows)
        return self.players[index].choose(self.states, rows, keys)

    def _ask_recurrent(self, index: int, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        player: Any = self.players[index]
        hidden, seats = self._hidden[index], self.states.to_move[rows]
        if (first := self._first[rows, seats]).any():
            hidden[rows[first], seats[first]] = player.first_hidden(int(first.sum()))
        actions, hidden[rows, seats] = player.choose_with(
            hidden[rows, seats], self.states, rows, keys
        )
        self._first[rows, seats] = False
        return np.asarray(actions)
