"""The PettingZoo environment."""

import itertools
import sys
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from town_envs.api.misuse import OutOfOrderError, game_is_over
from town_envs.api.single.base import SingleGame
from town_envs.api.single.rendering import FRAMES_PER_SECOND, RENDER_MODES
from town_envs.api.spaces import Discrete, vector_space
from town_envs.checks import InputError, one_of
from town_envs.core.game import Game
from town_envs.core.state import NOBODY
from town_envs.core.states import States
from town_envs.games import find_game

Observation = dict[str, np.ndarray]


class AECGame(SingleGame, AECEnv[str, Observation, Any]):
    """A game for several seats. It makes its own checks, so it needs no wrappers."""

    _CLONED = SingleGame._CLONED.union(
        {"metadata", "possible_agents", "observation_spaces", "action_spaces", "agents", "infos"},
        {"agent_selection", "rewards", "terminations", "truncations", "_cumulative_rewards"},
        {"_pending_rewards", "_playing", "_mover", "_steps"},
    )

    def __init__(
        self,
        game: str | Game,
        *,
        render_mode: str | None = None,
        spectator: bool = False,
        on_illegal: str = "raise",
        copy: bool = True,
        **options: Any,
    ) -> None:
        ruleset = find_game(game).ruleset(**options)
        if ruleset.game.is_solo:
            raise InputError(
                f"{ruleset.game.name} is a solo game: use "
                f"gymnasium.make('town_envs:{ruleset.game.gymnasium_id}')"
            )
        super().__init__(ruleset, render_mode, spectator, on_illegal, copy)
        self.metadata = {
            "name": ruleset.game.id.replace("-", "_"),
            "render_modes": RENDER_MODES,
            "render_fps": FRAMES_PER_SECOND,
            "is_parallelizable": False,
        }
        self.possible_agents = [f"player_{seat}" for seat in range(ruleset.num_players)]
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=vector_space(ruleset.layout),
                action_mask=spaces.Box(0, 1, (ruleset.action_count,), np.int8),
            )
            for agent in self.possible_agents
        }
        self.action_spaces: dict[str, Any] = {
            agent: Discrete(ruleset.action_count) for agent in self.possible_agents
        }
        self.state_space = vector_space(ruleset.state_layout)
        self._pending_rewards = dict.fromkeys(self.possible_agents, 0.0)
        self._playing = dict.fromkeys(self.possible_agents, False)
        self.agents: list[str] = []
        self.infos: dict[str, dict[str, Any]] = {}
        self._mover: str | None = None
        self._steps = 0

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete:
        space: Discrete = self.action_spaces[agent]
        return space

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        self._begin(seed, options)
        self._seat_agents()

    def step(self, action: Any) -> None:
        if self._mover is None:
            self._step_finished_agent(action)
        elif (to_move := self._play(action)) != NOBODY:
            self.agent_selection = self._mover = self.possible_agents[to_move]
        else:
            self._end_game()
        self._steps += 1
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> Observation:
        if agent == self._mover and agent is not None:
            if self._copy:
                return {"observation": self._observation.copy(), "action_mask": self._mask.copy()}
            return {"observation": self._observation, "action_mask": self._mask}
        if agent not in self.possible_agents:
            one_of("agent", agent, self.possible_agents)
        observation, mask = self._view_of(self.possible_agents.index(agent))
        return {"observation": observation, "action_mask": mask}

    def last(
        self, observe: bool = True
    ) -> tuple[Observation | None, float, bool, bool, dict[str, Any]]:
        if not self.agents:
            self.started()
            raise game_is_over()
        agent = self.agent_selection
        return (
            self.observe(agent) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            False,
            self.infos[agent],
        )

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        self.started()
        for _ in itertools.repeat(None, int(min(max_iter, sys.maxsize))):
            if not self.agents:
                return
            steps = self._steps
            yield self.agent_selection
            if steps == self._steps:
                raise OutOfOrderError("call step() or reset() in each round of agent_iter()")

    def determinized_copy(self, states: States, row: int, key: np.uint64) -> Self:
        clone = super().determinized_copy(states, row, key)
        clone._seat_agents()
        return clone

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone = super().__deepcopy__(memo)
        spaces = self.action_spaces.items()
        clone.action_spaces = {agent: space.__deepcopy__(memo) for agent, space in spaces}
        return clone

    def _clone(self, states: States) -> Self:
        clone = super()._clone(states)
        clone.agents = self.agents.copy()
        clone.infos = {agent: info.copy() for agent, info in self.infos.items()}
        if self._to_move is not None:
            clone.rewards, clone._cumulative_rewards = (
                self.rewards.copy(),
                self._cumulative_rewards.copy(),
            )
            clone.terminations, clone.truncations = (
                self.terminations.copy(),
                self.truncations.copy(),
            )
        return clone

    def _reseeded_clone(self, states: States, key: np.uint64) -> Self:
        clone, seed = super()._reseeded_clone(states, key), int(key)
        clone.action_spaces = {
            agent: space.seeded_copy(seed + seat)
            for seat, (agent, space) in enumerate(self.action_spaces.items())
        }
        return clone

    def _viewer(self) -> int:
        return self.possible_agents.index(self.agent_selection)

    def _seat_agents(self) -> None:
        agents = self.agents = self.possible_agents.copy()
        self.rewards, self._cumulative_rewards = (
            self._pending_rewards.copy(),
            self._pending_rewards.copy(),
        )
        self.terminations, self.truncations = self._playing.copy(), self._playing.copy()
        may_forfeit = self._illegal_actions.end_the_game
        self.infos = {agent: {"illegal": False} if may_forfeit else {} for agent in agents}
        self.agent_selection = self._mover = agents[self._to_move or 0]
        self._steps += 1
        if self.render_mode == "human":
            self.render()

    def _end_game(self) -> None:
        if self._forfeited:
            self.infos[self.agent_selection] = {"illegal": True}
        self.rewards = dict(zip(self.agents, self._rewards.tolist(), strict=True))
        self._cumulative_rewards = self.rewards.copy()
        self.terminations = dict.fromkeys(self.agents, True)
        self.agent_selection, self._mover = self.agents[0], None

    def _step_finished_agent(self, action: Any) -> None:
        self.started()
        if not self.agents:
            raise game_is_over()
        if action is not None:
            raise OutOfOrderError("the game is over: step each seat with None, or call reset()")
        # PettingZoo's `_was_dead_step` takes several moves' time to allow for seats that play on.
        agent = self.agent_selection
        del self.terminations[agent], self.truncations[agent], self.infos[agent]
        del self._cumulative_rewards[agent]
        self.agents.remove(agent)
        self.rewards = dict.fromkeys(self.agents, 0)
        self.agent_selection = (self.agents or self.possible_agents)[0]
