"""Adapts OpenSpiel's bots, so that they can play as agents."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from town_envs.agents.base import BatchedAgent
from town_envs.agents.user_agents import checked_choices
from town_envs.api.opponents.bots import Bot, NewGames
from town_envs.api.opponents.lineup import small_seed
from town_envs.api.single.base import ONLY_ROW
from town_envs.checks import InputError, shown
from town_envs.core.game import Ruleset
from town_envs.core.information import information_state
from town_envs.core.state import NOBODY
from town_envs.core.states import States
from town_envs.openspiel.games import SpielState, loaded_game, pyspiel
from town_envs.system.signatures import signature_of


class OpenSpielAgent(BatchedAgent):
    """An agent that makes a separate OpenSpiel bot for each game and seat."""

    has_memory = reads_moves = runs_user_code = prefers_one_game = True

    def __init__(self, make_bot: Callable[..., Any], name: str) -> None:
        super().__init__()
        self.make_bot, self.name = make_bot, name

    def check(self, ruleset: Ruleset) -> None:
        loaded_game(ruleset)

    def new_bot(self, states: States) -> Bot:
        return _Bots(self)


class _Bots(Bot):
    def __init__(self, agent: OpenSpielAgent) -> None:
        self._agent = agent
        self._games: dict[int, _BotsOfAGame] = {}

    def restart(self, states: States, games: NewGames) -> None:
        for row, key in zip(games.rows.tolist(), games.keys, strict=True):
            self._games[row] = _BotsOfAGame(self._agent.make_bot, small_seed(key, 1))

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        actions = [self._games[row].step(states, row) for row in rows.tolist()]
        return checked_choices(self._agent.name, states, rows, actions)

    def inform_result(self, states: States, rows: np.ndarray) -> None:
        for row in rows.tolist():
            self._games[row].finish(states, row)

    def snapshot(self) -> Any:
        # The bots are not copied. A bot that was told an undone move restarts at its next turn.
        return dict(self._games)

    def restore(self, snapshot: Any) -> None:
        self._games = dict(snapshot)


class _BotsOfAGame:
    """The OpenSpiel bots of one game.

    Before its turn, a bot is told everything that has happened since its previous turn. The bot is
    told the history of a determinization, so it learns no hidden information.
    """

    def __init__(self, make_bot: Callable[..., Any], seed: int) -> None:
        self._make_bot, self._rng = make_bot, np.random.default_rng(seed)
        self._bots: dict[int, Any] = {}
        # For each seat: the information state at the bot's previous turn, and the number of actions
        # that the bot has been told.
        self._heard: dict[int, tuple[str, int]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_bots": {}, "_heard": {}}  # OpenSpiel's bots cannot be copied.

    def step(self, states: States, row: int) -> Any:
        seat = int(states.to_move[row])
        if seat not in self._bots:
            takes_seat = "player_id" in signature_of(self._make_bot).parameters
            self._bots[seat] = self._make_bot(
                loaded_game(states.ruleset),
                int(self._rng.integers(2**31)),
                **({"player_id": seat} if takes_seat else {}),
            )
        bot, state = self._bots[seat], self._catch_up(states, row, seat)
        # The `step` of a C++ bot releases the GIL, and so crashes on a game written in Python.
        is_compiled = type(bot).__module__ == pyspiel.__name__
        return bot.step_verbose(state)[0] if is_compiled else bot.step(state)

    def finish(self, states: States, row: int) -> None:
        if states.records["offender"][row] == NOBODY:  # OpenSpiel has no action for a forfeit.
            for seat in self._bots:
                self._catch_up(states, row, seat)

    def _catch_up(self, states: States, row: int, seat: int) -> SpielState:
        """Tell a seat's bot the new actions, and return the determinization that it may see."""
        game, world = loaded_game(states.ruleset), states.copies(np.array([row]))
        keys = self._rng.integers(2**64, size=1, dtype=np.uint64)
        world.resample(ONLY_ROW, keys, np.array([seat]))
        now: SpielState = game.state_of(world)
        bot, seen, history = self._bots[seat], information_state(world, 0, seat), now.history()
        seen_before, heard = self._heard.get(seat, (seen, 0))
        # This is the bot's first turn, or a step was undone.
        if not seen.startswith(seen_before + "\n"):
            heard = 0
            # `restart_at` raises an error unless a subclass overrides it, and a user's class may
            # have only `step`.
            if inspect.isfunction(getattr(type(bot), "restart_at", None)):
                bot.restart_at(game.new_initial_state())
            elif hasattr(bot, "restart"):
                bot.restart()
        if hasattr(bot, "inform_action"):
            state = game.new_initial_state()
            for index, action in enumerate(history):
                if index >= heard:
                    bot.inform_action(state, state.current_player(), action)
                state.apply_action(action)
        self._heard[seat] = seen, len(history) + 1  # A bot is not informed of its own move.
        return now


def as_player(make_bot: Callable[..., Any], *, name: str = "openspiel") -> OpenSpielAgent:
    """Make an agent from an OpenSpiel bot, for evaluation, for benchmarks or as an opponent.

    Each game and seat gets its own bot. Before its first turn, the bot gets a call of `restart_at`
    with the initial state, or of `restart` if it has no `restart_at`. Before each turn, and at the
    end of the game, the bot gets a call of `inform_action` for each draw and each opponent's move
    since its last turn.

    These calls and the state that `step` receives come from a determinization, so the hidden tiles
    in them are sampled again for every turn. In TOWN66, a bot that applies these actions to a state
    of its own therefore does not get a legal game. If an environment undoes a step, the bot is
    restarted and is told the whole game again. If the game began at a loaded position, the bot is
    told no moves.

    Args:
        make_bot: A function `(game, seed)` that returns a new bot, where `game` is the OpenSpiel
            game. If the function has a parameter called `player_id`, it also receives the bot's
            seat.
        name: The agent's name in results.

    Returns:
        The agent.

    Raises:
        ValueError: If `make_bot` is not callable.

    Example:
        >>> import pyspiel
        >>> import town_envs.openspiel
        >>> def make_bot(game, seed, player_id):
        ...     return pyspiel.make_uniform_random_bot(player_id, seed)
        >>> agent = town_envs.openspiel.as_player(make_bot, name="uniform")
        >>> town_envs.evaluate(agent, "town66", games=2, quiet=True).agent
        'uniform'
    """
    if not callable(make_bot):
        raise InputError(f"as_player takes a function (game, seed) -> bot, not {shown(make_bot)}")
    return OpenSpielAgent(make_bot, name)
