"""The one PettingZoo loop that plays both Connect Four and our games."""

import math
from random import random
from typing import Any

from benchmarks.speed.worker import Loop


def aec_loop(env: Any, space_samples: bool) -> Loop:
    """With `space_samples`, the action space chooses the moves, as in PettingZoo's tutorials."""

    def play() -> int:
        moves = 0
        env.reset()
        for agent in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
                continue
            if space_samples:
                env.step(env.action_space(agent).sample(observation["action_mask"]))
            else:
                legal = observation["action_mask"].nonzero()[0]
                env.step(legal[int(random() * len(legal))])
            moves += 1
        return moves

    first = env.possible_agents[0]
    shape = env.observation_space(first)["observation"].shape
    return Loop(play, math.prod(shape), int(env.action_space(first).n))
