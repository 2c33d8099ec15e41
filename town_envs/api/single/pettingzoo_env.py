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
    """The PettingZoo environment of a multiplayer game, in which you play every seat.

    PettingZoo calls the seats `player_0`, `player_1` and so on. One seat often moves several times
    in a row. All the seats terminate together when the game ends, even a seat that left the game
    early, and no game is truncated. The spaces are the same for every seat and for every number of
    players. The environment checks its own input, so it needs no wrappers.

    Args:
        game: The game's name or id, such as `"town66"` or `"town66-v0"`.
        render_mode: What `render` produces: `"ansi"`, `"svg"`, `"rgb_array"`, `"human"` or `None`.
        spectator: Whether `render` also shows the hidden information, such as every hand.
        on_illegal: What happens after an action that the action mask forbids. `"raise"` raises
            `ValueError` and leaves the game unchanged. `"end"` ends the game and warns the first
            time. The seat that made the illegal move then gets a reward of -1 and `info["illegal"]`
            set to true, and the other seats get a reward of 0.
        copy: Whether `observe` and `last` return new arrays. `False` is faster, but each step then
            overwrites the observation and the action mask that were returned before.
        **options: The game's options, and `variants`.

    Attributes:
        possible_agents: The names of all the seats, in seat order.
        agents: The names of the seats that are still in the environment. After the game has ended,
            `step(None)` removes one seat at a time.
        agent_selection: The name of the seat that the next `step` is for.
        rewards: A dict with each seat's reward for the latest step. All rewards are 0 until the
            game ends.
        terminations: A dict that tells for each seat whether the game has ended.
        truncations: A dict that is false for every seat.
        infos: A dict with an info dict for each seat. An info dict has the key `illegal` if
            `on_illegal` is `"end"`, and is empty otherwise.
        observation_spaces: A dict with the observation space of each seat.
        action_spaces: A dict with the action space of each seat.
        state_space: The float32 `Box` of the vectors that `state` returns.

    Raises:
        ValueError: If the game or an option is unknown, if an argument has a wrong value, or if the
            game is a solo game.

    Example:
        >>> import town_envs
        >>> env = town_envs.AECGame("town66", num_players=3)
        >>> env.reset(seed=7)
        >>> for agent in env.agent_iter():
        ...     observation, reward, terminated, truncated, info = env.last()
        ...     mask = observation["action_mask"]
        ...     env.step(None if terminated else env.action_space(agent).sample(mask))
        >>> len(env.scores())
        3
    """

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
        """Return a seat's observation space.

        Args:
            agent: The seat's name, such as `"player_0"`.

        Returns:
            A `Dict` space with the keys `observation` and `action_mask`.
        """
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete:
        """Return a seat's action space.

        Args:
            agent: The seat's name, such as `"player_0"`.

        Returns:
            A `Discrete` space of all the actions, legal or not.
        """
        space: Discrete = self.action_spaces[agent]
        return space

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """Start a new game.

        Args:
            seed: A non-negative integer that determines the deals and draws of this game and the
                following games. With `None`, the environment continues its random stream. The
                action spaces have their own `seed` method.
            options: A dict that may have the key `"position"`, with a position to start from. The
                position must be consistent and must have a legal move, but it does not have to be
                reachable by play. Other keys are ignored.

        Raises:
            ValueError: If the seed or the position is not valid.
        """
        self._begin(seed, options)
        self._seat_agents()

    def step(self, action: Any) -> None:
        """Make a move for the seat that `agent_selection` names.

        Args:
            action: An integer from the action space. After the game has ended, pass `None` once for
                each seat.

        Raises:
            ValueError: If the action is outside the action space, or if the action is illegal and
                `on_illegal` is `"raise"`. A step before `reset`, or a move after the end of the
                game, raises an error that is both a `ValueError` and Gymnasium's `ResetNeeded`.
        """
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
        """Return what one seat sees now.

        Args:
            agent: The seat's name, such as `"player_0"`.

        Returns:
            A dict with two arrays. `observation` is float32 `[observation size]`. `action_mask` is
            int8 `[number of actions]`, with 1 for each legal action. The mask is all 0 unless this
            seat is to move.

        Raises:
            ValueError: If no seat has this name, or if the environment has not been reset.
        """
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
        """Return the observation and the reward of the seat that `agent_selection` names.

        Args:
            observe: Whether to include the observation. With `False`, `None` takes its place.

        Returns:
            The tuple `(observation, reward, terminated, truncated, info)`. The observation is the
            dict that `observe` returns, and the reward is 0 until the game ends.

        Raises:
            ValueError: If the environment has not been reset, or if the game has ended and every
                seat has been stepped with `None`.
        """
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
        """Iterate over the turns, until the game has ended and every seat has been removed.

        Args:
            max_iter: The maximum number of iterations.

        Yields:
            The name of the seat that the next `step` is for.

        Raises:
            ValueError: If the environment has not been reset, or if the body of your loop calls
                neither `step` nor `reset`.
        """
        self.started()
        for _ in itertools.repeat(None, int(min(max_iter, sys.maxsize))):
            if not self.agents:
                return
            steps = self._steps
            yield self.agent_selection
            if steps == self._steps:
                raise OutOfOrderError("call step() or reset() in each round of agent_iter()")

    def determinized_copy(self, states: States, row: int, key: np.uint64) -> Self:
        """Make an environment that holds a determinization of another game, for internal use.

        Args:
            states: An array of games.
            row: The index of the game to copy and resample.
            key: The random key that determines the sample.

        Returns:
            A new environment with the same settings as this environment.
        """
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
        # PettingZoo's `_was_dead_step` is not used here. It takes as long as several moves, because
        # it also handles games in which some seats continue to play.
        agent = self.agent_selection
        del self.terminations[agent], self.truncations[agent], self.infos[agent]
        del self._cumulative_rewards[agent]
        self.agents.remove(agent)
        self.rewards = dict.fromkeys(self.agents, 0)
        self.agent_selection = (self.agents or self.possible_agents)[0]
