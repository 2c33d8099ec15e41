"""Random Connect Four in the other libraries. Runs in the environment of peers.txt."""

from importlib.metadata import version
from random import random

import pettingzoo
import pyspiel
from open_spiel.python.observation import make_observation

from benchmarks.speed.aec_loop import aec_loop
from benchmarks.speed.pgx_loops import pgx_batch as pgx_batch
from benchmarks.speed.worker import Loop


def pettingzoo_aec() -> Loop:
    return aec_loop(pettingzoo.make("aec", "classic/connect_four-v3"))


def open_spiel(with_mask: bool) -> Loop:
    game = pyspiel.load_game("connect_four")
    # Writes into one NumPy buffer, where `observation_tensor()` would build a list of floats.
    observation = make_observation(game)

    def play() -> int:
        moves, state = 0, game.new_initial_state()
        while (player := state.current_player()) >= 0:
            observation.set_from(state, player)
            if with_mask:
                state.legal_actions_mask()
            legal = state.legal_actions()
            state.apply_action(legal[int(random() * len(legal))])
            moves += 1
        return moves

    return play


def versions() -> str:
    return ", ".join(
        f"{name} {version(name)}" for name in ("pettingzoo", "open-spiel", "pgx", "jax")
    )
