"""Random Connect Four in the other libraries. Runs in the environment of peers.txt."""

from importlib.metadata import version
from random import random
from typing import Any

import jax
import pettingzoo
import pgx
import pyspiel
from open_spiel.python.observation import make_observation
from pgx.experimental import act_randomly, auto_reset

from benchmarks.speed.aec_loop import aec_loop
from benchmarks.speed.worker import Loop

_STEPS_A_CALL = 32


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


def pgx_batch(count: int, compiled_loop: bool) -> Loop:
    env = pgx.make("connect_four")
    step = jax.vmap(auto_reset(env.step, env.init))

    def move(carried: Any) -> Any:
        states, key = carried
        key, choosing, resetting = jax.random.split(key, 3)
        actions = act_randomly(choosing, states.legal_action_mask)
        return step(states, actions, jax.random.split(resetting, count)), key

    def moves(carried: Any) -> Any:
        return jax.lax.fori_loop(0, _STEPS_A_CALL, lambda _, carried: move(carried), carried)

    advance = jax.jit(moves if compiled_loop else move, donate_argnums=0)
    states = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.PRNGKey(0), count))
    carried = states, jax.random.PRNGKey(1)

    def play() -> int:
        nonlocal carried
        for _ in range(1 if compiled_loop else _STEPS_A_CALL):
            carried = advance(carried)
        jax.block_until_ready(carried)
        return _STEPS_A_CALL * count

    return play


def versions() -> str:
    return ", ".join(
        f"{name} {version(name)}" for name in ("pettingzoo", "open-spiel", "pgx", "jax")
    )
