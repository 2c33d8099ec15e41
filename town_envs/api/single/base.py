"""The base class of the PettingZoo and Gymnasium environments, which hold one game each."""

import functools
import operator
import warnings
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Self

import numpy as np

from town_envs.api.misuse import IllegalActions, game_is_over, not_reset_yet, reset_options
from town_envs.api.single.rendering import RENDER_MODES, Renderer
from town_envs.checks import InputError, flag, one_of, shown, whole_number
from town_envs.core import kernels
from town_envs.core.game import Game, Position, Ruleset
from town_envs.core.information import information_state
from town_envs.core.layout import Layout
from town_envs.core.observing import show
from town_envs.core.outcome import MAX_SEATS, play_with_rewards, start_variant
from town_envs.core.rng import derive, derive_keys, seed_key
from town_envs.core.state import NOBODY, is_legal, is_over
from town_envs.core.states import IllegalMoveError, States
from town_envs.jit import Kernel, State, kernel, specialised

ONLY_ROW = np.zeros(1, np.int64)
MOVE, DEAL, SHOW = range(3)
REFUSED = NOBODY - 1
_PLAIN_INTEGERS = frozenset({int, np.int64})
_SEATS = np.arange(MAX_SEATS)[:, None]


@kernel
def _advance_one(game: Game) -> Kernel:
    rules, observation, history = game.rules, game.observation, game.history

    def advance_one(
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
        """Carry out a task, write the observation and mask, and return the current player.

        `number` is the action for `MOVE`, the index of the deal for `DEAL`, and the observing seat
        for `SHOW`.
        """
        state = states[0]
        if task == DEAL:
            state.rng_key = derive(derive(key, 0), number)
            start_variant(rules, state, blanks)
            history.begin(state, log)
        elif task == MOVE and is_legal(state, number):
            play_with_rewards(rules, history, state, log, number, rewards)
        elif task == MOVE:
            return REFUSED
        seat = number if task == SHOW else 0 if is_over(state) else state.to_move
        show(observation, history, state, log, seat, out, mask)
        return int(state.to_move)

    return advance_one


@functools.cache
def _entry_point(game: Game) -> Kernel:
    kinds = game.rules.STATE, np.uint32, game.rules.STATE, np.float64, np.float32, np.int8
    arrays = (np.zeros(1, kind) for kind in kinds)
    return specialised(_advance_one(game), *arrays, MOVE, 0, np.uint64(0))


@functools.cache
def _resampler(game: Game) -> Kernel:
    states, keys = States(game.ruleset(), 1), np.zeros(1, np.uint64)
    return specialised(
        kernels.resample(game), states.records, states.logs, ONLY_ROW, ONLY_ROW, keys
    )


class _GameToken:
    """Identifies one game. An agent keeps its memory of the game while the token exists."""


class SingleGame:
    """The methods that the PettingZoo and Gymnasium environments both have.

    If the environment has wrappers, call these methods on `env.unwrapped`. The methods that need a
    game raise `ValueError` if you call them before `reset`.

    `copy.deepcopy` and `pickle` make an exact copy of the environment, with the same hidden tiles
    and the same future draws. A search in an exact copy would cheat, so use `resampled` for search.

    Args:
        ruleset: The game and its options.
        render_mode: What `render` produces: `"ansi"`, `"svg"`, `"rgb_array"`, `"human"` or `None`.
        spectator: Whether `render` also shows the hidden information.
        on_illegal: Whether an illegal action raises an error (`"raise"`) or ends the game
            (`"end"`).
        copy: Whether each step returns new arrays, instead of overwriting the previous arrays.

    Attributes:
        render_mode: The render mode that the environment was made with.
        spectator: Whether `render` also shows the hidden information.
    """

    # The attributes that `_clone` shares or copies itself. `__deepcopy__` makes an ordinary deep
    # copy of every other attribute.
    _CLONED = frozenset(
        {"ruleset", "states", "render_mode", "spectator", "state_space", "_copy", "_kernel"}
        | {"_illegal_actions", "_action_count", "_key", "_deals", "_to_move", "_forfeited"}
        | {"_observation", "_mask", "_rewards", "game_token"}
    )

    def __init__(
        self,
        ruleset: Ruleset,
        render_mode: str | None,
        spectator: bool,
        on_illegal: str,
        copy: bool = True,
    ) -> None:
        self.ruleset = ruleset
        self.states = States(ruleset, 1)
        self.render_mode = render_mode
        if render_mode is not None:
            self.render_mode = one_of("render_mode", render_mode, RENDER_MODES)
        self.spectator = flag("spectator", spectator)
        self._copy = flag("copy", copy)
        self._illegal_actions = IllegalActions(on_illegal)
        self._action_count = ruleset.action_count
        self._key, self._deals = seed_key(None, "deals"), 0
        self._to_move: int | None = None
        self._forfeited = False
        # A copy of the environment shares this token until the copy is reset.
        self.game_token = _GameToken()
        # The compiled call that makes a move also fills these arrays for the next player.
        self._observation = np.zeros(ruleset.layout.size, np.float32)
        self._mask = np.zeros(ruleset.action_count, np.int8)
        self._rewards = np.zeros(ruleset.num_players)

    @property
    def observation_layout(self) -> Layout:
        """The fields of an observation, by name.

        Each field has `start`, `stop`, `shape` and a method `of(vectors)`. Printing the layout
        gives a table of the fields.
        """
        return self.ruleset.layout

    @property
    def options(self) -> dict[str, Any]:
        """A dict of all the game's options, including the options that have default values."""
        return self.states.ruleset_of(0).option_values()

    def position(self) -> Position:
        """Return the whole position, including the hidden information.

        Positions are meant for tools and tests. An agent that reads the real position would cheat.

        Returns:
            A dict that can be written as JSON. To start a game from the position, call
            `reset(options={"position": position})`.
        """
        return self.started().position(0)

    def observation(self) -> np.ndarray:
        """Return the observation of the current player, or in Gymnasium of your own seat.

        Returns:
            A new float32 array `[observation size]`, with values from 0 to 1.
        """
        self.started()
        return self._view_of(self._viewer())[0]

    def action_masks(self) -> np.ndarray:
        """Return the action mask of the current player. `MaskablePPO` calls this method.

        Returns:
            A new bool array `[number of actions]`, which is true for each legal action. All entries
            are false when the game is over.
        """
        self.started()
        return self._mask.astype(np.bool_)

    def legal_moves(self) -> dict[int, str]:
        """Return the legal actions of the current player, with their names.

        Returns:
            A dict from each legal action to the move's name. The dict is empty when the game is
            over.
        """
        return self.started().legal_moves(0)

    def action_name(self, action: int) -> str:
        """Return the name of a legal action.

        Args:
            action: An action that is legal now.

        Returns:
            The move's name, such as `"place E4 1,0"`.

        Raises:
            ValueError: If the action is illegal.
        """
        return self.started().action_name(0, self._checked(action))

    def action_id(self, name: str) -> int:
        """Return the action number of a legal move.

        Args:
            name: The move's name, as `action_name` and `legal_moves` return it.

        Returns:
            The action.

        Raises:
            ValueError: If no legal move has this name.
        """
        return self.started().action_id(0, name)

    def scores(self) -> list[int]:
        """Return the current score of each seat.

        Returns:
            A list with one integer for each seat, in seat order.
        """
        scores: list[int] = self.started().results(ONLY_ROW).scores[0].tolist()
        return scores

    def ranks(self) -> list[int]:
        """Return the current rank of each seat.

        Returns:
            For each seat, the number of seats that are ahead of it. Rank 0 is first place, and
            seats that tie have the same rank.
        """
        ranks: list[int] = self.started().results(ONLY_ROW).ranks[0].tolist()
        return ranks

    def state(self, seat: int = 0) -> np.ndarray:
        """Return a seat's observation followed by all the hidden information.

        Use this vector as the input of a centralised critic, or as a target for predicting hidden
        tiles.

        Args:
            seat: The seat whose observation the vector starts with.

        Returns:
            A float32 vector that belongs to `state_space`.

        Raises:
            ValueError: If the seat does not exist.
        """
        vector: np.ndarray = self.started().reveal(ONLY_ROW, _SEATS[self._seat(seat)])[0]
        return vector

    def information_state(self, seat: int | None = None) -> str:
        """Return everything that a seat has seen in this game, as text.

        Two games give the same text exactly when the seat cannot tell the games apart. The text can
        therefore be the key in a tabular method such as CFR. If the game started from a loaded
        position, the text starts at that position.

        Args:
            seat: The seat. By default it is the current player's seat, or in Gymnasium your own
                seat.

        Returns:
            Text whose first line is the seat's view of the first position. Each further line is one
            move, together with the draws that the seat saw.

        Raises:
            ValueError: If the seat does not exist, or if a game that you added has hidden
                information and its `notation.py` has no `move_seen_by_others`.
        """
        states = self.started()
        return information_state(states, 0, self._viewer() if seat is None else self._seat(seat))

    def resampled(self, seed: int | None = None) -> Self:
        """Return a determinization: a copy of the environment that a search can use fairly.

        The copy keeps everything that the current player has seen. Everything else is dealt again
        at random, including the future draws. This environment does not change. If this environment
        has `render_mode="human"`, the copy has no render mode.

        Args:
            seed: A non-negative integer that determines the copy's hidden tiles, its future draws
                and the samples of its action space. With `None`, they differ on every call.

        Returns:
            A new environment of the same class, without wrappers.

        Raises:
            ValueError: If the seed is not valid.

        Example:
            >>> from town_envs import town66_v0
            >>> env = town66_v0.env()
            >>> env.reset(seed=1)
            >>> guess = env.resampled(seed=2)
            >>> bool((guess.observation() == env.observation()).all())
            True
            >>> guess.position()["hands"][1] == env.position()["hands"][1]
            False
        """
        states, key = self.started().copy(), seed_key(seed, "resample")
        seats, keys = _SEATS[self._viewer()], np.array([key])
        _resampler(states.game)(states.records, states.logs, ONLY_ROW, seats, keys)
        return self._reseeded_clone(states, key)

    def determinized_copy(self, states: States, row: int, key: np.uint64) -> Self:
        """Make an environment that holds a determinization of another game, for internal use.

        Args:
            states: An array of games.
            row: The index of the game to copy and resample.
            key: The random key that determines the sample.

        Returns:
            A new environment with the same settings as this environment.
        """
        clone = self._reseeded_clone(states.copies(np.array([row])), seed_key(int(key), "resample"))
        clone.states.resample(ONLY_ROW, np.array([clone._key]))
        clone._refresh()
        return clone

    def render(self) -> Any:
        """Show the game as the current player sees it, or in Gymnasium as your own seat sees it.

        If the environment was made with `spectator=True`, the hidden information is shown too. The
        modes `"rgb_array"` and `"human"` need the extra `render`.

        Returns:
            A value that depends on `render_mode`. `"ansi"` gives text, `"svg"` gives an SVG
            document as a string, and `"rgb_array"` gives a uint8 array `[height, width, 3]`.
            `"human"` shows the game in a window, or prints it if no window can be opened, and gives
            `None`. Without a render mode, the method warns and gives `None`.
        """
        if self.render_mode is None:
            warnings.warn("render() needs a render_mode, such as 'ansi'", stacklevel=2)
            return None
        return self._renderer.render(self.started(), None if self.spectator else self._viewer())

    def close(self) -> None:
        """Close the window that `render_mode="human"` opened, if there is one."""
        if renderer := vars(self).pop("_renderer", None):
            renderer.close()

    def started(self) -> States:
        """Return the internal array that holds the game, for use by this package's agents.

        Returns:
            The game itself, not a copy.

        Raises:
            ValueError: If the environment has not been reset.
        """
        if self._to_move is None:
            raise not_reset_yet()
        return self.states

    def _repr_svg_(self) -> str | None:
        """Return the picture that a notebook shows. It does not depend on the render mode."""
        if self._to_move is None or not self.ruleset.game.has_module("drawing"):
            return None
        seat = None if self.spectator else self._viewer()
        return str(Renderer(self.ruleset.game, "svg").render(self.states, seat))

    def __getstate__(self) -> dict[str, Any]:
        made_on_demand = ("_renderer", "_kernel", "_advance")
        return {name: value for name, value in vars(self).items() if name not in made_on_demand}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone = memo[id(self)] = self._clone(self.states.copy())
        memo[id(self.states)] = clone.states
        for name in vars(clone).keys() - self._CLONED:
            vars(clone)[name] = deepcopy(vars(clone)[name], memo)
        return clone

    @functools.cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.ruleset.game, str(self.render_mode))

    @functools.cached_property
    def _kernel(self) -> Kernel:
        return _entry_point(self.ruleset.game)

    def _advance(self, task: int, number: int, key: Any) -> int:
        """Call the kernel with this environment's arrays.

        The first call replaces this method with the bound kernel, so that later calls are faster.
        """
        self._advance = self._bound_kernel()  # type: ignore[method-assign]
        return int(self._advance(task, number, key))

    def _bound_kernel(self) -> Kernel:
        return functools.partial(self._kernel, *self._kernel_arrays())

    def _kernel_arrays(self) -> tuple[np.ndarray, ...]:
        states = self.states
        return (
            states.records,
            states.logs[0],
            states.blanks,
            self._rewards,
            self._observation,
            self._mask,
        )

    def _view_of(self, seat: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a new observation and action mask for a seat that has already been validated."""
        view = self._observation.copy(), self._mask.copy()
        states = self.started()
        self._kernel(
            states.records, states.logs[0], states.blanks, self._rewards, *view, SHOW, seat, 0
        )
        return view

    def _viewer(self) -> int:
        raise NotImplementedError

    def _seat(self, seat: object) -> int:
        return whole_number("seat", seat, 0, len(self._rewards) - 1)

    def _clone(self, states: States) -> Self:
        """Return a copy that holds `states`, and that shares nothing that a move changes."""
        clone = object.__new__(type(self))
        own = clone.__dict__ = vars(self).copy()
        own.pop("_advance", None)
        own.pop("_renderer", None)
        clone.states, clone._rewards = states, self._rewards.copy()
        clone._observation, clone._mask = self._observation.copy(), self._mask.copy()
        return clone

    def _reseeded_clone(self, states: States, key: np.uint64) -> Self:
        """Return a clone whose future deals and random choices come from `key`."""
        clone = self._clone(states)
        clone._key, clone._deals = key, 0
        if self.render_mode == "human":  # A search must not display every move that it tries.
            clone.render_mode = None
        return clone

    def _begin(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        """Deal a new game, or load the position that `options` holds."""
        key, number = (self._key, self._deals) if seed is None else (seed_key(seed, "deals"), 0)
        if options is not None and "position" in reset_options(options):
            rng_key = derive_keys(derive_keys(key, ONLY_ROW), np.array([number]))[0]
            self.states.load(0, options["position"], rng_key)
            self._detach_from_game()
            self._refresh()
        else:
            self._detach_from_game()
            self._to_move = self._advance(DEAL, number, key)
            self._forfeited = False
        self._key, self._deals = key, number + 1

    def _detach_from_game(self) -> None:
        """Give the next game its own token, and its own arrays if `copy` is false.

        New arrays are needed because Gymnasium's vector environments keep the last observation of a
        game while they reset the environment.
        """
        self.game_token = _GameToken()
        if not self._copy:
            self._observation, self._mask = self._observation.copy(), self._mask.copy()
            vars(self).pop("_advance", None)

    def _refresh(self, seat: int | None = None) -> None:
        """Update the cached observation, mask and seat after a direct change to `self.states`."""
        seat = max(self.states.to_move[0], 0) if seat is None else seat
        self._to_move = self._advance(SHOW, self._seat(seat), 0)
        self._forfeited = bool(self.states.records["offender"][0] != NOBODY)

    def _play(self, action: Any) -> int:
        """Make a move, write its rewards to `_rewards`, and return the next player."""
        try:
            is_plain = type(action) in _PLAIN_INTEGERS
            to_move: int = self._advance(MOVE, action, 0) if is_plain else REFUSED
        except OverflowError:
            to_move = REFUSED
        except BaseException:  # Python raises Ctrl-C only after the kernel has made the move.
            if self._to_move is not None:
                self._to_move = int(self.states.to_move[0])
            raise
        if to_move == REFUSED:
            return self._play_with_checks(action)
        self._to_move = to_move
        return to_move

    def _play_with_checks(self, action: Any) -> int:
        if self._to_move is None or self._to_move == NOBODY:
            raise not_reset_yet() if self._to_move is None else game_is_over()
        number = self._checked(action)
        to_move: int = self._advance(MOVE, number, 0)
        if to_move != REFUSED:
            self._to_move = to_move
            return to_move
        if not self._illegal_actions.end_the_game:
            raise self.states.illegal_move(0, number)
        self._illegal_actions.warn_once()
        self._rewards[:] = self.states.play(ONLY_ROW, np.array([number]), forfeit=True)[0]
        self._refresh()
        return NOBODY

    def _checked(self, action: Any) -> int:
        try:
            number = operator.index(action)
        except TypeError:
            number = None
        if number is None or action is True or action is False:
            raise InputError(f"an action must be an integer, not {shown(action)}")
        if not 0 <= number < self._action_count:
            raise IllegalMoveError(
                f"action {shown(action)} is outside the action space "
                f"(0 to {self._action_count - 1})"
            )
        return number
