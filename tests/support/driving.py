"""One way to drive the three single environments, by move name and through public calls only."""

import gymnasium
import numpy as np

from town_envs import town66_v0, town_builders_v0

GAMES = ("town66", "town66_solo", "town_builders")


def make_driver(game, **options):
    """A driver for a new environment of `game`. Call `reset` before anything else."""
    if game == "town66_solo":
        return SoloDriver(gymnasium.make("town_envs:Town66Solo-v0", **options))
    module = {"town66": town66_v0, "town_builders": town_builders_v0}[game]
    return MultiplayerDriver(module.env(**options))


class Driver:
    def __init__(self, env):
        self.env = env

    def reset(self, seed=None, position=None):
        """Deal a game, or load `position`. Returns the table."""
        self._reset(seed, None if position is None else {"position": position})
        return self

    def play(self, move):
        """Make the named move. Returns what it paid each seat."""
        return self._step(self.env.unwrapped.action_id(move))

    def legal_moves(self):
        """The sorted names of the actions that the mask allows."""
        actions = np.flatnonzero(self.action_mask())
        return sorted(self.env.unwrapped.action_name(int(action)) for action in actions)

    def position(self):
        return self.env.unwrapped.position()

    def scores(self):
        return list(self.env.unwrapped.scores())

    def ranks(self):
        return list(self.env.unwrapped.ranks())


class MultiplayerDriver(Driver):
    def _reset(self, seed, options):
        self.env.reset(seed=seed, options=options)

    def _step(self, action):
        self.env.step(action)
        return [float(self.env.rewards[agent]) for agent in self.env.possible_agents]

    def is_over(self):
        assert not any(self.env.truncations.values()), "no game is ever truncated"
        terminated = {self.env.terminations[agent] for agent in self.env.possible_agents}
        assert len(terminated) == 1, "all seats terminate together"
        return terminated.pop()

    def to_move(self):
        return None if self.is_over() else self.env.possible_agents.index(self.env.agent_selection)

    def action_mask(self):
        return self.env.observe(self.env.agent_selection)["action_mask"]

    def observations(self):
        """Each seat's observation, as the environment gives it."""
        return [self.env.observe(agent) for agent in self.env.possible_agents]

    def observation_spaces(self):
        return [self.env.observation_space(agent) for agent in self.env.possible_agents]


class SoloDriver(Driver):
    def _reset(self, seed, options):
        self._observation, self._info = self.env.reset(seed=seed, options=options)
        self._terminated = False

    def _step(self, action):
        self._observation, reward, self._terminated, truncated, self._info = self.env.step(action)
        assert not truncated, "no game is ever truncated"
        return [float(reward)]

    def is_over(self):
        return bool(self._terminated)

    def to_move(self):
        return None if self.is_over() else 0

    def action_mask(self):
        return self._info["action_mask"]

    def observations(self):
        return [self._observation]

    def observation_spaces(self):
        return [self.env.observation_space]
