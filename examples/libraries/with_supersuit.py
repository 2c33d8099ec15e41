"""SuperSuit: use its observation wrappers, after removing the action mask from the observation."""

import gymnasium
import numpy as np
import supersuit
from pettingzoo.utils import BaseWrapper

from town_envs import town66_v0, town_builders_v0


class VectorOnly(BaseWrapper):
    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.env.observation_space(agent)["observation"]

    def observe(self, agent: str) -> np.ndarray:
        return self.env.observe(agent)["observation"]


for game in town66_v0, town_builders_v0:
    env = supersuit.dtype_v0(supersuit.frame_stack_v1(VectorOnly(game.env()), 3), np.float64)
    env.reset(seed=0)
    moves = 0
    for agent in env.agent_iter():
        observation, _, terminated, _, _ = env.last()
        if terminated:
            env.step(None)
            continue
        newest = env.unwrapped.observation()
        assert observation in env.observation_space(agent)
        assert np.array_equal(observation.reshape(3, -1)[-1], newest)
        env.step(env.action_space(agent).sample(env.unwrapped.action_masks()))
        moves += 1
    assert moves > 5
    print(f"{env.unwrapped.metadata['name']}: {moves} moves on three stacked observations")
