"""Nim: take stones from one of three heaps. Whoever takes the last stone wins."""

import town_envs

town_envs.register_game("nim", __name__)
