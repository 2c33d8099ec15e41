"""Train masked self-play PPO entirely in JAX, then search with mctx and make a benchmark entry.

`train` uses only Pgx's interface, so the function also runs on Pgx's two-player games.
"""

import functools
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import optax

import town_envs
import town_envs.jax

GAME, HIDDEN_SIZES = "town66", (64, 64)
NUM_ENVS, NUM_STEPS, NUM_MINIBATCHES, NUM_UPDATES = 256, 32, 8, 150
LEARNING_RATE, GAE_LAMBDA, CLIP_RANGE, VF_COEF, ENT_COEF = 2e-3, 0.9, 0.2, 0.5, 0.1
NUM_GAMES, NUM_SIMULATIONS = 512, 16


def network(params: Any, observations: jax.Array, masks: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the masked logits, and the position's value for the player to move."""
    x = observations.reshape(len(masks), -1).astype(jnp.float32)
    for weights, bias in params[:-1]:
        x = jax.nn.relu(x @ weights + bias)
    x = x @ params[-1][0] + params[-1][1]
    return jnp.where(masks, x[:, 1:], -1e9), x[:, 0]


def reward_and_discount(before: Any, after: Any) -> tuple[jax.Array, jax.Array]:
    """Return the reward and the discount of a step, for the player who moved.

    A seat often moves twice in a row. The discount is 1 if the same seat moves next, -1 if the
    other seat moves next, and 0 if the game has ended.
    """
    rewards = jnp.take_along_axis(after.rewards, before.current_player[:, None], axis=1)[:, 0]
    signs = jnp.where(after.current_player == before.current_player, 1.0, -1.0)
    return rewards, signs * ~after.terminated


def ppo_loss(params: Any, batch: Any) -> jax.Array:
    observations, masks, actions, old_log_probs, advantages, returns = batch
    logits, values = network(params, observations, masks)
    log_probs = jax.nn.log_softmax(logits)
    ratios = jnp.exp(log_probs[jnp.arange(len(actions)), actions] - old_log_probs)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    gains = jnp.minimum(
        ratios * advantages, ratios.clip(1 - CLIP_RANGE, 1 + CLIP_RANGE) * advantages
    )
    entropies = -(jnp.exp(log_probs) * log_probs).sum(axis=1)
    return (VF_COEF * (values - returns) ** 2 - gains - ENT_COEF * entropies).mean()


def train(env: Any, key: jax.Array, num_updates: int = NUM_UPDATES) -> Any:
    """Train one network that plays both seats. `env.step` must restart the games that end."""
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(LEARNING_RATE))

    def play(params: Any, state: Any, key: jax.Array) -> Any:
        action_key, step_key = jax.random.split(key)
        seen = state.observation, state.legal_action_mask
        logits, values = network(params, *seen)
        actions = jax.random.categorical(action_key, logits)
        log_probs = jax.nn.log_softmax(logits)[jnp.arange(NUM_ENVS), actions]
        after = jax.vmap(env.step)(state, actions, jax.random.split(step_key, NUM_ENVS))
        return after, ((*seen, actions, log_probs), (values, *reward_and_discount(state, after)))

    def gae(later: Any, step: Any) -> Any:
        (next_values, next_advantages), (values, rewards, discounts) = later, step
        advantages = rewards + discounts * (next_values + GAE_LAMBDA * next_advantages) - values
        return (values, advantages), (advantages, advantages + values)

    def learn(learner: Any, batch: Any) -> Any:
        params, opt_state = learner
        updates, opt_state = optimizer.update(jax.grad(ppo_loss)(params, batch), opt_state)
        return (optax.apply_updates(params, updates), opt_state), None

    def update(carry: Any, key: jax.Array) -> Any:
        (params, opt_state), state = carry
        play_key, shuffle_key = jax.random.split(key)
        state, (decisions, outcomes) = jax.lax.scan(
            functools.partial(play, params), state, jax.random.split(play_key, NUM_STEPS)
        )
        last_values = network(params, state.observation, state.legal_action_mask)[1]
        _, targets = jax.lax.scan(gae, (last_values, jnp.zeros(NUM_ENVS)), outcomes, reverse=True)
        order = jax.random.permutation(shuffle_key, NUM_STEPS * NUM_ENVS)
        rows = order.reshape(NUM_MINIBATCHES, -1)
        batches = [x.reshape(-1, *x.shape[2:])[rows] for x in (*decisions, *targets)]
        return (jax.lax.scan(learn, (params, opt_state), batches)[0], state), None

    deal_key, train_key, *layer_keys = jax.random.split(key, 3 + len(HIDDEN_SIZES))
    sizes = int(np.prod(env.observation_shape)), *HIDDEN_SIZES, 1 + env.num_actions
    params = [
        (jax.random.normal(layer_key, shape) / shape[0] ** 0.5, jnp.zeros(shape[1]))
        for layer_key, shape in zip(layer_keys, itertools.pairwise(sizes), strict=True)
    ]
    state = jax.vmap(env.init)(jax.random.split(deal_key, NUM_ENVS))
    carry = (params, optimizer.init(params)), state
    (params, _), _ = jax.lax.scan(update, carry, jax.random.split(train_key, num_updates))[0]
    return params


def likeliest(env: Any, params: Any, state: Any, key: jax.Array) -> jax.Array:
    return network(params, state.observation, state.legal_action_mask)[0].argmax(axis=1)


def search(env: Any, params: Any, state: Any, key: jax.Array) -> jax.Array:
    """Choose actions with Gumbel MuZero's search, in one determinization of each game."""
    count, (world_key, search_key) = len(state.terminated), jax.random.split(key)
    # `state` holds the opponent's tiles, so a search that started from it would cheat.
    world = jax.vmap(env.resample)(state, jax.random.split(world_key, count))

    def recurrent_fn(params: Any, key: jax.Array, actions: jax.Array, before: Any) -> Any:
        after = jax.vmap(env.step)(before, actions, jax.random.split(key, count))
        rewards, discounts = reward_and_discount(before, after)
        logits, values = network(params, after.observation, after.legal_action_mask)
        return mctx.RecurrentFnOutput(
            reward=rewards, discount=discounts, prior_logits=logits, value=values
        ), after

    logits, values = network(params, state.observation, state.legal_action_mask)
    root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=world)
    illegal = ~state.legal_action_mask
    return mctx.gumbel_muzero_policy(
        params, search_key, root, recurrent_fn, NUM_SIMULATIONS, illegal, gumbel_scale=0
    ).action


@functools.partial(jax.jit, static_argnums=0)
def against_greedy(agent: Any, params: Any, key: jax.Array) -> jax.Array:
    """Return the agent's mean reward against `greedy`. The agent plays each seat equally often."""
    env, seats = town_envs.jax.make(GAME), jnp.arange(NUM_GAMES) % 2
    greedy = jax.vmap(functools.partial(env.act, "greedy"))

    def move(carry: Any) -> Any:
        state, totals, key = carry
        key, own_key, greedy_key, step_key = jax.random.split(key, 4)
        actions = jnp.where(
            state.current_player == seats,
            agent(env, params, state, own_key),
            greedy(state, jax.random.split(greedy_key, NUM_GAMES)),
        )
        state = jax.vmap(env.step)(state, actions, jax.random.split(step_key, NUM_GAMES))
        return state, totals + state.rewards[jnp.arange(NUM_GAMES), seats], key

    deal_key, key = jax.random.split(key)
    start = jax.vmap(env.init)(jax.random.split(deal_key, NUM_GAMES)), jnp.zeros(NUM_GAMES), key
    return jax.lax.while_loop(lambda carry: ~carry[0].terminated.all(), move, start)[1].mean()


def main() -> None:
    train_key, test_key = jax.random.split(jax.random.key(0))
    params = jax.jit(train, static_argnums=0)(town_envs.jax.make(GAME, auto_reset=True), train_key)
    alone, searching = (against_greedy(agent, params, test_key) for agent in (likeliest, search))
    print(f"against greedy: the network {alone:+.2f}, with mctx {searching:+.2f}")
    forward = jax.jit(network)

    def jax_ppo(observations: np.ndarray, action_masks: np.ndarray) -> np.ndarray:
        # Pad the batch, because the number of games varies and JAX compiles again for each new
        # shape.
        padding = (0, -len(observations) % 128), (0, 0)
        logits, _ = forward(params, np.pad(observations, padding), np.pad(action_masks, padding))
        return np.asarray(logits)[: len(observations)].argmax(axis=1)

    result = town_envs.benchmark(jax_ppo, GAME, trained_against_panel=False, entry="jax_ppo.json")
    print(result)
    assert min(alone, searching, result.mean) > -0.85  # `random` gets about -0.98.


if __name__ == "__main__":
    main()
