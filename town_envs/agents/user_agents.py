"""Wrappers for a user's functions and objects, which show them only what their seat may see."""

import functools
import json
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from town_envs.agents.base import Agent, BatchedAgent
from town_envs.api.misuse import needs_game_starts_error
from town_envs.api.opponents.bots import Bot, NewGames
from town_envs.api.single.gymnasium_env import SoloEnv
from town_envs.api.single.pettingzoo_env import AECGame
from town_envs.checks import InputError, checked_seed
from town_envs.core.game import Ruleset
from town_envs.core.states import IllegalMoveError, States
from town_envs.system.signatures import signature_of

Policy: TypeAlias = Callable[..., Any]


class Context(NamedTuple):
    """Tells a policy function which game and seat each row of its observations belongs to.

    A policy function gets a `Context` if it has a parameter called `context`. The function can then
    keep a memory for each game and seat. The function is not told when a game ends, so in a long
    run it should delete the memories that it has not used for the longest time.

    Attributes:
        game: int64 `[n]`. A number that identifies the game, and is never used for another game of
            the same run. The numbers are large and reveal nothing about the deal. In an
            environment, the numbers do not depend on the seed.
        seat: int64 `[n]`. The current player's seat.
        first: bool `[n]`. Whether this is the seat's first decision in this game.
    """

    game: np.ndarray
    seat: np.ndarray
    first: np.ndarray


class IllegalChoiceError(IllegalMoveError):
    """The error for an illegal action that an agent chose in the game with index `row`."""

    def __init__(self, who: str, row: int, fault: str) -> None:
        super().__init__(who, row, fault)
        self.who, self.row, self.fault = who, row, fault

    def __str__(self) -> str:
        return str(self.placed(f"game {self.row}"))

    def placed(self, where: str) -> IllegalMoveError:
        """Return the same error, but with `where` as the description of the game."""
        return IllegalMoveError(f"{self.who}: {where}: {self.fault}")


class FunctionAgent(BatchedAgent):
    """Wraps a user's function `(observations, action_masks) -> actions`. The masks are bool."""

    runs_user_code = sees_many_games = True

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.name = getattr(policy, "__name__", type(policy).__name__)

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        return recordable(self.name, getattr(self.policy, "settings", None))

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self.ask(states, rows)

    def ask(self, states: States, rows: np.ndarray, **context: Context) -> np.ndarray:
        observations, masks = states.observe(rows)
        actions = self.policy(observations, masks.view(np.bool_), **context)
        return checked_choices(self.name, states, rows, actions)


class ContextAgent(FunctionAgent):
    """Wraps a user's function that also takes `context`, and so can keep a memory."""

    has_memory = True

    def new_bot(self, states: States) -> Bot:
        return _ContextBot(self, states)

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        raise needs_game_starts_error(self.name)


class _ContextBot(Bot):
    def __init__(self, agent: ContextAgent, states: States) -> None:
        self._agent, self._numbers = agent, np.zeros(len(states), np.int64)
        self._is_first = np.ones((len(states), states.ruleset.num_players), np.bool_)

    def restart(self, states: States, games: NewGames) -> None:
        self._numbers[games.rows], self._is_first[games.rows] = games.numbers, True

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        seats = states.to_move[rows]
        context = Context(self._numbers[rows], seats.astype(np.int64), self._is_first[rows, seats])
        actions = self._agent.ask(states, rows, context=context)
        self._is_first[rows, seats] = False
        return actions

    def snapshot(self) -> Any:
        return self._numbers.copy(), self._is_first.copy()

    def restore(self, snapshot: Any) -> None:
        self._numbers[:], self._is_first[:] = snapshot


class ObjectAgent(BatchedAgent):
    """Wraps a user's object that has `act(env)` and `reset(seed)`.

    For each decision, the object gets an environment that holds a determinization of one game.
    """

    reads_moves = runs_user_code = prefers_one_game = True

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.agent = agent
        self.name = str(getattr(agent, "name", type(agent).__name__))
        self._templates: dict[Ruleset, AECGame | SoloEnv] = {}

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.agent.reset(checked_seed(seed))

    def check(self, ruleset: Ruleset) -> None:
        # The object is a user's subclass of a built-in agent.
        if isinstance(self.agent, BatchedAgent):
            self.agent.check(ruleset)

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        if isinstance(self.agent, BatchedAgent):
            return self.agent.settings(ruleset)
        return recordable(self.name, getattr(self.agent, "settings", None))

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return self.ask(self.agent, states, rows, keys)

    def ask(self, agent: Agent, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Ask `agent`, which is the user's object or a copy of it, for an action in each game."""
        template = self._template(states.ruleset)
        actions = [
            agent.act(template.determinized_copy(states, row, key))
            for row, key in zip(rows, keys, strict=True)
        ]
        for index, (row, action) in enumerate(zip(rows.tolist(), actions, strict=True)):
            if isinstance(action, str):
                try:
                    actions[index] = states.action_id(row, action)
                except IllegalMoveError as error:
                    who = f"{self.name}, playing {states.game.id}"
                    raise IllegalChoiceError(who, row, str(error)) from None
        return checked_choices(self.name, states, rows, actions)

    def _template(self, ruleset: Ruleset) -> AECGame | SoloEnv:
        if ruleset not in self._templates:
            self._templates[ruleset] = (
                SoloEnv(ruleset, render_mode="ansi", on_illegal="raise")
                if ruleset.game.is_solo
                else AECGame(ruleset.game, render_mode="ansi", **ruleset.option_values())
            )
        return self._templates[ruleset]


def recordable(name: str, declared: object) -> dict[str, Any]:
    """Return an agent's settings as they would be after saving to JSON and reading back."""
    if not isinstance(declared, Mapping):
        return {}
    try:
        return dict(json.loads(json.dumps(dict(declared), allow_nan=False)))
    except (TypeError, ValueError) as error:
        warnings.warn(f"the settings of {name} are not recorded: {error}", stacklevel=2)
        return {}


def checked_choices(name: str, states: States, rows: np.ndarray, actions: object) -> np.ndarray:
    who = f"{name}, playing {states.game.id}"
    try:
        checked = states.checked_actions(rows, actions)
        states.require_legal(rows, checked)
    except IllegalMoveError:
        raise _first_illegal(who, states, rows, np.asarray(actions)) from None
    except ValueError as error:
        raise InputError(f"{who}: {error}") from None
    return checked


def _first_illegal(
    who: str, states: States, rows: np.ndarray, actions: np.ndarray
) -> IllegalChoiceError:
    choices = zip(rows.tolist(), actions.tolist(), strict=True)
    row, action = next(each for each in choices if each[1] not in states.legal_actions(each[0]))
    limit = states.ruleset.action_count
    if 0 <= action < limit:
        return IllegalChoiceError(who, row, str(states.illegal_move(row, action)))
    fault = f"action {action} is outside the action space (0 to {limit - 1})"
    return IllegalChoiceError(who, row, fault)


def takes_context(policy: Policy) -> bool:
    if isinstance(policy, functools.partial) and "context" in policy.keywords:
        return False
    module: Any = policy
    is_torch_module = hasattr(module, "register_forward_hook")
    try:
        signature = signature_of(module.forward if is_torch_module else policy)
        signature.bind(None, None, context=None)
    except (TypeError, ValueError):
        return False
    return "context" in signature.parameters
