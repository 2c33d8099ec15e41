"""A summary of `features.py` over seeded games. Stored policies need it to stay as it is."""

import numpy as np

import town_envs
from town_envs.agents.move_features import move_features


def digest(game):
    """Each feature's mean size."""
    options = {} if game == "town66_solo" else {"num_players": 4}
    games, rows = town_envs.batch(game, 16, seed=0, **options), []
    step = games.reset()
    for _ in range(100):
        moves = move_features(games.ruleset, step.observation)
        rows.append(moves.differences + moves.means[moves.owners])
        step = games.step(games.sample_actions())
    return np.abs(np.concatenate(rows)).mean(axis=0, dtype=np.float64).round(5).tolist()
