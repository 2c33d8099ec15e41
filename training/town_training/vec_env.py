"""A Stable-Baselines3 `VecEnv` that steps many games in compiled code."""

import time
import warnings
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from town_envs.api.misuse import reset_options
from town_envs.api.opponents.seating import Seating
from town_envs.api.spaces import Discrete
from town_envs.api.vector.base import SeatedBatch
from town_envs.api.vector.kernels import DONE
from town_envs.checks import listed, whole_number
from town_envs.registration import make_seating, split_settings

Info = dict[str, Any]


class TownVecEnv(SeatedBatch, VecEnv):
    """A Stable-Baselines3 `VecEnv` in which you play one seat in each of `num_envs` games.

    Make one with `make_vec_env`. Each step plays your move in every game, and then the opponents'
    moves until it is your turn again. A game that ends is restarted within the same step, so the
    step returns the first observation of the new game.

    The `info` dicts that a step returns are empty, except for the games that have just ended. Get
    the action masks from `action_masks()`.

    Attributes:
        num_envs: The number of games.
        observation_space: The `Box` space of one game's observation.
        action_space: The `Discrete` space of one game's actions.
        observation_layout: The named fields of the observation vector.
    """

    _restarts_at_once = True

    def __init__(
        self, seating: Seating, on_illegal: str = "end", seed: int | None = None, **settings: Any
    ) -> None:
        SeatedBatch.__init__(self, seating, on_illegal, **settings)
        actions = Discrete(self.states.ruleset.action_count)
        VecEnv.__init__(self, len(self.states), self._observation_space, actions)
        self.metadata = self._metadata()
        self._next_seed = None if seed is None else whole_number("seed", seed, 0)
        self._actions: Any = None
        self._made_at = time.time()

    def seed(self, seed: int | None = None) -> list[int]:
        """Set the seed that the next `reset` uses.

        Each game's random stream is derived from this one seed by hashing. Unlike in `DummyVecEnv`,
        the seeds `s` and `s + 1` therefore share no games.

        Args:
            seed: A whole number that is 0 or more. If None, a seed is drawn from NumPy's global
                generator.

        Returns:
            A list that repeats the seed `num_envs` times.
        """
        if seed is None:
            seed = int(np.random.randint(2**32, dtype=np.uint32))
        self._next_seed = whole_number("seed", seed, 0)
        return [self._next_seed] * self.num_envs

    def set_options(self, options: list[Info] | Info | None = None) -> None:
        """Set the options that the next `reset` uses.

        Args:
            options: One dict for all games, or a list with one dict for each game. The key
                `position` gives a position to start from. Other keys are ignored.
        """
        if isinstance(options, list | tuple):
            each = listed("options", options, self.num_envs, self.num_envs)
            super().set_options([dict(reset_options(own)) for own in each])
        else:
            super().set_options(dict(reset_options(options)))

    def reset(self) -> np.ndarray:
        """Start a new game in every environment.

        Returns:
            The first observations, as an array `[num_envs, observation_size]`. The array is
            float32, unless `make_vec_env` was given another `dtype`.
        """
        self._restart(self._rows, self._next_seed, self._options)
        self._next_seed = None
        self._reset_options()
        observations, self._first_masks[:] = self._observe(self._rows)
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        """Store the actions that the next `step_wait` plays. `step(actions)` calls both methods.

        Args:
            actions: An integer array `[num_envs]`, with one action for each game.
        """
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Play the actions that were given to `step_async`, and then the opponents' moves.

        Returns:
            A tuple `(observations, rewards, dones, infos)`. `observations` is
            `[num_envs, observation_size]`, `rewards` is float32 `[num_envs]`, and `dones` is bool
            `[num_envs]`. `infos` has one dict for each game, which is empty unless the game has
            just ended. The dict of an ended game has the keys `terminal_observation`,
            `TimeLimit.truncated`, `episode` and `illegal`. `episode` has the same form as in
            Stable-Baselines3's `Monitor`. `illegal` is true if an illegal action ended the game.

        Raises:
            ValueError: If an action is outside the action space, or if an action is illegal and
                `on_illegal` is `"raise"`. The games are then left unchanged.
        """
        observations, _, rewards, flags, lasts = self._step(self._actions)
        dones = flags[DONE]
        ended = dones.nonzero()[0]
        infos: list[Info] = [{} for _ in range(self.num_envs)]
        seconds = time.time() - self._made_at
        columns = [column[ended].tolist() for column in self._episode_columns()]
        ends = zip(ended.tolist(), *columns, lasts, strict=True)
        for row, episode_return, moves, terminated, illegal, last in ends:
            infos[row] = {
                "terminal_observation": last,
                "TimeLimit.truncated": not terminated,
                "episode": {"r": episode_return, "l": moves, "t": seconds},
                "illegal": illegal,
            }
        return observations, rewards, dones, infos

    def _episode_columns(self) -> tuple[np.ndarray, ...]:
        """Return the episode statistics by column, which is several times faster than by record."""
        stats = self._episode_stats
        return stats["cumulative_reward"], stats["moves"], stats["terminated"], stats["illegal"]

    @property
    def reset_infos(self) -> list[Info]:
        """A list with the `info` dict from the start of each current game.

        Each dict has the keys `action_mask` and `illegal`. The list is built only when you read
        this property, because building it in every step would be slow.
        """
        if not self._started:
            return [{} for _ in range(self.num_envs)]
        return [{"action_mask": mask, "illegal": False} for mask in self._first_masks.copy()]

    @reset_infos.setter
    def reset_infos(self, _: list[Info]) -> None:
        """Ignore the empty dicts that the constructor of `VecEnv` assigns."""

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        """Call a method of the single environment on each of the chosen games.

        Args:
            method_name: `"reset"`, or the name of a method that only reads a game, such as
                `"action_masks"`, `"legal_moves"`, `"position"` or `"render"`. The methods `step`
                and `resampled` are not available.
            *args: The method's positional arguments.
            indices: The index of one game, or a list of indices. The default is all games.
            **kwargs: The method's keyword arguments.

        Returns:
            A list with the result for each chosen game. For `"action_masks"`, the result is one
            bool array `[games, num_actions]`.

        Raises:
            AttributeError: If the method is not available.
        """
        if method_name == "action_masks":
            masks = self.action_masks()
            return masks if indices is None else masks[self._indexed(indices)]
        if method_name == "reset":
            return self._reset_some(np.array(self._indexed(indices), np.int64), *args, **kwargs)
        return self._call(method_name, self._indexed(indices), *args, **kwargs)

    def _reset_some(
        self, rows: np.ndarray, *, seed: int | None = None, options: Info | None = None
    ) -> list[tuple[np.ndarray, Info]]:
        seed = None if seed is None else whole_number("seed", seed, 0)
        self._restart(rows, [seed] * len(rows), reset_options(options))
        observations, masks = self._observe(rows)
        return [
            (observation, {"action_mask": mask, "illegal": False})
            for observation, mask in zip(observations, masks, strict=True)
        ]

    def has_attr(self, attr_name: str) -> bool:
        """Check whether the games have an attribute.

        Args:
            attr_name: The attribute's name.

        Returns:
            True if `get_attr` can read the attribute.
        """
        # MaskablePPO asks before every rollout, so this must not visit every game.
        return attr_name == "action_masks" or super().has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Read an attribute of each of the chosen games, such as `seat` or `options`.

        Args:
            attr_name: The attribute's name.
            indices: The index of one game, or a list of indices. The default is all games.

        Returns:
            A list with the attribute's value for each chosen game.

        Raises:
            AttributeError: If there is no such attribute.
        """
        return self._attributes(attr_name, self._indexed(indices))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Store a value that `get_attr` will return.

        Args:
            attr_name: The attribute's name.
            value: The value to store.
            indices: The index of one game, or a list of indices. A value that is stored for chosen
                games does not change how those games are played. By default, the attribute is set
                on the vector environment itself.
        """
        if indices is None:
            self._own_attributes.pop(attr_name, None)
            setattr(self, attr_name, value)
        else:
            self._set_attributes(attr_name, dict.fromkeys(self._indexed(indices), value))

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Check whether the games behave as if they were inside a Gymnasium wrapper.

        Args:
            wrapper_class: The wrapper's class.
            indices: The index of one game, or a list of indices. The default is all games.

        Returns:
            A list with one bool for each chosen game. The values are true only for
            Stable-Baselines3's `Monitor`, because the `info` of an ended game has the `episode`
            entry that a `Monitor` would add.
        """
        return [wrapper_class is Monitor] * len(self._indexed(indices))

    def get_images(self) -> list[np.ndarray | None]:
        """Draw a picture of every game.

        Returns:
            A list with one uint8 array `[height, width, 3]` for each game. If `render_mode` is not
            `"rgb_array"`, the method gives a warning and returns a list of None.
        """
        if self.render_mode != "rgb_array":
            warnings.warn("get_images() needs render_mode='rgb_array'", stacklevel=2)
            return [None] * self.num_envs
        return self._call("render", range(self.num_envs))

    def close(self) -> None:
        """Do nothing, because this environment holds no processes, files or windows."""

    def _indexed(self, indices: VecEnvIndices) -> list[int]:
        games = range(self.num_envs)
        return [games[index] for index in self._get_indices(indices)]


def make_vec_env(
    game: str,
    num_envs: int = 1,
    *,
    seed: int | None = None,
    on_illegal: str = "end",
    **settings: Any,
) -> TownVecEnv:
    """Make a Stable-Baselines3 `VecEnv` in which you play one seat in each of many games.

    Args:
        game: The game's name: `"town66"`, `"town66_solo"`, `"town_builders"` or the name of a
            registered game.
        num_envs: The number of games that are played at the same time.
        seed: The seed for the first `reset`. If None, the games differ on every run.
        on_illegal: What an illegal action does. With `"end"`, the action ends that game. With
            `"raise"`, the step raises `ValueError`.
        **settings: The game's options, such as `num_players=3`, and the following keyword
            arguments.

    Keyword Args:
        opponent: The agent that plays all the other seats, or a list with one agent for each other
            seat. The default is `"random"`.
        seat: The seat that you play. By default, your seat is drawn at random for each game.
        dtype: The dtype of the observations: `np.float32` (the default) or `np.uint8`.
        max_episode_steps: The number of your moves after which a game is truncated. By default
            there is no limit.
        render_mode: The form in which the games are drawn: `"ansi"`, `"svg"` or `"rgb_array"`.
        spectator: Whether the drawings also show the hidden tiles.

    Returns:
        The vector environment. Call its `reset` before the first step.

    Raises:
        ValueError: If the game, an option or a setting is invalid, or if the games would not fit in
            memory.

    Example:
        >>> import town_training
        >>> envs = town_training.make_vec_env("town66", num_envs=8, seed=0, opponent="greedy")
        >>> observations = envs.reset()
        >>> observations, rewards, dones, infos = envs.step(envs.sample_actions())
        >>> rewards.shape
        (8,)
    """
    of_the_batch, of_the_games = split_settings(settings)
    return TownVecEnv(
        make_seating(game, num_envs, **of_the_games), on_illegal, seed, **of_the_batch
    )
