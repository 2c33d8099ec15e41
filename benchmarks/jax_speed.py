"""Our games inside compiled JAX, beside Pgx: `.venv-jax/bin/python -m benchmarks.jax_speed`.

`make compat-jax` makes that environment. All loops play random moves, chosen by JAX.
"""

import statistics
import time

import jax
import jax.numpy as jnp

import town_envs
from benchmarks.speed.pgx_loops import STEPS_A_CALL, pgx_batch
from benchmarks.speed.report import table
from benchmarks.speed.worker import Loop
from examples.libraries.with_jax import GAME, pure_stepper, stepper

COUNT, ROUNDS = 1024, 25


def ours(*, pure: bool) -> Loop:
    games = town_envs.batch(GAME, COUNT, seed=0)
    step, _ = stepper(games)
    pure_step = pure_stepper(games)

    def move(carry: tuple[jax.Array, ...], key: jax.Array) -> tuple[tuple[jax.Array, ...], None]:
        masks, snapshots = carry
        # One number for each game: `categorical` would draw one for each action.
        totals = masks.cumsum(axis=1, dtype=jnp.int16)
        actions = (totals > jax.random.uniform(key, (COUNT, 1)) * totals[:, -1:]).argmax(axis=1)
        arrays, snapshots = pure_step(snapshots, actions) if pure else (step(actions), snapshots)
        return (arrays[1], snapshots), None

    keys = jax.random.split(jax.random.key(0), STEPS_A_CALL)
    advance = jax.jit(lambda carry: jax.lax.scan(move, carry, keys)[0])
    carry = games.reset().action_mask, games.snapshot()

    def play() -> int:
        nonlocal carry
        carry = jax.block_until_ready(advance(carry))
        return STEPS_A_CALL * COUNT

    return play


def speed(loop: Loop) -> float:
    started = time.perf_counter()
    return loop() / (time.perf_counter() - started)


if __name__ == "__main__":
    loops = {
        "Pgx's Connect Four": pgx_batch(COUNT, compiled_loop=True),
        "solo, through `io_callback`": ours(pure=False),
        "solo, through `pure_callback` with snapshots": ours(pure=True),
    }
    rounds = [[speed(loop) for loop in loops.values()] for _ in range(ROUNDS)]
    speeds = [statistics.median(column) for column in zip(*rounds, strict=True)]
    rows = [
        [name, f"{each:,.0f}", f"{each / speeds[0]:.2f}"]
        for name, each in zip(loops, speeds, strict=True)
    ]
    print(table([f"{COUNT:,} games in a compiled loop", "steps/s", "× Pgx"], rows))
