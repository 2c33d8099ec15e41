"""JAX: A2C inside `lax.scan`, a search with `mctx`, and the network evaluated as a function.

The games stay on the CPU, and JAX reaches them through callbacks.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import optax
from jax.experimental import io_callback

import town_envs

GAME, NUM_ENVS, ROLLOUT, UPDATES, GAE_LAMBDA = "town66_solo", 256, 16, 250, 0.8
MASKED = -1e9


def shapes_of(arrays: Any) -> Any:
    return jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), arrays)


def arrays_of(step: Any) -> tuple[np.ndarray, ...]:
    return step.observation, step.action_mask, step.rewards[:, 0], step.terminated


def stepper(games: Any) -> tuple[Callable[..., Any], Any]:
    """`step(actions)` for compiled code, and the first arrays. The batch keeps the games."""
    first = arrays_of(games.reset())

    def on_host(actions: jax.Array) -> tuple[np.ndarray, ...]:
        return arrays_of(games.step(np.asarray(actions)))

    return lambda actions: io_callback(on_host, shapes_of(first), actions, ordered=True), first


def pure_stepper(games: Any) -> Callable[..., Any]:
    """`step(snapshots, actions)`, which a search may call on any earlier snapshots."""
    first = arrays_of(games.reset()), games.snapshot()

    def on_host(snapshots: jax.Array, actions: jax.Array) -> Any:
        games.restore(np.asarray(snapshots))
        return arrays_of(games.step(np.asarray(actions))), games.snapshot()

    return lambda *arguments: jax.pure_callback(on_host, shapes_of(first), *arguments)


def network(params: Any, observations: jax.Array, masks: jax.Array) -> tuple[jax.Array, jax.Array]:
    outputs = jax.nn.relu(observations @ params["hidden"]) @ params["heads"] + params["bias"]
    return jnp.where(masks, outputs[..., 1:], MASKED), 10 * outputs[..., 0]


def train(key: jax.Array) -> Any:
    step, (observations, masks, _, _) = stepper(town_envs.batch(GAME, NUM_ENVS, seed=0))
    params = {
        "hidden": 0.05 * jax.random.normal(key, (observations.shape[1], 128)),
        "heads": jnp.zeros((128, 1 + masks.shape[1])),
        "bias": jnp.zeros(1 + masks.shape[1]),
    }
    optimizer = optax.adam(3e-3)

    def loss(params: Any, rollout: Any, last: Any) -> jax.Array:
        seen, actions, rewards, terminated = rollout
        logits, values = network(params, *seen)
        guesses = jax.lax.stop_gradient(jnp.vstack([values, network(params, *last)[1]]))
        deltas = rewards + ~terminated * guesses[1:] - guesses[:-1]
        _, advantages = jax.lax.scan(
            lambda later, now: (now[0] + GAE_LAMBDA * ~now[1] * later,) * 2,
            jnp.zeros(NUM_ENVS),
            (deltas, terminated),
            reverse=True,
        )
        log_probs = jnp.take_along_axis(jax.nn.log_softmax(logits), actions[..., None], -1)[..., 0]
        value_loss = jnp.square(values - guesses[:-1] - advantages).mean()
        return -(log_probs * (advantages - advantages.mean())).mean() + 0.02 * value_loss

    def update(carry: Any, key: jax.Array) -> Any:
        params, opt_state, seen = carry

        def act(seen: Any, key: jax.Array) -> Any:
            actions = jax.random.categorical(key, network(params, *seen)[0])
            observations, masks, rewards, terminated = step(actions)
            return (observations, masks), (seen, actions, rewards, terminated)

        seen, rollout = jax.lax.scan(act, seen, jax.random.split(key, ROLLOUT))
        updates, opt_state = optimizer.update(jax.grad(loss)(params, rollout, seen), opt_state)
        return (optax.apply_updates(params, updates), opt_state, seen), None

    carry = params, optimizer.init(params), (observations, masks)
    return jax.lax.scan(update, carry, jax.random.split(key, UPDATES))[0][0]


def play_with_search(params: Any, key: jax.Array, count: int = 200) -> float:
    """The mean score of Gumbel MuZero's search, each move in one determinization."""
    games, worlds = (town_envs.batch(GAME, count, seed=1, auto_reset=False) for _ in range(2))
    # mctx masks only the root, and may try anything below it. There an illegal move ends a game.
    step = pure_stepper(town_envs.batch(GAME, count, auto_reset=False, on_illegal="end"))

    def recurrent_fn(params: Any, _: Any, actions: jax.Array, snapshots: jax.Array) -> Any:
        (observations, masks, rewards, terminated), snapshots = step(snapshots, actions)
        logits, values = network(params, observations, masks)
        discount = (~terminated).astype(jnp.float32)
        output = mctx.RecurrentFnOutput(
            reward=rewards, discount=discount, prior_logits=logits, value=values
        )
        return output, snapshots

    @jax.jit
    def search(key: jax.Array, observations: Any, masks: Any, snapshots: Any) -> jax.Array:
        logits, values = network(params, observations, masks)
        root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=snapshots)
        return mctx.gumbel_muzero_policy(
            params, key, root, recurrent_fn, 32, invalid_actions=masks == 0, gumbel_scale=0
        ).action

    now, total, turn = games.reset(), 0.0, 0
    while not now.terminated.all():
        worlds.restore(games.snapshot())
        worlds.resample(seed=(turn := turn + 1))  # or the search would see the hidden tiles
        actions = search(key, now.observation, now.action_mask, worlds.snapshot())
        now = games.step(np.asarray(actions))
        total += now.rewards.sum()
    return float(total) / count


def main() -> None:
    key = jax.random.key(0)
    params = train(key)
    likeliest = jax.jit(lambda *seen: network(params, *seen)[0].argmax(axis=1))

    def policy(observations: np.ndarray, action_masks: np.ndarray) -> np.ndarray:
        # The number of games varies, and each new shape would compile again.
        padding = (0, -len(observations) % 128), (0, 0)
        actions = likeliest(np.pad(observations, padding), np.pad(action_masks, padding))
        return np.asarray(actions)[: len(observations)]

    random, trained = (town_envs.evaluate(one, GAME, games=1000) for one in ("random", policy))
    searched = play_with_search(params, key)
    print(f"tiles: random {random.mean:.1f}, A2C {trained.mean:.1f}, with mctx {searched:.1f}")
    assert trained.ci95[0] > random.ci95[1]
    assert searched > random.ci95[1]


if __name__ == "__main__":
    main()
