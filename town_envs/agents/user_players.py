"""A researcher's own players, which are handed nothing that their seat may not see."""

import copy
import functools
import inspect
import json
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from town_envs.agents.base import Agent, BatchedAgent
from town_envs.api.opponents.players import Context, fresh_game_numbers
from town_envs.api.single.base import ONLY_ROW
from town_envs.api.single.gymnasium_env import SoloEnv
from town_envs.api.single.pettingzoo_env import AECGame
from town_envs.checks import InputError, checked_seed, shown
from town_envs.core.game import Ruleset
from town_envs.core.information import require_public_moves
from town_envs.core.states import IllegalMoveError, States

Policy: TypeAlias = Callable[..., Any]


class IllegalChoiceError(IllegalMoveError):
    """A player's illegal action in the game in `row`."""

    def __init__(self, who: str, row: int, fault: str) -> None:
        super().__init__(who, row, fault)
        self.who, self.row, self.fault = who, row, fault

    def __str__(self) -> str:
        return str(self.placed(f"game {self.row}"))

    def placed(self, where: str) -> IllegalMoveError:
        """The same error, for a caller that has a better name for the row."""
        return IllegalMoveError(f"{self.who}: {where}: {self.fault}")


class FunctionPlayer(BatchedAgent):
    """A function `(observations, action_masks) -> actions`; the masks are bools."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.name = getattr(policy, "__name__", type(policy).__name__)

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        return _declared_settings(self.name, self.policy)

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        observations, masks = states.observe(rows)
        return _checked(self.name, states, rows, self.policy(observations, masks.view(np.bool_)))


class ContextPlayer(FunctionPlayer):
    """A function that also takes `context`, and so can keep a memory for each game and seat."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self._game, self._have_decided = fresh_game_numbers(1), set[int]()

    def act(self, env: Any) -> int:
        """Driven by hand, a game lasts from one `reset` of this agent to the next."""
        states = self._states_of(env)
        seat = int(states.to_move[0])
        first = np.array([seat not in self._have_decided])
        self._have_decided.add(seat)
        context = Context(self._game.copy(), np.array([seat], np.int64), first)
        return int(self.choose_in(context, states, ONLY_ROW)[0])

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        raise _needs_whole_games(self.name)

    def choose_in(self, context: Context, states: States, rows: np.ndarray) -> np.ndarray:
        observations, masks = states.observe(rows)
        actions = self.policy(observations, masks.view(np.bool_), context=context)
        return _checked(self.name, states, rows, actions)


class ObjectPlayer(BatchedAgent):
    """An object with `act(env)` and `reset(seed)`, asked about one resampled copy at a time."""

    reads_moves = True

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.agent = agent
        self.name = str(getattr(agent, "name", type(agent).__name__))
        self._templates: dict[Ruleset, AECGame | SoloEnv] = {}

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.agent.reset(checked_seed(seed))

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        if isinstance(self.agent, BatchedAgent):
            return self.agent.settings(ruleset)
        return _declared_settings(self.name, self.agent)

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        template = self._template(states.ruleset)
        actions = [
            self.agent.act(template.holding(states, row, key))
            for row, key in zip(rows, keys, strict=True)
        ]
        for index, (row, action) in enumerate(zip(rows.tolist(), actions, strict=True)):
            if isinstance(action, str):
                try:
                    actions[index] = states.action_id(row, action)
                except IllegalMoveError as error:
                    who = f"{self.name}, playing {states.game.id}"
                    raise IllegalChoiceError(who, row, str(error)) from None
        return _checked(self.name, states, rows, actions)

    def _template(self, ruleset: Ruleset) -> AECGame | SoloEnv:
        if ruleset not in self._templates:
            self._templates[ruleset] = (
                SoloEnv(ruleset, render_mode="ansi", on_illegal="raise")
                if ruleset.game.is_solo
                else AECGame(ruleset.game, render_mode="ansi", **ruleset.option_values())
            )
        return self._templates[ruleset]


class WatchingPlayer(ObjectPlayer):
    """An object that also has `watch(seat, move)`. Copies of it play, one in each seat."""

    def check(self, ruleset: Ruleset) -> None:
        require_public_moves(ruleset, "a player with watch(seat, move) can play it")
        if isinstance(self.agent, BatchedAgent):
            self.agent.check(ruleset)

    def act(self, env: Any) -> int:
        """Driven by hand, the object itself plays, and hears only what its driver tells it."""
        return int(super().choose(self._states_of(env), ONLY_ROW, self._next_keys(1))[0])

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        raise _needs_whole_games(self.name)

    def follower(self, seed: int) -> "_Follower":
        try:
            follower = _Follower(copy.deepcopy(self.agent))
        except (TypeError, RuntimeError, copy.Error) as error:
            raise InputError(
                f"{self.name} has watch(), so each game and seat needs a copy of it, but "
                f"copy.deepcopy failed: {error}. Give it a __deepcopy__ that shares that part"
            ) from error
        follower.name, follower._templates = self.name, self._templates
        follower.reset(seed)
        return follower


class _Follower(ObjectPlayer):
    agent: Any

    def hear(self, seat: int, move: str) -> None:
        self.agent.watch(seat, move)

    def hear_result(self, rewards: list[float]) -> None:
        if hasattr(self.agent, "finish"):
            self.agent.finish(rewards)


def _declared_settings(name: str, player: object) -> dict[str, Any]:
    """A dict that the player keeps under `settings`, as it will read back from a file."""
    declared = getattr(player, "settings", None)
    if not isinstance(declared, Mapping):
        return {}
    try:
        return dict(json.loads(json.dumps(dict(declared), allow_nan=False)))
    except (TypeError, ValueError) as error:
        warnings.warn(f"the settings of {name} are not recorded: {error}", stacklevel=2)
        return {}


def _needs_whole_games(name: str) -> InputError:
    return InputError(
        f"{name} has a memory, and cannot tell here where games begin: use it through evaluate, "
        "or as an environment's opponent"
    )


def _checked(name: str, states: States, rows: np.ndarray, actions: object) -> np.ndarray:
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


def _takes_context(policy: Policy) -> bool:
    if isinstance(policy, functools.partial) and "context" in policy.keywords:
        return False
    module: Any = policy
    is_torch_module = hasattr(module, "register_forward_hook")
    try:
        signature = inspect.signature(module.forward if is_torch_module else policy)
        signature.bind(None, None, context=None)
    except (TypeError, ValueError):
        return False
    return "context" in signature.parameters


def as_batched(player: object) -> BatchedAgent:
    """A built-in agent as it is; an agent object or a policy function behind its guard."""
    if isinstance(player, Agent) and not isinstance(player, type):
        if callable(getattr(player, "watch", None)):
            return WatchingPlayer(player)
        return player if isinstance(player, BatchedAgent) else ObjectPlayer(player)
    if callable(player) and not isinstance(player, type):
        return ContextPlayer(player) if _takes_context(player) else FunctionPlayer(player)
    raise InputError(
        "a player is an agent's name, an object with act(env) and reset(seed), or a function "
        f"(observations, action_masks) -> actions; not {shown(player)}"
    )
