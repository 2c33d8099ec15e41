"""Games that some tests add, and that others, which go through every known game, must not meet."""

import contextlib

import gymnasium

import town_envs
from town_envs.games import GAMES, find_game


@contextlib.contextmanager
def added(name):
    town_envs.register_game(name, f"tests.support.{name}")
    yield
    del gymnasium.registry[find_game(name).gymnasium_id]
    GAMES.remove(find_game(name))
