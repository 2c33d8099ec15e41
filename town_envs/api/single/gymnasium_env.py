"""The Gymnasium environments, in which the user plays a solo game or one seat of a game."""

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

# Gymnasium sets `np_random_seed` to this value when the user assigns a generator to `np_random`.
ASSIGNED = -1


@contextlib.contextmanager
def drawn_seeds(generator: np.random.Generator, count: int) -> Iterator[list[int]]:
    """Draw seeds for a reset, and restore the generator's state if the reset fails."""
    before = generator.bit_generator.state
    try:
        yield generator.integers(2**63, size=count).tolist()
    except BaseException:
        generator.bit_generator.state = before
        raise


class SoloEnv(SingleGame, CopiesGeneratorLazily, gymnasium.Env[np.ndarray, Any]):  # type: ignore[override]
    """The Gymnasium environment of a solo game. Make one with `gymnasium.make`.

    Pass the game's options, `variants` and the arguments below as keywords to `gymnasium.make`. In
    a solo game, the reward of a step is the change in your score. A game is truncated only if you
    pass Gymnasium's `max_episode_steps`.

    Args:
        ruleset: The game and its options. `gymnasium.make` builds this argument from your keywords.
        render_mode: What `render` produces: `"ansi"`, `"svg"`, `"rgb_array"`, `"human"` or `None`.
        spectator: Whether `render` also shows the hidden information, such as every hand.
        on_illegal: What happens after an action that the action mask forbids. `"end"` ends the
            game, sets `info["illegal"]`, and warns the first time. Your reward for that step is -1,
            or 0 in a solo game. `"raise"` raises `ValueError` and leaves the game unchanged.
        copy: Whether `reset` and `step` return new arrays. `False` is faster, but each step then
            overwrites the observation and the action mask of the previous step. Gymnasium's
            environment checker warns about reused arrays, so pass `disable_env_checker=True`
            together with `copy=False`.

    Attributes:
        observation_space: A float32 `Box` of shape `[observation size]`, with values from 0 to 1.
        action_space: A `Discrete` space of all the actions, legal or not.
        state_space: The float32 `Box` of the vectors that `state` returns.
        seat: Your seat in the current game. In a solo game it is always 0.

    Example:
        >>> import gymnasium
        >>> env = gymnasium.make("town_envs:Town66Solo-v0")
        >>> observation, info = env.reset(seed=7)
        >>> action = env.action_space.sample(info["action_mask"])
        >>> observation, reward, terminated, truncated, info = env.step(action)
    """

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
        """Start a new game.

        In a multiplayer game, the opponents then move until it is your turn. If a game ends before
        your first move, another game is dealt.

        Args:
            seed: A non-negative integer that determines this game and the following games. With
                `None`, the environment continues its random stream. If you have assigned your own
                generator to `np_random`, a reset without a seed draws its deal from that generator.
            options: A dict that may have the key `"position"`, with a position to start from. You
                then play the current player's seat in that position, unless you fixed `seat` when
                you made the environment. Other keys are ignored.

        Returns:
            The pair `(observation, info)`, in the same form as `step` returns them.

        Raises:
            ValueError: If the seed or the position is not valid, if the game from the given
                position ends before your first move, or if 1,000 deals in a row end before your
                first move.
        """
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
        """Make your move. In a multiplayer game, the opponents then move until it is your turn.

        If an opponent raises an exception, the whole step is undone, and you can call `step` again.

        Args:
            action: An integer from the action space.

        Returns:
            The tuple `(observation, reward, terminated, truncated, info)`. The observation is
            float32 `[observation size]`, and `truncated` is always false. `info["action_mask"]` is
            int8 `[number of actions]`, with 1 for each legal action. `info["illegal"]` tells
            whether an illegal action ended the game.

        Raises:
            ValueError: If the action is outside the action space, or if the action is illegal and
                `on_illegal` is `"raise"`. A step before `reset` or after the end of the game raises
                an error that is both a `ValueError` and Gymnasium's `ResetNeeded`.
        """
        over = self._play(action) == NOBODY
        observation = self._observation.copy() if self._copy else self._observation
        return observation, self._rewards.item(self.seat), over, False, self._info()

    def showing(self, states: States, row: int, seat: int, is_dealt: bool) -> Self:
        """Make an environment that shows one game of a vector environment, for internal use.

        Args:
            states: The games of the vector environment.
            row: The index of the game to copy. The copy keeps the real hidden information.
            seat: The user's seat in that game.
            is_dealt: Whether the vector environment has been reset.

        Returns:
            A new environment with the same settings as this environment.
        """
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
        blanks: State,
        rewards: np.ndarray,
        out: np.ndarray,
        mask: np.ndarray,
        task: int,
        number: int,
        key: np.uint64,
    ) -> int:
        """Do the same as the kernel of `SingleGame`, but also move for the opponents.

        The random keys come from the seat record, so `key` is not used.
        """
        state, seat_record = states[0], seat_records[0]
        if task == MOVE and not is_legal(state, number):
            return REFUSED
        if task != SHOW:
            take_turn(
                state, log, blanks, seat_record, number if task == MOVE else kernels.DEAL, rewards
            )
        show(observation, history, state, log, seat_record.seat, out, mask)
        return int(state.to_move)

    return advance_seat


@functools.cache
def _seat_entry_point(game: Game, policies: tuple[CompiledPolicy, ...]) -> Kernel:
    state = game.rules.STATE
    kinds = kernels.SEAT_RECORD, state, np.uint32, state, np.float64, np.float32, np.int8
    arrays = (np.zeros(1, kind) for kind in kinds)
    return specialised(_advance_seat(game, *policies), *arrays, MOVE, 0, np.uint64(0))


class OneSeatEnv(SoloEnv):
    """The Gymnasium environment of a multiplayer game. Make one with `gymnasium.make`.

    You play one seat. Each step makes your move and then the opponents' moves, until you are to
    move again or the game is over. Your reward is 0 until the game ends. Pass the game's options,
    `variants` and the arguments below as keywords to `gymnasium.make`.

    Args:
        ruleset: The game and its options. `gymnasium.make` builds this argument from your keywords.
        opponents: The opponents, which you give to `gymnasium.make` with the keyword `opponent`.
            Pass one agent for all the other seats, or a list with one agent for each other seat, in
            the order of play after your seat. By default the opponent is `random`. The agents
            `random` and `greedy` move in compiled code. Every other opponent is called from Python,
            which is much slower.
        seat: Your seat. With `None`, your seat is drawn at random for each game, and
            `env.unwrapped.seat` tells you the result.
        **settings: `render_mode`, `spectator`, `on_illegal` and `copy`, as `SoloEnv` describes
            them.

    Attributes:
        seat: Your seat in the current game.

    Example:
        >>> import gymnasium
        >>> env = gymnasium.make("town_envs:Town66-v0", num_players=3, opponent="greedy")
        >>> observation, info = env.reset(seed=7)
        >>> action = env.action_space.sample(info["action_mask"])
        >>> observation, reward, terminated, truncated, info = env.step(action)
    """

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
        """Return a determinization: a copy of the environment that a search can use fairly.

        The copy keeps everything that your seat has seen. Everything else is dealt again at random,
        including the future draws. In the copy, the opponents start with empty memories, because
        their memories would reveal their real tiles.

        Args:
            seed: A non-negative integer that determines the copy's hidden tiles, its future draws
                and the opponents' random choices. With `None`, they differ on every call.

        Returns:
            A new environment without wrappers.

        Raises:
            ValueError: If the seed is not valid.
        """
        clone = super().resampled(seed)
        clone._seating.begin(ONLY_ROW)
        return clone

    def _reseeded_clone(self, states: States, key: np.uint64) -> Self:
        clone = super()._reseeded_clone(states, key)
        opponents = copy.deepcopy(self._seating.lineup.agents)
        clone._seating = Seating(states, opponents, self._seating.fixed_seat)
        # Many random generators accept only seeds of up to 32 bits.
        clone._seating.seed(int(key) >> 32)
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
            self._detach_from_game()
            self.seat = int(seating.seats[0])
            self._refresh()
            return
        seating.reseed(ONLY_ROW, seed)
        self._detach_from_game()
        try:
            seat = self._advance(DEAL, 0, 0)
        except BaseException:  # Python raises Ctrl-C only after the kernel has dealt.
            self.seat = int(seating.seats[0])
            self._refresh()
            raise
        if seat == NOBODY:
            self._to_move = None
            raise seating.never_moves_error(0)
        self.seat = self._to_move = seat
        self._forfeited = False

    def _refresh(self, seat: int | None = None) -> None:
        super()._refresh(self.seat)

    def _begin_from_drawn(self, seed: int, options: Mapping[str, Any] | None) -> None:
        # A seed in a list is cut to 32 bits before the opponents get it.
        self._begin([seed], options)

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
