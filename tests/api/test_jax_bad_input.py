"""Nothing that a JAX program can pass reaches the compiled rules unchecked."""

import functools
import subprocess
import sys

import numpy as np
import pytest

import town_envs
from tests.naive import RULES
from tests.support.jax_games import jax, jnp, keys, make, one, played, same

every_game = pytest.mark.parametrize("game", RULES)
KEY = jax.random.key(0)


def uses_of(env):
    """Each method that takes a state, as a function of the state."""
    return [
        lambda state: env.step(state, 0, KEY),
        lambda state: env.resample(state, KEY),
        lambda state: env.act("random", state, KEY),
        lambda state: env.act("greedy", state, KEY),
        env.observe,
        env.full_state,
        env.position,
    ]


@every_game
def test_any_illegal_action_ends_the_game_and_pays_as_in_a_batch(game):
    env = make(game)
    state = one(played(env, 1, moves=5), 0)
    masked = np.flatnonzero(~state.legal_action_mask)
    outside = [-(2**31), -env.num_actions, -1, *range(env.num_actions, 1100), 2**31 - 1]
    actions = jnp.array([*masked, *outside])
    after = jax.vmap(env.step, in_axes=(None, 0, None))(state, actions, KEY)
    games = town_envs.batch(game, 1, on_illegal="end", auto_reset=False)
    games.reset(positions=[env.position(state)])
    with pytest.warns(UserWarning, match="illegal"):
        step = games.step(masked[:1])
    assert after.terminated.all() and after.legal_action_mask.all()
    assert (after.rewards == step.rewards).all() and (after.observation == step.observation).all()


def test_an_action_may_be_any_integer_and_never_wraps_around():
    env = make("town66_solo")
    state = env.init(KEY)
    expected = env.step(state, 0)
    assert not expected.terminated
    for dtype in np.int8, np.uint8, np.uint32, np.int64, np.uint64:
        assert same(env.step(state, dtype(0)), expected)
    for action in 2**32, -(2**32), np.uint64(2**63):
        assert env.step(state, action).terminated
    with jax.enable_x64():
        after = jax.vmap(env.step, in_axes=(None, 0))(env.init(KEY), jnp.array([0, 2**32]))
        assert same(one(after, 0), expected) and after.terminated[1]


@every_game
def test_a_state_of_zeros_is_a_finished_game(game):
    env = make(game)
    zeros = jax.tree.map(jnp.zeros_like, env.init(KEY))
    step, resample, *others, position = uses_of(env)
    mask = jnp.ones(env.num_actions, bool)
    assert same(step(zeros), zeros.replace(terminated=True, legal_action_mask=mask))
    assert same(resample(zeros), zeros)
    assert not any(use(zeros).any() for use in others)
    with pytest.raises(ValueError, match="holds no game"):
        position(zeros)
    restarted = make(game, auto_reset=True).step(zeros, 0, KEY)
    assert same(restarted, env.init(KEY).replace(terminated=True))


@every_game
def test_a_state_whose_numbers_were_changed_is_refused(game):
    env = make(game)
    state = one(played(env, 1, moves=9), 0)
    for word in np.flatnonzero(state._row):
        row = state._row.copy()
        row[word] ^= np.uint32(1 << word % 32)
        with pytest.raises(Exception, match="this state is not valid"):
            jax.block_until_ready(env.step(state.replace(_row=row), 0, KEY))
    # This is what `jnp.take` gives for an index that is out of range.
    filled = state.replace(_row=np.full_like(state._row, 2**32 - 1))
    for use in uses_of(env):
        with pytest.raises(Exception, match="this state is not valid"):
            jax.block_until_ready(use(filled))


def test_one_changed_state_among_many_is_an_error_that_does_no_harm():
    env = make("town66_solo")
    states, step = played(env, 2000, moves=1), jax.jit(jax.vmap(env.step))
    actions = np.asarray(states.legal_action_mask).argmax(axis=1)
    expected = step(states, actions)
    for game in 0, 700, 1999:
        with pytest.raises(Exception, match="this state is not valid"):
            jax.block_until_ready(step(states.replace(_row=states._row.at[game].add(1)), actions))
        assert same(step(states, actions), expected)


def test_a_state_of_another_game_or_of_other_options_is_refused():
    env = make("town66")
    three = make("town66", num_players=3).init(KEY)
    disguised = env.init(KEY).replace(_row=three._row)
    for use in uses_of(env):
        with pytest.raises(
            ValueError, match=r"state belongs to town66_solo .* environment is town66 "
        ):
            use(make("town66_solo").init(KEY))
        with pytest.raises(ValueError, match=r'"num_players": 3.*"num_players": 2'):
            use(three)
        with pytest.raises(Exception, match="this state is not valid"):
            jax.block_until_ready(use(disguised))
        with pytest.raises(ValueError, match="expected a state from init or step, not a dict"):
            use(vars(three))


def test_a_state_of_the_wrong_shape_or_dtype_is_refused():
    env = make("town66")
    state = env.init(KEY)
    for use in uses_of(env):
        for wrong in (
            jax.vmap(env.init)(keys(0, 2)),
            state.replace(_row=state._row[:-2]),
            jax.tree.map(lambda x: x.astype(float), state),
        ):
            with pytest.raises(ValueError, match="expected the state of one game"):
                use(wrong)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda env, state: make("chess"), "unknown game"),
        (lambda env, state: make("town66", players=3), "no option 'players'"),
        (lambda env, state: make("town66", auto_reset="no"), "auto_reset must be true or false"),
        (lambda env, state: env.init(0), "expected a key"),
        (lambda env, state: env.init(None), "expected a key"),
        (lambda env, state: env.init(keys(0, 2)), "expected one key"),
        (lambda env, state: env.step(state, 0), "needs a key in town66, because its moves draw"),
        (lambda env, state: env.step(state, 1.0, KEY), "action must be one integer"),
        (lambda env, state: env.step(state, True, KEY), "action must be one integer"),
        (lambda env, state: env.step(state, "keep", KEY), "action must be one integer"),
        (lambda env, state: env.step(state, jnp.zeros(1, int), KEY), "action must be one integer"),
        (lambda env, state: env.observe(state, 2), "player_id must be a whole number from 0 to 1"),
        (lambda env, state: env.act("search", state, KEY), "act cannot play 'search'"),
        (lambda env, state: env.act("expert", state, KEY), "act cannot play 'expert'"),
        (lambda env, state: env.act(len, state, KEY), "player must be a name"),
        (lambda env, state: jax.jit(env.position)(state), "only outside jit"),
    ],
)
def test_a_wrong_argument_gets_a_message(call, message):
    env = make("town66")
    with pytest.raises(ValueError, match=message):
        call(env, env.init(KEY))


def test_a_restarting_step_always_needs_a_key():
    env = make("town66_solo", auto_reset=True)
    with pytest.raises(ValueError, match="because auto_reset deals new games"):
        env.step(env.init(KEY), 0)


@pytest.mark.parametrize("seat", [-1, 2, 2**31 - 1])
def test_a_traced_seat_is_checked_when_the_program_runs(seat):
    env = make("town66")
    for method in env.observe, env.full_state:
        with pytest.raises(Exception, match="player_id must be from 0"):
            jax.block_until_ready(jax.jit(functools.partial(method, env.init(KEY)))(seat))


def test_where_the_default_device_is_a_gpu_the_message_says_what_to_do(monkeypatch):
    env = make("town66")
    state = env.init(KEY)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    for use in lambda _: env.init(KEY), *uses_of(env):
        with pytest.raises(ValueError, match=r"default device is a GPU\. Set JAX_PLATFORMS=cpu"):
            use(state)
    with jax.default_device(jax.devices("cpu")[0]):
        assert same(env.init(KEY), state)


def test_only_this_package_needs_jax():
    program = "import sys; sys.modules['jax'] = None; import town_envs; import town_envs.jax"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "town_envs.jax needs jax" in done.stderr and "[jax] extra" in done.stderr
