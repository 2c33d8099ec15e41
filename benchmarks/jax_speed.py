"""Time the JAX environments against Pgx's Connect Four: `python -m benchmarks.jax_speed`.

With `--publish`, the tables also replace those in docs/reference/jax.md.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import pgx
from pgx.experimental import act_randomly, auto_reset

import town_envs.jax
from benchmarks.speed.report import machine, publish, table
from examples.libraries import with_jax

GAMES = {"TOWN66 solo": "town66_solo", "TOWN66": "town66", "Town Builders": "town_builders"}
COUNTS, STEPS, ROUNDS = (4096, 256), 64, 25
UPDATES, TRAINING_ROUNDS = 5, 7
PAGE = Path(__file__).parents[1] / "docs" / "reference" / "jax.md"

Timed = Callable[[], float]  # A function that runs once, and returns its steps per second.


def wrapped(env: Any) -> Any:
    """Wrap the environment in Pgx's `auto_reset`."""
    sizes = {"observation_shape": env.observation_shape, "num_actions": env.num_actions}
    return SimpleNamespace(init=env.init, step=auto_reset(env.step, env.init), **sizes)


def restarting(env: Any) -> Any:
    """Add the cheapest possible restart, which is faster than Pgx's but loses the final rewards."""

    def step(state: Any, action: jax.Array, key: jax.Array) -> Any:
        after = env.step(state, action, key)
        return jax.tree.map(lambda *both: jnp.where(after.terminated, *both), env.init(key), after)

    return SimpleNamespace(init=env.init, step=step)


def padded(env: Any, like: Any) -> Any:
    """Pad the observations and actions to the sizes of `like`, so both can use the same network."""

    def widen(inner: Any) -> Any:
        values, mask = inner.observation.ravel().astype(jnp.float32), inner.legal_action_mask
        return inner.replace(
            observation=jnp.pad(values, (0, like.observation_shape[0] - len(values))),
            legal_action_mask=jnp.pad(mask, (0, like.num_actions - len(mask))),
        )

    def step(state: Any, action: jax.Array, key: jax.Array) -> Any:
        mask = state.legal_action_mask[: env.num_actions]
        blank = jnp.zeros(env.observation_shape, bool)  # A step does not read the observation.
        return widen(
            env.step(state.replace(observation=blank, legal_action_mask=mask), action, key)
        )

    sizes = {"observation_shape": like.observation_shape, "num_actions": like.num_actions}
    return SimpleNamespace(init=lambda key: widen(env.init(key)), step=step, **sizes)


def replaying(env: Any, count: int) -> Timed:
    """Return a timer that replays recorded random games.

    The actions are recorded first, because in JAX choosing an action takes longer than a step.
    """
    step, keys = jax.vmap(env.step), jax.random.split(jax.random.key(0), (2, STEPS, count))

    def move(state: Any, keys: jax.Array) -> Any:
        actions = act_randomly(jax.random.fold_in(keys[0], 1), state.legal_action_mask)
        return step(state, actions, keys), actions

    def replay(state: Any, actions: jax.Array, keys: jax.Array) -> Any:
        return jax.lax.scan(lambda now, made: (step(now, *made), None), state, (actions, keys))[0]

    record = jax.jit(lambda state, keys: jax.lax.scan(move, state, keys))
    replay = jax.jit(replay, donate_argnums=0)
    # Play some steps first, so that the games are at different stages.
    start, _ = record(
        jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.key(1), count)), keys[0]
    )
    end, actions = record(start, keys[1])

    def run() -> float:
        arguments = jax.block_until_ready((jax.tree.map(jnp.copy, start), actions, keys[1]))
        started = time.perf_counter()
        last = jax.block_until_ready(replay(*arguments))
        seconds = time.perf_counter() - started
        assert jnp.array_equal(last.observation, end.observation)
        return STEPS * count / seconds

    return run


def training(env: Any) -> Timed:
    train = jax.jit(lambda key: with_jax.train(env, key, UPDATES))

    def run() -> float:
        started = time.perf_counter()
        jax.block_until_ready(train(jax.random.key(0)))
        return UPDATES * with_jax.NUM_STEPS * with_jax.NUM_ENVS / (time.perf_counter() - started)

    return run


def cells(loops: list[Timed], rounds: int) -> list[list[str]]:
    """Time the loops in turn. Return each loop's median speed, and its ratio to the first loop."""
    _, *timings = [[loop() for loop in loops] for _ in range(1 + rounds)]
    speeds = [statistics.median(column) for column in zip(*timings, strict=True)]
    return [[f"{speed:,.0f}", f"{speed / speeds[0]:.2f}×"] for speed in speeds]


def tables() -> str:
    connect_four = wrapped(pgx.make("connect_four"))
    ours = {name: town_envs.jax.make(game, auto_reset=True) for name, game in GAMES.items()}
    envs = {
        "Pgx's Connect Four, restarted by one `where`": restarting(pgx.make("connect_four")),
        "Pgx's Connect Four, under Pgx's `auto_reset`": connect_four,
        **{f"{name}, with `auto_reset=True`": env for name, env in ours.items()},
        **{
            f"{name}, under Pgx's `auto_reset`": wrapped(town_envs.jax.make(game))
            for name, game in GAMES.items()
        },
    }
    columns = [cells([replaying(env, n) for env in envs.values()], ROUNDS) for n in COUNTS]
    stepping = table(
        ["game", *(title for n in COUNTS for title in (f"steps/s, {n:,} games", "to Pgx"))],
        [[name, *large, *small] for name, large, small in zip(envs, *columns, strict=True)],
    )
    envs = {
        "Pgx's Connect Four": connect_four,
        "Pgx's Connect Four, padded to TOWN66's network": padded(connect_four, ours["TOWN66"]),
        "TOWN66": ours["TOWN66"],
    }
    speeds = cells([training(env) for env in envs.values()], TRAINING_ROUNDS)
    learning = table(
        ["the example's PPO on", "steps/s", "to Pgx"],
        [[name, *row] for name, row in zip(envs, speeds, strict=True)],
    )
    versions = f"JAX {version('jax')} and Pgx {version('pgx')}."
    return f"{stepping}\n\n{learning}\n\n{machine()} {versions}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="write the tables into the docs")
    publishes, text = parser.parse_args().publish, tables()
    print(text)
    if publishes:
        publish(PAGE, "speed", text)
