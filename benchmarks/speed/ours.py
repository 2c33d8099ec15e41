"""Random play through each of our interfaces, with default options."""

from random import random
from typing import Any

import gymnasium
import numpy as np

import town_envs
import town_training
from benchmarks.speed.aec_loop import aec_loop
from benchmarks.speed.worker import Loop


def aec(game: str, space_samples: bool) -> Loop:
    return aec_loop(getattr(town_envs, f"{game}_v0").env(), space_samples)


def gymnasium_solo(space_samples: bool) -> Loop:
    env: Any = gymnasium.make("town_envs:Town66Solo-v0")
    space = env.action_space

    def play() -> int:
        moves, over = 0, False
        _, info = env.reset()
        while not over:
            if space_samples:
                action = space.sample(info["action_mask"])
            else:
                legal = info["action_mask"].nonzero()[0]
                action = legal[int(random() * len(legal))]
            _, _, over, _, info = env.step(action)
            moves += 1
        return moves

    return Loop(play, env.observation_space.shape[0], int(space.n))


def batch(game: str, count: int, threads: int) -> Loop:
    games = town_envs.batch(game, count, seed=0, threads=threads, copy=False)
    games.reset()
    return batch_loop(games)


def batch_loop(games: town_envs.batch) -> Loop:
    def play() -> int:
        games.step(games.sample_actions())
        return games.num_envs

    return Loop(play, games.observation_layout.size, games.ruleset.action_count)


def gymnasium_vector(count: int) -> Loop:
    envs: Any = gymnasium.make_vec("town_envs:Town66Solo-v0", num_envs=count)
    envs.reset(seed=0)

    def play() -> int:
        terminated = envs.step(envs.sample_actions())[2]
        # A game that has ended spends the next step on its reset, which is no move.
        return count - int(np.count_nonzero(terminated))

    return Loop(play, envs.single_observation_space.shape[0], int(envs.single_action_space.n))


def stable_baselines_vector(count: int) -> Loop:
    envs = town_training.make_vec_env("town66_solo", count)
    envs.reset()

    def play() -> int:
        envs.step(envs.sample_actions())
        return count

    return Loop(play, envs.observation_space.shape[0], int(envs.action_space.n))
