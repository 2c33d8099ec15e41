"""Digests of what a seed gives one seat against built-in opponents, in each kind of environment.

They were stored with release 0.3.0, and must never change. Run this file with a release first on
the path to store the plans that are missing.
"""

import hashlib
import json
import warnings
from pathlib import Path

import gymnasium
import numpy as np

import town_envs  # noqa: F401

STORE = Path(__file__).with_name("one_seat.json")
SETUPS = [
    ("Town66", {"opponent": "random-v0"}),
    ("Town66", {"opponent": "greedy-v0", "num_players": 3, "history": 2, "seat": 2}),
    ("Town66", {"opponent": ["greedy-v0", "random-v0", "greedy-v0"], "num_players": 4}),
    ("Town66", {"opponent": "ppo-v1", "max_episode_steps": 7}),
    ("TownBuilders", {"opponent": "random-v0", "num_players": 5, "max_episode_steps": 5}),
    ("TownBuilders", {"opponent": "greedy-v0", "reward": "win"}),
    ("Town66Solo", {}),
    ("Town66Solo", {"max_episode_steps": 9}),
]
PLANS = [(kind, *table) for kind in ("single", "vector", "vec_env") for table in SETUPS]
GAMES, STEPS = 5, 120


def digest(kind, game, settings):
    """Now and then an action is illegal, and halfway there is a reset without a seed."""
    hashed = hashlib.sha256()
    with warnings.catch_warnings(action="ignore"):
        for shown in globals()[kind](game, settings, np.random.RandomState(0)):
            for value in shown:
                hashed.update(np.asarray(value, np.float64).tobytes())
    return hashed.hexdigest()[:16]


def chosen(masks, chance):
    scores = chance.random_sample(masks.shape) + masks
    return np.where(chance.random_sample(len(masks)) < 0.02, scores.argmin(1), scores.argmax(1))


def single(game, settings, chance):
    env, is_over = gymnasium.make(f"{game}-v0", **settings), True
    for step in range(3 * STEPS):
        if is_over or step == STEPS:
            observation, info = env.reset(seed=None if step % 3 else step)
            yield observation, info["action_mask"], env.unwrapped.seat
        action = chosen(info["action_mask"][None], chance)[0]
        *shown, info = env.step(action if step % 2 else np.int32(action))
        is_over = shown[2] or shown[3]
        yield *shown, info["action_mask"], info["illegal"]


def vector(game, settings, chance):
    envs = gymnasium.make_vec(f"{game}-v0", GAMES, **settings)
    for step in range(STEPS):
        if step % (STEPS // 2) == 0:
            observations, info = envs.reset(seed=None if step else 4)
            yield observations, info["action_mask"]
        *shown, info = envs.step(chosen(info["action_mask"], chance))
        yield *shown, info["action_mask"], info["illegal"]


def vec_env(game, settings, chance):
    from town_training import make_vec_env

    name = {"Town66": "town66", "Town66Solo": "town66_solo", "TownBuilders": "town_builders"}[game]
    envs = make_vec_env(name, GAMES, seed=4, **settings)
    for step in range(STEPS):
        if step % (STEPS // 2) == 0:
            yield [envs.reset()]
        *shown, infos = envs.step(chosen(envs.action_masks(), chance))
        yield *shown, [info["action_mask"] for info in envs.reset_infos]
        for info in filter(None, infos):
            ending = info["terminal_observation"], info["TimeLimit.truncated"], info["illegal"]
            yield *ending, info["episode"]["r"], info["episode"]["l"]


def stored():
    return json.loads(STORE.read_text()) if STORE.exists() else {}


if __name__ == "__main__":
    digests = stored()
    digests |= {
        json.dumps(plan): digest(*plan) for plan in PLANS if json.dumps(plan) not in digests
    }
    STORE.write_text(json.dumps(digests, indent=0) + "\n")
