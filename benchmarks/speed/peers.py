"""Random games in the other libraries. Runs in the environment of peers.txt."""

from importlib.metadata import version
from random import random

import pettingzoo
import pyspiel
from open_spiel.python.observation import make_observation

from benchmarks.speed.pgx_loops import pgx_batch as pgx_batch
from benchmarks.speed.shared_loops import aec_loop, frame_loop, rl_environment_loop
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


def pettingzoo_frames() -> Loop:
    return frame_loop(pettingzoo.make("aec", "classic/connect_four-v3", render_mode="rgb_array"))


def gin_rummy(call: str) -> Loop:
    """Random games, with OpenSpiel's nearest call to one of ours before every move."""
    game = pyspiel.load_game("gin_rummy")
    ask = {
        "legal_moves": lambda state: list(map(state.action_to_string, state.legal_actions())),
        "position": str,
        "information_state": pyspiel.State.information_state_string,
    }[call]

    def play() -> int:
        moves, state = 0, game.new_initial_state()
        while legal := state.legal_actions():
            if not state.is_chance_node():
                ask(state)
                moves += 1
            state.apply_action(legal[int(random() * len(legal))])
        return moves

    return play


def gin_rummy_environment() -> Loop:
    return rl_environment_loop("gin_rummy")


def versions() -> str:
    return ", ".join(
        f"{name} {version(name)}" for name in ("pettingzoo", "open-spiel", "pgx", "jax")
    )
