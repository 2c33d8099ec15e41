"""Seeded random games, as records."""

import functools

import numpy as np

from town_envs.api.single.base import ONLY_ROW
from town_envs.core.states import States
from town_envs.games import find_game
from town_envs.records import Record

# Uniform play hardly ever exchanges, and discards so often that the town stays nearly empty.
WEIGHTS = {"discard": 0.1, "exchange": 20.0}


def random_game(game, seed=0, **options):
    """Yields `States` that hold one game, and the action about to be played in it."""
    states, rng = States(find_game(game).ruleset(**options), 1), np.random.default_rng(seed)
    states.deal(ONLY_ROW, np.array([seed], np.uint64))
    while len(states.unfinished()):
        moves = states.legal_moves(0)
        weights = np.array([WEIGHTS.get(move.split()[0], 1.0) for move in moves.values()])
        action = rng.choice(list(moves), p=weights / weights.sum())
        yield states, action
        states.play(ONLY_ROW, np.array([action]))


@functools.cache
def random_record(game, seed=0, **options):
    actions = [action for _, action in random_game(game, seed, **options)]
    return Record.from_deal(find_game(game).ruleset(**options), seed, actions)
