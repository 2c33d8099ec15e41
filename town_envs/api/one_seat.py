"""The Gymnasium environment: a solo game, or one seat of a game whose other seats are played."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import gymnasium
import numpy as np

from town_envs.api.misuse import reset_options
from town_envs.api.rendering import FRAMES_PER_SECOND, RENDER_MODES
from town_envs.api.seating import Player, Seating
from town_envs.api.single import ONLY_ROW, SingleGame
from town_envs.api.spaces import Discrete, vector_space
from town_envs.core.checks import whole_number
from town_envs.core.game import Ruleset
from town_envs.core.state import NOBODY
from town_envs.core.states import States

Info = dict[str, Any]


class SoloEnv(SingleGame, gymnasium.Env[np.ndarray, Any]):
    metadata = {"render_modes": RENDER_MODES, "render_fps": FRAMES_PER_SECOND}  # noqa: RUF012
    action_space: Discrete
    seat = 0

    def __init__(
        self,
        ruleset: Ruleset,
        *,
        render_mode: str | None = None,
        spectator: bool = False,
        on_illegal: str = "end",
    ) -> None:
        super().__init__(ruleset, render_mode, spectator, on_illegal)
        self.observation_space = vector_space(ruleset.layout)
        self.action_space = Discrete(ruleset.action_count)
        self.state_space = vector_space(ruleset.state_layout)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, Info]:
        seed = None if seed is None else whole_number("seed", seed, 0)
        self._begin(seed, options)
        super().reset(seed=seed)
        return self._observation.copy(), self._info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, Info]:
        over = self._play(action) == NOBODY
        return self._observation.copy(), self._rewards.item(self.seat), over, False, self._info()

    def _twin(self, states: States, key: np.uint64) -> Self:
        twin = super()._twin(states, key)
        twin._np_random = twin._np_random_seed = None  # The seed would tell the deal.
        twin.action_space = self.action_space.seeded_copy(int(key))
        return twin

    def _viewer(self) -> int:
        return self.seat

    def _info(self) -> Info:
        if self.render_mode == "human":
            self.render()
        return {"action_mask": self._mask.copy(), "illegal": self._forfeited}


class OneSeatEnv(SoloEnv):
    """`seat` is the player's seat in the current game."""

    def __init__(
        self, ruleset: Ruleset, opponent: Player, seat: int | None = None, **settings: Any
    ) -> None:
        super().__init__(ruleset, **settings)
        self._seating = Seating(self.states, opponent, seat)

    def _twin(self, states: States, key: np.uint64) -> Self:
        twin = super()._twin(states, key)
        opponent = copy.deepcopy(self._seating.opponent)
        twin._seating = Seating(states, opponent, self._seating.fixed_seat)
        twin._seating.seed(int(key) >> 32)  # Many generators take no more than 32 bits.
        twin._seating.seats[0] = self.seat
        return twin

    def _begin(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        self._seating.restart(ONLY_ROW, seed, reset_options(options))
        self.seat = int(self._seating.seats[0])
        self._refresh(self.seat)

    def _play(self, action: Any) -> int:
        self.started()
        before = self._seating.saved()
        if super()._play(action) != self.seat:
            try:
                self._seating.answer(ONLY_ROW)
            except BaseException:  # An opponent that fails must not leave half a step behind.
                self._seating.restore(before)
                raise
            finally:
                self._refresh(self.seat)
            self._rewards[:] = self.states.results(ONLY_ROW).returns[0]
        return int(self.states.to_move[0])
