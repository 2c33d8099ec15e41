"""Random Connect Four in Pgx."""

from typing import Any

import jax
import pgx
from pgx.experimental import act_randomly, auto_reset

from benchmarks.speed.worker import Loop

STEPS_A_CALL = 32


def pgx_batch(count: int, compiled_loop: bool) -> Loop:
    env = pgx.make("connect_four")
    step = jax.vmap(auto_reset(env.step, env.init))

    def move(carried: Any) -> Any:
        states, key = carried
        key, choosing, resetting = jax.random.split(key, 3)
        actions = act_randomly(choosing, states.legal_action_mask)
        return step(states, actions, jax.random.split(resetting, count)), key

    def moves(carried: Any) -> Any:
        return jax.lax.fori_loop(0, STEPS_A_CALL, lambda _, carried: move(carried), carried)

    advance = jax.jit(moves if compiled_loop else move, donate_argnums=0)
    states = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.PRNGKey(0), count))
    carried = states, jax.random.PRNGKey(1)

    def play() -> int:
        nonlocal carried
        for _ in range(1 if compiled_loop else STEPS_A_CALL):
            carried = advance(carried)
        jax.block_until_ready(carried)
        return STEPS_A_CALL * count

    return play
