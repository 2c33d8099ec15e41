"""The JAX environments play the same games as every other interface, in the way that Pgx's do."""

import functools
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import town_envs
from tests.games.test_naive_agreement import assert_uniform
from tests.naive import RULES
from tests.support.added_games import added
from tests.support.jax_games import (
    VARIANTS,
    deal,
    jax,
    jnp,
    keys,
    make,
    one,
    play_at_random,
    played,
    random_actions,
    same,
)
from tests.support.paths import ROOT
from town_envs.agents import make_agent

every_game = pytest.mark.parametrize("game", RULES)
every_variant = pytest.mark.parametrize(("game", "options"), VARIANTS, ids=str)


def batch_at(env, states, **options):
    """A batch of the same positions."""
    count = len(states.terminated)
    games = town_envs.batch(env.id, count, auto_reset=False, **options)
    step = games.reset(positions=[env.position(one(states, i)) for i in range(count)])
    return games, step


@every_variant
def test_every_move_agrees_with_the_naive_rules(game, options):
    env, rules, rng = make(game, **options), RULES[game], np.random.default_rng(0)
    games = town_envs.batch(game, 1, **options)
    options = rules.DEFAULTS | options
    for seed in range(3):
        state = env.init(jax.random.key(seed))
        position = env.position(state)
        assert rules.is_possible_deal(position, options) and not state.rewards.any()
        while not rules.is_over(position, options):
            shown = games.reset(positions=[position]).observation[0]
            size = games.ruleset.position_size
            assert np.array_equal(np.asarray(state.observation)[:size], shown[:size])
            moves = {games.action_name(0, a): a for a in np.flatnonzero(state.legal_action_mask)}
            assert sorted(moves) == rules.legal_moves(position, options)
            assert state.current_player == position.get("to_move", 0) and not state.terminated
            move = rng.choice(sorted(moves))
            state = env.step(state, moves[move], jax.random.key(rng.integers(2**31)))
            before, position = position, env.position(state)
            assert position == rules.after(before, move, options, outcome=position)
            assert state.rewards.tolist() == pytest.approx(rules.rewards(before, position, options))
        assert state.terminated and not state.truncated


@every_variant
def test_each_seat_sees_what_the_batch_shows_it(game, options):
    options = {name: value for name, value in options.items() if name != "history"}
    env = make(game, **options)
    states = played(env, 8, moves=7)
    games, _ = batch_at(env, states, **options)
    assert np.array_equal(jax.vmap(env.observe)(states), states.observation)
    assert np.array_equal(
        jax.vmap(env.full_state)(states), games.state(np.asarray(states.current_player))
    )
    for shift in range(env.num_players):
        seats = (np.arange(8) + shift) % env.num_players
        assert np.array_equal(jax.vmap(env.observe)(states, seats), games.observe(seats))
        assert np.array_equal(jax.vmap(env.full_state)(states, seats), games.state(seats))


def test_history_shows_the_moves_of_this_game_alone():
    env = make("town66", history=64, auto_reset=True)
    field = town_envs.batch("town66", history=64).observation_layout["history"]
    _, states = play_at_random(env.step, deal(env, 16), moves=100)
    moves_shown = field.of(np.asarray(states.observation)).any(axis=-1).sum(axis=-1)
    assert states.terminated.any()
    assert np.array_equal(moves_shown, np.minimum(states._step_count, 64))


@every_game
def test_the_attributes_are_those_of_pgx(game):
    theirs = pytest.importorskip("pgx").make("connect_four").init(jax.random.key(0))
    env = make(game)
    state = env.init(jax.random.PRNGKey(0))
    assert same(state, env.init(jax.random.key(0)))
    for name in "current_player", "terminated", "truncated", "_step_count":
        assert jax.typeof(getattr(state, name)) == jax.typeof(getattr(theirs, name))
    assert (state.rewards.dtype, state.rewards.shape) == (np.float32, (env.num_players,))
    assert (state.observation.dtype, state.observation.shape) == (np.float32, env.observation_shape)
    mask = state.legal_action_mask
    assert (mask.dtype, mask.shape) == (bool, (env.num_actions,))
    assert (state.env_id, env.id, env.version) == (game, game, "v0")


@every_game
def test_a_finished_game_stays_as_it_is_and_pays_nothing(game):
    env = make(game)
    ended = played(env, 16, moves=250)
    assert ended.terminated.all() and ended.legal_action_mask.all()
    assert not ended.current_player.any() and not ended.rewards.any()
    assert same(jax.vmap(env.step)(ended, jnp.arange(16) - 1, keys(5, 16)), ended)
    assert same(jax.vmap(env.resample)(ended, keys(5, 16)), ended)
    assert not jax.vmap(functools.partial(env.act, "random"))(ended, keys(5, 16)).any()


@pytest.mark.parametrize("flag", ["terminated", "truncated"])
def test_a_game_that_a_wrapper_stopped_stays_as_it_is(flag):
    env, key = make("town66_solo"), jax.random.key(0)
    state = env.step(env.init(key), 0).replace(**{flag: jnp.bool_(True)})
    assert state.rewards == 1
    after = env.step(state, env.act("random", state, key))
    mask = state.legal_action_mask | state.terminated
    assert same(after, state.replace(rewards=jnp.zeros(1), legal_action_mask=mask))


@every_game
def test_auto_reset_does_what_the_wrapper_of_pgx_does(game):
    wrap = pytest.importorskip("pgx.experimental").auto_reset
    plain, own = make(game), make(game, auto_reset=True)
    for step in wrap(plain.step, plain.init), own.step:
        _, states = play_at_random(step, deal(plain, 8), moves=150)
        ends = np.asarray(states.terminated)
        assert ends.any(axis=0).all() and ends.mean() < 0.1
        assert np.array_equal(states._step_count == 0, ends) and states.rewards[ends].any()
        for place in np.argwhere(ends)[:5]:
            new = one(states, tuple(place))
            assert RULES[game].is_possible_deal(plain.position(new), RULES[game].DEFAULTS)
            assert np.array_equal(new.observation, plain.observe(new))
            assert not new.legal_action_mask.all()


@every_game
def test_a_restart_pays_for_the_old_game_and_leaves_no_trace_of_it(game):
    plain, own = make(game), make(game, auto_reset=True)
    states, step_keys, illegal = played(plain, 8, moves=6), keys(1, 8), jnp.full(8, -1)
    restarted = jax.vmap(own.step)(states, illegal, step_keys)
    ended = jax.vmap(plain.step)(states, illegal, step_keys)
    dealt = jax.vmap(plain.init)(step_keys)
    assert same(restarted, dealt.replace(rewards=ended.rewards, terminated=ended.terminated))


def test_jit_nested_vmap_threads_and_single_calls_agree():
    env, count = make("town66", auto_reset=True), 1500  # Threads share so many games.
    states = played(env, count, moves=20)
    arguments = states, random_actions(states, jax.random.key(1)), keys(2, count)
    kept = jax.tree.map(np.array, states)
    flat = jax.jit(jax.vmap(env.step))(*arguments)
    assert same(states, kept)
    for i in 0, 255, 256, count - 1:
        assert same(env.step(*one(arguments, i)), one(flat, i))

    def as_grid(tree):
        return jax.tree.map(lambda x: x.reshape(30, 50, *x.shape[1:]), tree)

    nested = jax.vmap(jax.vmap(env.step), in_axes=1, out_axes=1)
    assert same(nested(*as_grid(arguments)), as_grid(flat))
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: same(jax.vmap(env.step)(*arguments), flat), range(16)))
    assert jax.vmap(env.step)(*one(arguments, slice(0))).rewards.shape == (0, 2)


def test_one_state_can_be_stepped_with_every_action():
    env, key = make("town_builders"), jax.random.key(0)
    state = env.init(key)
    children = jax.vmap(env.step, in_axes=(None, 0))(state, jnp.arange(env.num_actions))
    assert np.array_equal(~children.terminated, state.legal_action_mask)


def test_a_gradient_can_be_taken_around_a_step():
    env, key = make("town66_solo"), jax.random.key(0)

    def loss(weights):
        state = env.init(key)
        after = env.step(state, jnp.where(state.legal_action_mask, weights.sum(), -1).argmax())
        return after.observation @ weights

    gradient = jax.grad(loss)(jnp.ones(env.observation_shape))
    assert np.array_equal(gradient, env.step(env.init(key), 0).observation)


def test_environments_and_states_can_be_pickled():
    env, key = make("town66", num_players=3), jax.random.key(0, impl="rbg")
    state = env.init(key)
    other, copy = pickle.loads(pickle.dumps((env, state)))
    action = env.act("random", state, key)
    assert other == env != make("town66")
    assert same(other.step(copy, action, key), env.step(state, action, key))


@every_game
def test_neighbouring_keys_give_different_deals(game):
    states = jax.vmap(make(game).init)(jax.vmap(jax.random.key)(jnp.arange(50)))
    assert len(np.unique(states._row, axis=0)) >= 48


def test_a_draw_depends_on_the_key_of_its_step_and_is_uniform():
    env = make("town66")
    state = env.init(jax.random.key(0))
    before, action = env.position(state), state.legal_action_mask.argmax()
    after = jax.vmap(env.step, in_axes=(None, None, 0))(state, action, keys(0, 600))
    hands = [env.position(one(after, i))["hands"][0] for i in range(600)]
    drawn = [tile for hand in hands for tile in hand if tile not in before["hands"][0]]
    assert len(drawn) == 600
    assert_uniform(drawn, RULES["town66"].bag(before))


@pytest.mark.parametrize("game", ["town66_solo", "town_builders"])
def test_a_game_with_no_chance_after_the_deal_needs_no_key(game):
    env, key = make(game), jax.random.key(0)
    state = env.init(key)
    action = env.act("random", state, key)
    assert same(env.step(state, action), env.step(state, action, key))


@pytest.mark.parametrize("game", ["town66", "town66_solo"])
def test_resampling_changes_what_is_hidden_and_keeps_nothing_of_it(game):
    env = make(game, **({"history": 8, "num_players": 3} if game == "town66" else {}))
    states, resample = played(env, 64, moves=9), jax.vmap(env.resample)
    worlds = resample(states, keys(1, 64))
    assert np.array_equal(jax.vmap(env.observe)(worlds), states.observation)
    changed = jax.vmap(env.full_state)(worlds) != jax.vmap(env.full_state)(states)
    assert changed.any(axis=1).mean() > 0.9
    assert same(resample(worlds, keys(2, 64)), resample(states, keys(2, 64)))
    assert played(env, 64, moves=250, start=worlds).terminated.all()


@every_game
def test_random_plays_every_legal_move_and_no_other(game):
    env = make(game)
    state = one(played(env, 1, moves=4), 0)
    actions = jax.vmap(lambda key: env.act("random", state, key))(keys(0, 3000))
    assert np.array_equal(np.unique(actions), np.flatnonzero(state.legal_action_mask))


@pytest.mark.parametrize(
    ("game", "player"),
    [
        *((game, "greedy") for game in RULES),
        pytest.param("town66_solo", "ppo-v0", marks=pytest.mark.slow),
        ("town66_solo", "ppo"),
        pytest.param("town66", "ppo", marks=pytest.mark.slow),
        pytest.param("town_builders", "expert:0", marks=pytest.mark.slow),
    ],
)
def test_a_built_in_agent_moves_as_it_does_in_a_batch(game, player):
    env = make(game)
    states, agent = played(env, 48, moves=6), make_agent(player)
    games, step = batch_at(env, states)
    actions = jax.jit(jax.vmap(functools.partial(env.act, player)))(states, keys(1, 48))
    rows = np.arange(48)
    if player == "greedy":  # It breaks ties at random.
        ratings = agent.action_scores(games.states, rows, rows.astype(np.uint64))
        assert ratings[rows, actions] == pytest.approx(ratings.max(axis=1), abs=1e-8)
    else:
        assert np.array_equal(actions, agent.act_batch(games))
    assert step.action_mask[rows, actions].all()


def test_states_are_embeddings_for_mctx():
    mctx = pytest.importorskip("mctx")
    env, count = make("town66_solo"), 4
    roots = jax.vmap(env.resample)(played(env, count, moves=3), keys(0, count))

    def priors(states):
        logits = jnp.where(states.legal_action_mask, 0.0, -1e9)
        return {"prior_logits": logits, "value": jnp.zeros(count)}

    def recurrent_fn(_, key, actions, states):
        states = jax.vmap(env.step)(states, actions)
        paid = {"reward": states.rewards[:, 0], "discount": 1.0 - states.terminated}
        return mctx.RecurrentFnOutput(**paid, **priors(states)), states

    root = mctx.RootFnOutput(**priors(roots), embedding=roots)
    tree = mctx.muzero_policy(
        None, jax.random.key(0), root, recurrent_fn, 12, ~roots.legal_action_mask, max_depth=1
    ).search_tree
    visited = np.asarray(tree.node_visits > 0)
    assert not visited.all()
    children = jax.vmap(jax.vmap(env.step, (None, 0)))(roots, tree.action_from_parent[:, 1:])
    assert same(
        one(children, visited[:, 1:]), one(one(tree.embeddings, np.s_[:, 1:]), visited[:, 1:])
    )
    padding = jax.vmap(jax.vmap(env.step))(tree.embeddings, jnp.zeros(visited.shape, int))
    assert padding.terminated[~visited].all()


def test_an_added_game():
    with added("kuhn"):
        env = make("kuhn")
        states = played(env, 200, moves=1)
        worlds = jax.vmap(env.resample)(states, keys(1, 200))
        assert np.array_equal(jax.vmap(env.observe)(worlds), states.observation)
        changed = jax.vmap(env.full_state)(worlds) != jax.vmap(env.full_state)(states)
        assert 0.3 < changed.any(axis=1).mean() < 0.7  # The other seat holds one of two cards.
        actions = jax.vmap(functools.partial(env.act, "greedy"))(worlds, keys(2, 200))
        assert set(actions.tolist()) == {0, 1}
        ended, states = play_at_random(env.step, worlds, moves=4)
        assert ended.terminated.all() and states.rewards.any() and not states.rewards.sum()
        with pytest.raises(ValueError, match="step needs a key in kuhn"):
            env.step(one(worlds, 0), 0)
        with pytest.raises(ValueError, match="no ppo-v1 checkpoint is shipped for kuhn"):
            env.act("ppo", one(worlds, 0), jax.random.key(0))


def test_a_finished_game_can_be_drawn():
    env, key = make("town66_solo"), jax.random.key(0)
    first = env.init(key)
    last = env.step(first, env.act("random", first, key))
    while not last.terminated:
        last = env.step(last, env.act("random", last, key))
    assert "<svg" in env.to_svg(last) != env.to_svg(first)


@pytest.mark.slow
def test_games_can_be_spread_over_several_devices():
    program = """
import jax, town_envs.jax
jax.config.update("jax_num_cpu_devices", 2)
env = town_envs.jax.make("town66_solo", auto_reset=True)

@jax.vmap
def play(key):
    def move(state, key):
        return env.step(state, env.act("random", state, key), key), None
    state = jax.lax.scan(move, env.init(key), jax.random.split(key, 30))[0]
    return env.full_state(env.resample(state, key))

keys = jax.random.split(jax.random.PRNGKey(0), 1200)
expected = jax.jit(play)(keys)
assert (jax.pmap(play)(keys.reshape(2, 600, 2)).reshape(expected.shape) == expected).all()
mesh, spec = jax.sharding.Mesh(jax.devices(), "games"), jax.sharding.PartitionSpec("games")
sharded = jax.shard_map(play, mesh=mesh, in_specs=spec, out_specs=spec)
assert (jax.jit(sharded)(keys) == expected).all()

def loss(weight, states, keys):
    def move(states, _):
        actions = states.legal_action_mask.argmax(1)
        return jax.vmap(env.step)(states, actions, keys), None
    return weight * jax.lax.scan(move, states, length=3)[0].observation.sum()

arguments, same = (1.0, jax.vmap(env.init)(keys[:8]), keys[:8]), jax.sharding.PartitionSpec()
grads = jax.shard_map(jax.grad(loss), mesh=mesh, in_specs=(same, spec, spec), out_specs=same)
assert abs(jax.jit(grads)(*arguments) / jax.grad(loss)(*arguments) - 1) < 1e-5
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)
