"""Batches that are ready to play."""

import town_envs


def run(games, steps):
    """The bytes of every field of so many random steps."""
    return [[field.tobytes() for field in games.step(games.sample_actions())] for _ in range(steps)]


def fresh(game, num_envs=8, **settings):
    games = town_envs.batch(game, num_envs, **({"seed": 0} | settings))
    games.reset()
    return games
