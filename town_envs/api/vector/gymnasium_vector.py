"""The Gymnasium vector environment, in which the user plays one seat in each of many games."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from town_envs.api.misuse import reset_options
from town_envs.api.opponents.seating import Seating
from town_envs.api.single.gymnasium_env import ASSIGNED, drawn_seeds
from town_envs.api.spaces import Discrete
from town_envs.api.vector.base import SeatedBatch
from town_envs.api.vector.kernels import ILLEGAL, TERMINATED, TRUNCATED
from town_envs.checks import InputError, listed, shown, whole_number

Info = dict[str, Any]


class VectorGames(SeatedBatch, VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """The Gymnasium vector environment. Make one with `gymnasium.make_vec`.

    You play one seat in each of many games. The step that ends a game returns the game's last
    observation and an action mask of zeros. The next step ignores your action for that game, gives
    a reward of 0, and returns the first observation of a new game. Gymnasium's vector wrappers
    expect this order.

    Pass `num_envs`, the game's options, `variants` and the arguments below as keywords to
    `gymnasium.make_vec`. The keywords `copy` and `disable_env_checker` are accepted and have no
    effect.

    Args:
        seating: The games and their opponents. `gymnasium.make_vec` builds this argument from your
            keywords, which may include `opponent` and `seat`, as `OneSeatEnv` describes them.
        on_illegal: What happens after an action that the action mask forbids. `"end"` ends that
            game, sets its entry in `infos["illegal"]`, and warns the first time. `"raise"` raises
            `ValueError` and leaves all the games unchanged.
        **settings: The following keyword arguments.

    Keyword Args:
        render_mode: What `render` produces for each game: `"ansi"`, `"svg"`, `"rgb_array"` or
            `None`. The mode `"human"` is refused.
        spectator: Whether `render` also shows the hidden information.
        max_episode_steps: The number of your moves after which a game is truncated. By default
            there is no limit.
        dtype: The dtype of the observations, `np.float32` (the default) or `np.uint8`. A uint8
            observation holds `round(255 * value)`. The opponents always get float32.

    Attributes:
        num_envs: The number of games.
        single_observation_space: The `Box` of one game's observations.
        single_action_space: The `Discrete` space of one game's actions.
        observation_space: The space of the observations of all the games together.
        action_space: The space of the actions of all the games together.
        observation_layout: The fields of an observation, by name.

    Example:
        >>> import gymnasium
        >>> envs = gymnasium.make_vec("town_envs:Town66Solo-v0", num_envs=16)
        >>> observations, infos = envs.reset(seed=0)
        >>> actions = envs.unwrapped.sample_actions()
        >>> observations, rewards, terminated, truncated, infos = envs.step(actions)
        >>> infos["action_mask"].shape
        (16, 252)
    """

    _restarts_at_once = False

    def __init__(self, seating: Seating, on_illegal: str = "end", **settings: Any) -> None:
        super().__init__(seating, on_illegal, **settings)
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, **self._metadata()}
        self.num_envs = len(self.states)
        self.single_observation_space = self._observation_space
        self.single_action_space = Discrete(self.states.ruleset.action_count)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        """Start new games.

        Args:
            seed: One non-negative integer for all the games, or a list with one seed for each game.
                With one seed, each game's random stream is a hash of the seed and the game's index,
                so different seeds share no deals. With `None`, the games continue their random
                streams.
            options: A dict with two optional keys. `"position"` is a position from which every
                restarted game begins. `"reset_mask"` is bool `[num_envs]`, and selects the games to
                restart. The games that are not selected keep their positions and their future
                deals.

        Returns:
            The pair `(observations, infos)`, in the same form as `step` returns them.

        Raises:
            ValueError: If a seed, the position or the reset mask is not valid.
        """
        given = reset_options(options)
        restarting = self._reset_mask(given.get("reset_mask", np.ones(self.num_envs, np.bool_)))
        rows = self._rows[restarting]
        if isinstance(seed, list | tuple) or getattr(seed, "ndim", 0) > 0:
            each = listed("seed", seed, self.num_envs, self.num_envs)
            seeds = [None if own is None else whole_number("seed", own, 0) for own in each]
            self._restart(rows, [seeds[row] for row in rows], given)
        elif seed is not None:
            seed = whole_number("seed", seed, 0)
            self._restart(rows, seed, given)
            if restarting.all():
                VectorEnv.reset(self, seed=seed)
        elif self._np_random_seed == ASSIGNED:
            with drawn_seeds(self.np_random, len(rows)) as drawn:
                self._restart(rows, drawn, given)
        else:
            self._restart(rows, None, given)
        observations, masks = self._observe(self._rows)
        return observations, self._info(masks, np.zeros(self.num_envs, np.bool_))

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Make your move in each game, and then let the opponents move until it is your turn.

        If an action is refused or an opponent raises an exception, no game changes.

        Args:
            actions: Integers `[num_envs]`. Your action in each game.

        Returns:
            The tuple `(observations, rewards, terminated, truncated, infos)`. The observations are
            float32 or uint8 `[num_envs, observation size]`, the rewards are float32 `[num_envs]`,
            and `terminated` and `truncated` are bool `[num_envs]`. `infos["action_mask"]` is int8
            `[num_envs, number of actions]`. `infos["illegal"]` is bool `[num_envs]`, and tells
            whether an illegal action ended the game.

        Raises:
            ValueError: If `actions` has the wrong shape or dtype, if an action is outside the
                action space, or if an action is illegal and `on_illegal` is `"raise"`.
        """
        observations, masks, rewards, flags, _ = self._step(actions)
        info = self._info(masks, flags[ILLEGAL])
        return observations, rewards, flags[TERMINATED], flags[TRUNCATED], info

    def render(self) -> tuple[Any, ...] | None:
        """Render every game as your seat sees it.

        Returns:
            A tuple with one text or picture for each game, as `render_mode` chooses. Without a
            render mode, the method warns and returns `None`.
        """
        if self.render_mode is None:
            warnings.warn("render() needs a render_mode, such as 'ansi'", stacklevel=2)
            return None
        return self.call("render")

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of each game, or read an attribute, as if each game were an environment.

        Only methods that look at a game are available, such as `legal_moves`, `scores`, `position`
        and `state`. You cannot call `step` or `resampled` in this way.

        Args:
            name: The name of the method or attribute.
            *args: The method's arguments.
            **kwargs: The method's keyword arguments.

        Returns:
            A tuple with one result for each game.

        Raises:
            AttributeError: If the games do not offer this name.
        """
        rows = range(self.num_envs)
        values = self._attributes(name, rows)
        return tuple(self._call(name, rows, *args, **kwargs) if callable(values[0]) else values)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Read an attribute of each game. If the attribute is a method, call the method.

        Args:
            name: The attribute's name, such as `"seat"`.

        Returns:
            A tuple with one value for each game.

        Raises:
            AttributeError: If the games do not offer this name.
        """
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Store a value for each game, which `get_attr` then returns.

        Storing a value does not change any setting of the games.

        Args:
            name: The name to store the values under.
            values: One value for all the games, or a list or tuple with one value for each game.

        Raises:
            ValueError: If a list or tuple does not have one value for each game.
        """
        if isinstance(values, list | tuple):
            values = listed("values", values, self.num_envs, self.num_envs)
        else:
            values = [values] * self.num_envs
        self._set_attributes(name, dict(enumerate(values)))

    def _reset_mask(self, given: object) -> np.ndarray:
        mask = np.asarray(given)
        if mask.shape != self._rows.shape or mask.dtype != np.bool_:
            raise InputError(f"reset_mask must be {self.num_envs} bools, not {shown(mask)}")
        return mask

    def _info(self, masks: np.ndarray, illegal: np.ndarray) -> Info:
        everywhere = np.empty(self.num_envs, np.bool_)
        everywhere.fill(True)
        return {
            "action_mask": masks,
            "_action_mask": everywhere,
            "illegal": illegal,
            "_illegal": everywhere.copy(),
        }
