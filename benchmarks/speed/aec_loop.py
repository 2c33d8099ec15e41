"""The one PettingZoo loop that plays both Connect Four and our games."""

from random import random
from typing import Any

from benchmarks.speed.worker import Loop


def aec_loop(env: Any) -> Loop:
    def play() -> int:
        moves = 0
        env.reset()
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
                continue
            legal = observation["action_mask"].nonzero()[0]
            env.step(legal[int(random() * len(legal))])
            moves += 1
        return moves

    return play
