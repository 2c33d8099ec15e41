"""Random play through each of our interfaces, with default options."""

from typing import Any

import gymnasium
import numpy as np

import town_envs
import town_training
from benchmarks.speed.shared_loops import aec_loop, gymnasium_loop
from benchmarks.speed.worker import Loop

_OPENING_MOVES = 30


def aec(game: str, copy: bool) -> Loop:
    return aec_loop(getattr(town_envs, f"{game}_v0").env(copy=copy))


def gymnasium_solo(copy: bool) -> Loop:
    # Gymnasium's checker warns of arrays that are reused.
    env: Any = gymnasium.make("town_envs:Town66Solo-v0", copy=copy, disable_env_checker=not copy)
    return gymnasium_loop(env)


def batch(game: str, count: int, threads: int, dtype: str) -> Loop:
    games = _under_way(game, count, threads, dtype)

    def play() -> int:
        games.step(games.sample_actions())
        return count

    return play


def branching(game: str, count: int, threads: int, dtype: str) -> Loop:
    """What a search does before each simulation. Each game counts as a step."""
    games, copies = (_under_way(game, count, threads, dtype) for _ in range(2))

    def play() -> int:
        copies.restore(games.snapshot())
        copies.resample(0)
        return count

    return play


def gymnasium_vector(count: int) -> Loop:
    envs: Any = gymnasium.make_vec("town_envs:Town66Solo-v0", num_envs=count)
    envs.reset(seed=0)

    def play() -> int:
        terminated = envs.step(envs.sample_actions())[2]
        # A game that has ended spends the next step on its reset, which is no move.
        return count - int(np.count_nonzero(terminated))

    return play


def stable_baselines_vector(count: int, with_masks: bool) -> Loop:
    envs = town_training.make_vec_env("town66_solo", count)
    envs.reset()

    def play() -> int:
        envs.step(envs.sample_actions())
        if with_masks:
            envs.action_masks()
        return count

    return play


def _under_way(game: str, count: int, threads: int, dtype: str) -> town_envs.batch:
    """Games that have all just begun are alike, and so quicker to step than games as a rule."""
    games = town_envs.batch(game, count, seed=0, threads=threads, copy=False, dtype=dtype)
    games.reset()
    for _ in range(_OPENING_MOVES):
        games.step(games.sample_actions())
    return games
