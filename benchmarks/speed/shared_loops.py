"""The loops that several benchmarks share."""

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


def gymnasium_loop(env: Any) -> Loop:
    def play() -> int:
        moves, over = 0, False
        _, info = env.reset()
        while not over:
            legal = info["action_mask"].nonzero()[0]
            _, _, over, _, info = env.step(legal[int(random() * len(legal))])
            moves += 1
        return moves

    return play


def frame_loop(env: Any) -> Loop:
    """One move of a PettingZoo environment, and one frame."""
    env.reset()

    def play() -> int:
        if env.last()[2]:
            env.reset()
        legal = env.last()[0]["action_mask"].nonzero()[0]
        env.step(legal[int(random() * len(legal))])
        env.render()
        return 1

    return play


def rl_environment_loop(game: str, is_default: bool = True) -> Loop:
    """By default it gives information states, if the game has them as tensors."""
    from open_spiel.python.rl_environment import Environment, ObservationType

    env = Environment(game, observation_type=None if is_default else ObservationType.OBSERVATION)

    def play() -> int:
        moves, step = 0, env.reset()
        while not step.last():
            legal = step.observations["legal_actions"][step.current_player()]
            step = env.step([legal[int(random() * len(legal))]])
            moves += 1
        return moves

    return play
