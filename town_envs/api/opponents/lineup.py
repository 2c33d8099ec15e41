"""The game loop, which asks each seat's bot for moves and tells every bot what happened."""

import contextlib
import secrets
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from town_envs.api.opponents.bots import STOP, BaseAgent, NewGames
from town_envs.api.opponents.kernels import next_decisions
from town_envs.core.rng import derive_keys
from town_envs.core.state import NOBODY
from town_envs.core.states import States
from town_envs.system.global_rng import seeded_globals

# A function that is called with `(states, rows, actions)` just before moves are made.
Watcher: TypeAlias = Callable[[States, np.ndarray, np.ndarray], None]
# A function that is called with `(rows, rewards)` just after moves are made. The rewards are
# float32 `[rows, seats]`.
RewardWatcher: TypeAlias = Callable[[np.ndarray, np.ndarray], None]

FIRST_RESERVED_KEY = 1 << 62  # No decision uses a key at this index of its stream or beyond.


class KeyStreams:
    """A stream of random keys for each game. `used[row]` is the index of that game's next key.

    `first` is the index of the first key. If `first` is an array, that array is used as `used`, and
    so is updated in place.
    """

    def __init__(self, streams: np.ndarray, first: int | np.ndarray = 0) -> None:
        self.streams = streams
        self.used = np.full(len(streams), first, np.int64) if isinstance(first, int) else first


def small_seed(key: np.uint64, index: int) -> int:
    """Derive a 31-bit seed, which any library accepts, from a game's reserved keys."""
    return int(derive_keys(key, np.array([FIRST_RESERVED_KEY + index]))[0]) >> 33


def random_game_numbers(count: int) -> np.ndarray:
    """Return `count` random numbers that identify games.

    The numbers are random instead of consecutive, because one policy function may play in many
    environments and processes.
    """
    return np.frombuffer(secrets.token_bytes(8 * count), np.int64) & (2**63 - 1)


class LineUp:
    """The agents in the seats of an array of games. Call `restart` after each deal, then `play`.

    Args:
        states: The games.
        agents: The agents. Each agent gets one bot, which plays all its games and seats.
        seated: An array that broadcasts to `[games, seats]`. Each entry is an index into `agents`,
            or `NOBODY` for a seat whose moves the caller makes with `apply`. You may change a
            game's row of the attribute `seated` before you call `restart` for that game.
    """

    def __init__(self, states: States, agents: Sequence[BaseAgent], seated: Any = 0) -> None:
        self.states, self.agents = states, list(agents)
        self.bots = [agent.new_bot(states) for agent in agents]
        self.seated = np.empty((len(states), states.ruleset.num_players), np.int16)
        self.seated[:] = seated
        self._with_memory = {
            index: self.bots[index] for index, agent in enumerate(agents) if agent.has_memory
        }
        self.have_memory = bool(self._with_memory)
        self._waits = np.array([each.prefers_large_batches for each in agents], np.bool_)

    @property
    def forced_moves(self) -> int:
        return sum(bot.forced_moves for bot in self.bots)

    def restart(
        self, rows: np.ndarray, keys: np.ndarray, numbers: np.ndarray | None = None
    ) -> None:
        """Tell the bots that new games have begun in `rows`. `NewGames` describes the arguments."""
        if numbers is None and self.have_memory:
            numbers = random_game_numbers(len(rows))
        for index, bot in self._with_memory.items():
            assert numbers is not None
            bot.restart(self.states, NewGames(rows, self.seated[rows] == index, keys, numbers))

    def play(
        self,
        rows: np.ndarray,
        keys: KeyStreams,
        watcher: Watcher | None = None,
        reward_watcher: RewardWatcher | None = None,
    ) -> None:
        """Play each game in `rows` until it is over, or until the caller's seat is to move.

        Each move takes the next key of its game's stream.
        """
        states, rows = self.states, self.states.checked(rows)
        find, streams = next_decisions(states.game), (keys.streams, keys.used)
        while True:
            found = np.empty(len(rows), np.int64), np.empty(len(rows), np.uint64)
            count = find(states.records, self.seated, self._waits, rows, *streams, *found)
            if not count:
                return
            moving = found[0][:count]
            actions = self.ask(moving, found[1][:count])
            if STOP in actions:
                rows = np.setdiff1d(rows, moving[actions == STOP], assume_unique=True)
                moving, actions = moving[actions != STOP], actions[actions != STOP]
            if watcher is not None:
                watcher(self.states, moving, actions)
            rewards = self.apply(moving, actions)
            if reward_watcher is not None:
                reward_watcher(moving, rewards)

    def play_repeatably(
        self,
        rows: np.ndarray,
        keys: KeyStreams,
        watcher: Watcher | None = None,
        numbers: np.ndarray | None = None,
    ) -> None:
        """Call `restart` and `play` so that `keys` also determine what a user's code does.

        The global random generators are seeded from the keys. If an agent's `prefers_one_game` is
        true, the games are played one after another, and that agent is reset before each game.
        """
        resets = [index for index, agent in enumerate(self.agents) if agent.prefers_one_game]
        needs_seed = any(agent.runs_user_code for agent in self.agents)
        size = 1 if resets else max(len(rows), 1)
        for first in range(0, len(rows), size):
            part, key = slice(first, first + size), keys.streams[rows[first]]
            with seeded_globals(small_seed(key, 0)) if needs_seed else contextlib.nullcontext():
                for index in resets:
                    self.bots[index].reset(small_seed(key, index + 1))
                own_numbers = None if numbers is None else numbers[part]
                self.restart(rows[part], keys.streams[rows[part]], own_numbers)
                self.play(rows[part], keys, watcher)

    def ask(self, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Ask the bot of the current player for an action, in each game of `rows`."""
        if len(self.bots) == 1:
            return self.bots[0].step(self.states, rows, keys)
        movers = self.seated[rows, self.states.to_move[rows]]
        actions = np.full(len(rows), NOBODY, np.int64)
        for index, bot in enumerate(self.bots):
            if (its_turn := movers == index).any():
                actions[its_turn] = bot.step(self.states, rows[its_turn], keys[its_turn])
        return actions

    def apply(self, rows: np.ndarray, actions: np.ndarray, *, forfeit: bool = False) -> np.ndarray:
        """Make moves and return their rewards, as `States.play` does, and inform the bots."""
        self.inform_action(rows, actions)
        rewards = self.states.play(rows, actions, forfeit=forfeit)
        self.inform_result(rows)
        return rewards

    def inform_action(self, rows: np.ndarray, actions: np.ndarray) -> None:
        """Tell the bots about moves.

        A caller that does not use `apply` calls this before moving.
        """
        for bot in self._with_memory.values():
            bot.inform_action(self.states, rows, actions)

    def inform_result(self, rows: np.ndarray) -> None:
        """Tell the bots which games ended. A caller that does not use `apply` calls this last."""
        if self.have_memory and len(ended := rows[self.states.to_move[rows] == NOBODY]):
            for bot in self._with_memory.values():
                bot.inform_result(self.states, ended)

    def snapshot(self) -> list[Any]:
        """Return a copy of `seated` and of the bots' memories, but not of the games."""
        return [self.seated.copy(), *(bot.snapshot() for bot in self._with_memory.values())]

    def restore(self, snapshot: Sequence[Any]) -> None:
        self.seated[:] = snapshot[0]
        for bot, memory in zip(self._with_memory.values(), snapshot[1:], strict=True):
            bot.restore(memory)
