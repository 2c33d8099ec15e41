"""A researcher's own players, which are handed nothing that their seat may not see."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from town_envs.agents.base import Agent, BatchedAgent
from town_envs.api.aec import AECGame
from town_envs.api.one_seat import SoloEnv
from town_envs.core.checks import shown
from town_envs.core.game import Ruleset
from town_envs.core.states import States

Policy: TypeAlias = Callable[[np.ndarray, np.ndarray], Any]


class FunctionPlayer(BatchedAgent):
    """A function `(observations, action_masks) -> actions`; the masks are bools."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.name = getattr(policy, "__name__", type(policy).__name__)

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        observations, masks = states.observe(rows)
        return _checked(self.name, states, rows, self.policy(observations, masks.view(np.bool_)))


class ObjectPlayer(BatchedAgent):
    """An object with `act(env)` and `reset(seed)`, asked about one resampled copy at a time."""

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.agent = agent
        self.name = str(getattr(agent, "name", type(agent).__name__))
        self._templates: dict[Ruleset, AECGame | SoloEnv] = {}

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.agent.reset(seed)

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        template = self._template(states.ruleset)
        actions = [
            self.agent.act(template.holding(states, row, key))
            for row, key in zip(rows, keys, strict=True)
        ]
        return _checked(self.name, states, rows, actions)

    def _template(self, ruleset: Ruleset) -> AECGame | SoloEnv:
        if ruleset not in self._templates:
            self._templates[ruleset] = (
                SoloEnv(ruleset, on_illegal="raise")
                if ruleset.game.is_solo
                else AECGame(ruleset.game, **ruleset.option_values())
            )
        return self._templates[ruleset]


def _checked(name: str, states: States, rows: np.ndarray, actions: object) -> np.ndarray:
    try:
        checked = states.checked_actions(rows, actions)
        states.require_legal(rows, checked)
    except ValueError as error:
        raise type(error)(f"{name}, playing {states.game.id}: {error}") from None
    return checked


def as_batched(player: object) -> BatchedAgent:
    """A built-in agent as it is; an agent object or a policy function behind its guard."""
    if isinstance(player, BatchedAgent):
        return player
    if isinstance(player, Agent) and not isinstance(player, type):
        return ObjectPlayer(player)
    if callable(player) and not isinstance(player, type):
        return FunctionPlayer(player)
    raise ValueError(
        "a player is an agent's name, an object with act(env) and reset(seed), or a function "
        f"(observations, action_masks) -> actions; not {shown(player)}"
    )
