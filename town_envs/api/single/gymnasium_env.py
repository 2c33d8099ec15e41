"""The Gymnasium environment: a solo game, or one seat of a game whose other seats are played."""

import contextlib
import copy
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import gymnasium
import numpy as np

from town_envs.api.generators import CopiesGeneratorLazily
from town_envs.api.misuse import reset_options
from town_envs.api.opponents import kernels
from town_envs.api.opponents.bots import BaseAgent, CompiledPolicy
from town_envs.api.opponents.seating import Seating, Seeds
from town_envs.api.single.base import DEAL, MOVE, ONLY_ROW, REFUSED, SHOW, SingleGame
from town_envs.api.single.rendering import FRAMES_PER_SECOND, RENDER_MODES
from town_envs.api.spaces import Discrete, vector_space
from town_envs.checks import whole_number
from town_envs.core.game import Game, Ruleset
from town_envs.core.observing import show
from town_envs.core.state import NOBODY, is_legal
from town_envs.core.states import States
from town_envs.jit import Kernel, State, kernel, specialised

Info = dict[str, Any]

ASSIGNED = -1  # Gymnasium's `np_random_seed` once `np_random` has been assigned a generator


@contextlib.contextmanager
def drawn_seeds(generator: np.random.Generator, count: int) -> Iterator[list[int]]:
    """Seeds for a reset, which go back into the generator if it fails."""
    before = generator.bit_generator.state
    try:
        yield generator.integers(2**63, size=count).tolist()
    except BaseException:
        generator.bit_generator.state = before
        raise


class SoloEnv(SingleGame, CopiesGeneratorLazily, gymnasium.Env[np.ndarray, Any]):  # type: ignore[override]
    metadata = {"render_modes": RENDER_MODES, "render_fps": FRAMES_PER_SECOND}  # noqa: RUF012
    action_space: Discrete
    seat = 0
    _CLONED = SingleGame._CLONED.union(
        {"observation_space", "action_space", "seat", "spec", "_np_random_seed", "_generator_state"}
    )

    def __init__(
        self,
        ruleset: Ruleset,
        *,
        render_mode: str | None = None,
        spectator: bool = False,
        on_illegal: str = "end",
        copy: bool = True,
    ) -> None:
        super().__init__(ruleset, render_mode, spectator, on_illegal, copy)
        self.observation_space = vector_space(ruleset.layout)
        self.action_space = Discrete(ruleset.action_count)
        self.state_space = vector_space(ruleset.state_layout)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, Info]:
        if seed is not None:
            seed = whole_number("seed", seed, 0)
            self._begin(seed, options)
            super().reset(seed=seed)
        elif self._np_random_seed == ASSIGNED:
            with drawn_seeds(self.np_random, 1) as (drawn,):
                self._begin_from_drawn(drawn, options)
        else:
            self._begin(None, options)
        return self._observation.copy() if self._copy else self._observation, self._info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, Info]:
        over = self._play(action) == NOBODY
        observation = self._observation.copy() if self._copy else self._observation
        return observation, self._rewards.item(self.seat), over, False, self._info()

    def showing(self, states: States, row: int, seat: int, is_dealt: bool) -> Self:
        """An environment like this one around a true copy of one of `states`, to be looked at."""
        clone = self._reseeded_clone(states.copies(np.array([row])), self._key)
        clone.seat = int(seat)
        if is_dealt:
            clone._refresh(clone.seat)
        return clone

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone = super().__deepcopy__(memo)
        clone.action_space = self.action_space.__deepcopy__(memo)
        return clone

    def _clone(self, states: States) -> Self:
        clone = super()._clone(states)
        clone._unshare_generator()
        return clone

    def _reseeded_clone(self, states: States, key: np.uint64) -> Self:
        clone = super()._reseeded_clone(states, key)
        # The original's generator would reveal the deal.
        clone._np_random = clone._np_random_seed = clone._generator_state = None
        clone.action_space = self.action_space.seeded_copy(int(key))
        return clone

    def _begin_from_drawn(self, seed: int, options: Mapping[str, Any] | None) -> None:
        self._begin(seed, options)

    def _viewer(self) -> int:
        return self.seat

    def _info(self) -> Info:
        if self.render_mode == "human":
            self.render()
        mask = self._mask.copy() if self._copy else self._mask
        return {"action_mask": mask, "illegal": self._forfeited}


@kernel
def _advance_seat(game: Game, *policies: CompiledPolicy) -> Kernel:
    observation, history = game.observation, game.history
    take_turn = kernels.turn_taker(game, policies)

    def advance_seat(
        seat_records: State,
        states: State,
        log: np.ndarray,
        rewards: np.ndarray,
        out: np.ndarray,
        mask: np.ndarray,
        task: int,
        number: int,
        key: np.uint64,
    ) -> int:
        """`SingleGame`'s kernel, but the opponents move too, and the table has its own keys."""
        state, seat_record = states[0], seat_records[0]
        if task == MOVE and not is_legal(state, number):
            return REFUSED
        if task != SHOW:
            take_turn(state, log, seat_record, number if task == MOVE else kernels.DEAL, rewards)
        show(observation, history, state, log, seat_record.seat, out, mask)
        return int(state.to_move)

    return advance_seat


@functools.cache
def _seat_entry_point(game: Game, policies: tuple[CompiledPolicy, ...]) -> Kernel:
    kinds = kernels.SEAT_RECORD, game.rules.STATE, np.uint32, np.float64, np.float32, np.int8
    arrays = (np.zeros(1, kind) for kind in kinds)
    return specialised(_advance_seat(game, *policies), *arrays, MOVE, 0, np.uint64(0))


class OneSeatEnv(SoloEnv):
    """`seat` is the player's seat in the current game."""

    def __init__(
        self,
        ruleset: Ruleset,
        opponents: Sequence[BaseAgent],
        seat: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(ruleset, **settings)
        self._seating = Seating(self.states, opponents, seat)

    def resampled(self, seed: int | None = None) -> Self:
        clone = super().resampled(seed)
        # What the opponents remember would tell their real hands, so to them it is a new game.
        clone._seating.begin(ONLY_ROW)
        return clone

    def _reseeded_clone(self, states: States, key: np.uint64) -> Self:
        clone = super()._reseeded_clone(states, key)
        opponents = copy.deepcopy(self._seating.lineup.agents)
        clone._seating = Seating(states, opponents, self._seating.fixed_seat)
        clone._seating.seed(int(key) >> 32)  # Many generators take no more than 32 bits.
        clone._seating.seats[0] = self.seat
        return clone

    def _bound_kernel(self) -> Kernel:
        if self._seating.policies is None:
            return super()._bound_kernel()
        entry_point = _seat_entry_point(self.ruleset.game, self._seating.policies)
        return functools.partial(entry_point, self._seating.seat_records, *self._kernel_arrays())

    def _begin(self, seed: Seeds, options: Mapping[str, Any] | None) -> None:
        seating = self._seating
        if seating.policies is None or (
            options is not None and "position" in reset_options(options)
        ):
            seating.restart(ONLY_ROW, seed, reset_options(options))
            self._leave_the_game()
            self.seat = int(seating.seats[0])
            self._refresh()
            return
        seating.reseed(ONLY_ROW, seed)
        self._leave_the_game()
        try:
            seat = self._advance(DEAL, 0, 0)
        except BaseException:  # Ctrl-C is raised when the kernel has already dealt.
            self.seat = int(seating.seats[0])
            self._refresh()
            raise
        if seat == NOBODY:
            self._to_move = None
            raise seating.never_moves(0)
        self.seat = self._to_move = seat
        self._forfeited = False

    def _refresh(self, seat: int | None = None) -> None:
        super()._refresh(self.seat)

    def _begin_from_drawn(self, seed: int, options: Mapping[str, Any] | None) -> None:
        self._begin([seed], options)  # In a list, it reaches the opponents cut to 32 bits.

    def _play(self, action: Any) -> int:
        if self._seating.policies is not None:
            return super()._play(action)
        states, lineup = self.started(), self._seating.lineup
        try:
            with self._seating.all_or_nothing():
                if lineup.have_memory and self._to_move != NOBODY:
                    lineup.inform_action(ONLY_ROW, np.array([self._checked(action)]))
                if super()._play(action) == self.seat:
                    return self.seat
                lineup.inform_result(ONLY_ROW)
                self._seating.answer(ONLY_ROW)
        except BaseException:
            self._refresh()
            raise
        self._refresh()
        self._rewards[:] = states.results(ONLY_ROW).returns[0]
        return int(states.to_move[0])
