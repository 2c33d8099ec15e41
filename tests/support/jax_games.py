"""Games in JAX, for tests. Importing this skips a test file where JAX is not installed."""

import functools

import numpy as np
import pytest

jax = pytest.importorskip("jax")
jnp = jax.numpy
make = pytest.importorskip("town_envs.jax").make

VARIANTS = [
    ("town66", {}),
    ("town66", {"num_players": 3, "max_exchanges": 1, "reward": "win", "history": 4}),
    ("town66_solo", {}),
    ("town66_solo", {"flips": 1}),
    ("town_builders", {}),
    (
        "town_builders",
        {"num_players": 5, "row_slots": [1, 3], "row_vp": [2, 5], "last_round": "finish"},
    ),
]


def keys(seed, count):
    return jax.random.split(jax.random.key(seed), count)


def one(tree, index):
    """NumPy does the indexing, since JAX would compile each kind of it."""
    return jax.tree.map(lambda x: x[index] if _is_key(x) else np.asarray(x)[index], tree)


def _is_key(array):
    return jnp.issubdtype(array.dtype, jax.dtypes.prng_key)


def same(tree, other):
    return jax.tree.all(jax.tree.map(np.array_equal, tree, other))


def deal(env, count):
    return jax.vmap(env.init)(keys(0, count))


def random_actions(states, key):
    return jax.random.categorical(key, jnp.where(states.legal_action_mask, 0.0, -jnp.inf))


@functools.partial(jax.jit, static_argnames=["step", "moves"])
def play_at_random(step, states, moves):
    """The last states, and the states after each move."""

    def move(states, key):
        action_key, step_key = jax.random.split(key)
        actions = random_actions(states, action_key)
        states = jax.vmap(step)(states, actions, jax.random.split(step_key, len(actions)))
        return states, states

    return jax.lax.scan(move, states, keys(1, moves))


def played(env, count, moves, start=None):
    """`count` games after some random moves. A Python loop needs the least compiling."""
    states, rng = deal(env, count) if start is None else start, np.random.default_rng(0)
    for _ in range(moves):
        masks = np.asarray(states.legal_action_mask)
        actions = (masks * rng.uniform(1, 2, masks.shape)).argmax(axis=1)
        states = _step_all(env, states, actions, rng.integers(2**32, size=(count, 2), dtype="u4"))
    return states


@functools.partial(jax.jit, static_argnums=0)
def _step_all(env, *arguments):
    return jax.vmap(env.step)(*arguments)
