"""Our vector environments do what the libraries' own do over our single environments.

A single seed is spread over the games differently, so the stock ones are given a seed for each.
"""

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import vector as wrappers
from packaging.version import Version

from tests.support.singles import GYMNASIUM_IDS, advanced, expects_forfeits, started

SEEDS = [11, 2**40, 5]
two_games = pytest.mark.parametrize("game", ["town66", "town66_solo"])
limits = pytest.mark.parametrize("limit", [None, 3])


def both(game, **settings):
    pair = [
        gymnasium.make_vec(GYMNASIUM_IDS[game], len(SEEDS), mode, **settings)
        for mode in ("vector_entry_point", "sync")
    ]
    assert_same(*(envs.reset(seed=SEEDS) for envs in pair))
    return pair


def assert_same(ours, stock):
    if isinstance(stock, dict):
        assert ours.keys() == stock.keys()
        for key in stock.keys() - {"t"}:
            assert_same(ours[key], stock[key])
    elif isinstance(stock, tuple | list):
        for pair in zip(ours, stock, strict=True):
            assert_same(*pair)
    elif isinstance(stock, np.ndarray | np.floating | float):
        np.testing.assert_allclose(ours, stock, rtol=1e-5, atol=1e-5)
    else:
        assert ours == stock


def assert_same_steps(ours, stock, steps, mistake_at=None):
    """Returns the last observations."""
    for step in range(steps):
        actions = ours.unwrapped.sample_actions()
        if step == mistake_at:
            actions[1] = ours.unwrapped.action_masks()[1].argmin()
        assert_same(result := ours.step(actions), stock.step(actions))
    return result[0]


@two_games
@limits
@expects_forfeits
def test_gymnasium_steps_and_restarts(game, limit):
    ours, stock = both(game, max_episode_steps=limit, disable_env_checker=True, copy=True)
    assert ours.observation_space == stock.observation_space
    assert ours.action_space == stock.action_space
    assert_same_steps(ours, stock, 30, mistake_at=1)
    assert_same(ours.reset(), stock.reset())
    assert_same_steps(ours, stock, 5)


@two_games
def test_gymnasium_resets_some_games(game):
    ours, stock = both(game, max_episode_steps=4)
    mask = np.array([False, True, False])
    for seed in None, [None, 8, 9]:
        assert_same_steps(ours, stock, 4)
        observations = [
            envs.reset(seed=seed, options={"reset_mask": mask})[0] for envs in (ours, stock)
        ]
        assert_same(*observations)
    assert_same_steps(ours, stock, 12)


@two_games
def test_seeding_some_games_leaves_the_others_deals_alone(game):
    envs, untouched = (gymnasium.make_vec(GYMNASIUM_IDS[game], 2) for _ in range(2))
    first = envs.reset(seed=0)[0]
    untouched.reset(seed=0)
    assert np.array_equal(envs.reset()[0], untouched.reset()[0])
    again = envs.reset(seed=0, options={"reset_mask": np.array([False, True])})[0]
    assert np.array_equal(again[1], first[1])
    assert envs.sample_actions()[0] == untouched.sample_actions()[0]
    assert np.array_equal(envs.reset()[0][0], untouched.reset()[0][0])


def test_an_assigned_generator_governs_a_vector_environment():
    def deals(seed, generator_seed):
        envs = gymnasium.make_vec(GYMNASIUM_IDS["town66"], 2)
        envs.reset(seed=seed)
        envs.np_random = np.random.default_rng(generator_seed)
        return [row.tobytes() for _ in range(2) for row in envs.reset()[0]]

    assert deals(0, 7) == deals(1, 7)
    assert len({*deals(0, 7), *deals(0, 8)}) == 8


@pytest.mark.skipif(
    Version(gymnasium.__version__) < Version("1.2.2"), reason="DictInfoToList fails on any env"
)
def test_gymnasiums_wrappers_see_no_difference():
    def wrapped(envs):
        envs = wrappers.NormalizeReward(wrappers.RecordEpisodeStatistics(envs))
        envs = wrappers.TransformObservation(envs, lambda seen: seen / 2)
        envs = wrappers.DictInfoToList(wrappers.NormalizeObservation(envs))
        envs.reset(seed=SEEDS)
        return envs

    assert_same_steps(*map(wrapped, both("town66", max_episode_steps=6)), 20)


def test_gymnasiums_calls_on_each_game():
    ours, stock = both("town66", render_mode="ansi", num_players=3)
    assert_same_steps(ours, stock, 2)
    assert ours.render() == stock.render()
    for name in "position", "action_masks", "legal_moves", "scores", "state", "seat", "options":
        assert_same(ours.call(name), stock.call(name))
    for name in "observation_space", "action_space", "render_mode":
        assert ours.get_attr(name) == stock.get_attr(name)
    for values in "all", [1, 2, 3]:
        ours.set_attr("note", values)
        stock.set_attr("note", values)
        assert ours.get_attr("note") == stock.get_attr("note")
    with pytest.raises(AttributeError, match="nothing"):
        ours.call("nothing")
    ours.close()
    assert ours.closed


@pytest.mark.parametrize(
    ("settings", "seed", "message"),
    [
        ({"max_episode_steps": 0}, 0, "max_episode_steps must be"),
        ({"dtype": np.float64}, 0, "dtype must be"),
        ({}, [1], "seed must have 2 entries"),
        ({}, [1, -1], "seed must be"),
    ],
)
def test_bad_settings_and_seeds_are_named(settings, seed, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make_vec(GYMNASIUM_IDS["town66"], 2, **settings).reset(seed=seed)


@pytest.fixture
def vec_env():
    return pytest.importorskip("stable_baselines3.common.vec_env")


@pytest.fixture
def both_vec_envs(vec_env):
    from stable_baselines3.common.monitor import Monitor

    from town_training import make_vec_env

    def made(game, **settings):
        singles = [lambda: Monitor(gymnasium.make(GYMNASIUM_IDS[game], **settings))] * len(SEEDS)
        pair = make_vec_env(game, len(SEEDS), **settings), vec_env.DummyVecEnv(singles)
        for envs in pair:
            envs.reset()
        for index, seed in enumerate(SEEDS):
            assert_same(*(envs.env_method("reset", seed=seed, indices=index) for envs in pair))
        return pair

    return made


def assert_same_vec_steps(ours, stock, steps):
    """Ours leaves the mask out of an info, and leaves an unfinished game's info empty."""
    for _ in range(steps):
        actions = ours.sample_actions()
        (*arrays, infos), (*stock_arrays, stock_infos) = ours.step(actions), stock.step(actions)
        assert_same(arrays, stock_arrays)
        for done, info, stock_info in zip(arrays[2], infos, stock_infos, strict=True):
            del stock_info["action_mask"]
            assert_same(info, stock_info if done else {})
        assert_same(ours.env_method("action_masks"), stock.env_method("action_masks"))


@two_games
@limits
def test_a_vec_env_steps_and_restarts(both_vec_envs, game, limit):
    ours, stock = both_vec_envs(game, max_episode_steps=limit)
    assert_same(ours.reset(), stock.reset())
    assert_same_vec_steps(ours, stock, 30)
    assert_same(ours.reset_infos, stock.reset_infos)


def test_stable_baselines_wrappers_see_no_difference(both_vec_envs, vec_env):
    def wrapped(envs):
        return vec_env.VecFrameStack(vec_env.VecNormalize(vec_env.VecCheckNan(envs)), 2)

    ours, stock = map(wrapped, both_vec_envs("town66", max_episode_steps=6))
    assert_same(ours.reset(), stock.reset())
    assert_same_vec_steps(ours, stock, 20)


def test_a_vec_env_takes_options_for_each_game_and_for_one_reset(both_vec_envs):
    ours, stock = both_vec_envs("town66")
    a, b = ({"position": advanced(started("town66", seed), 2).position()} for seed in (1, 2))
    for options in [a, {}, b], a, None:
        for envs in ours, stock:
            envs.set_options(options)
        for _ in range(2):
            assert_same(ours.reset(), stock.reset())
            assert ours.env_method("position") == stock.env_method("position")
    with pytest.raises(ValueError, match="options must have 3 entries"):
        ours.set_options([a, b])


def test_a_vec_env_tells_the_seed_that_it_draws(both_vec_envs):
    ours, _ = both_vec_envs("town66")
    seeds, first = ours.seed(), ours.reset()
    assert [type(seed) for seed in seeds] == [int] * 3
    assert not np.array_equal(ours.reset(), first)
    assert ours.seed(seeds[0]) == seeds
    assert np.array_equal(ours.reset(), first)


def test_a_vec_env_renders(both_vec_envs):
    ours, stock = both_vec_envs("town66", render_mode="rgb_array")
    assert np.array_equal(ours.render(), stock.render())
    assert ours.metadata["render_fps"] == stock.metadata["render_fps"]
    with pytest.warns(UserWarning, match="rgb_array"):
        assert both_vec_envs("town66")[0].get_images() == [None] * 3


def test_a_vec_envs_calls_on_each_game(both_vec_envs):
    def answers(envs):
        envs.set_attr("note", "all")
        envs.set_attr("note", "one", indices=1)
        action = int(envs.env_method("action_masks", indices=-1)[0].argmax())
        return [
            [envs.get_attr(name) for name in ("note", "seat", "options", "observation_space")],
            [envs.has_attr(name) for name in ("action_masks", "position", "note", "nothing")],
            [envs.env_method("action_name", action, indices=[2]), envs.env_method("ranks")],
            [method() for method in envs.get_attr("position", [2, 0])],
            envs.env_is_wrapped(gymnasium.wrappers.TimeLimit),
        ]

    ours, stock = both_vec_envs("town66", num_players=3)
    assert answers(ours) == answers(stock)
    with pytest.raises(AttributeError, match=r"offer .*position.*not step"):
        ours.env_method("step", 0)
    with pytest.raises(IndexError):
        ours.get_attr("seat", 3)


@two_games
def test_a_vec_env_in_bytes_rounds_its_last_observations_too(both_vec_envs, game):
    from town_training import make_vec_env

    floats, levels = (make_vec_env(game, 2, seed=0, dtype=each) for each in ("float32", "uint8"))
    pairs = [(floats.reset(), levels.reset())]
    for _ in range(30):
        actions = floats.sample_actions()
        steps = floats.step(actions), levels.step(actions)
        pairs.append([step[0] for step in steps])
        for row in np.flatnonzero(steps[0][2]):
            pairs.append([step[3][row]["terminal_observation"] for step in steps])
    assert len(pairs) > 31
    assert levels.observation_space == gymnasium.spaces.Box(0, 255, pairs[-1][0].shape[-1:], "u1")
    for values, rounded in pairs:
        assert rounded.dtype == np.uint8
        assert np.array_equal(rounded, np.round(255 * values))


@pytest.mark.parametrize("keeps", ["the list", "one info", "what it wrote"])
def test_a_vec_envs_infos_are_the_callers_to_keep_or_change(both_vec_envs, keeps):
    ours, _ = both_vec_envs("town66_solo")
    kept = []
    for step in range(6):
        infos = ours.step(ours.sample_actions())[3]
        assert infos == [{}] * 3
        assert len({*map(id, infos), *map(id, kept)}) == 3 + len(kept)
        if keeps == "what it wrote":
            infos[2]["step"] = step
        else:
            kept += infos if keeps == "the list" else infos[1:2]


def test_evaluate_policy_reports_true_returns_under_vec_normalize():
    from sb3_contrib.common.maskable.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecNormalize

    from town_training import make_vec_env, new_model

    envs = VecNormalize(make_vec_env("town66", 4, seed=0), norm_obs=False)
    returns, _ = evaluate_policy(new_model({"game": "town66"}), envs, return_episode_rewards=True)
    assert set(returns) <= {-1, 1}


@pytest.mark.parametrize("game", ["Town66Solo-v0", "Town66-v0"])
@pytest.mark.parametrize("limit", [None, 3])
def test_a_reset_leaves_the_last_observation_alone_without_copies(game, limit):
    settings = {"copy": False, "disable_env_checker": True, "max_episode_steps": limit}
    env, done = gymnasium.make(f"town_envs:{game}", **settings), False
    _, info = env.reset(seed=0)
    while not done:
        last, _, terminated, truncated, info = env.step(info["action_mask"].argmax())
        done = terminated or truncated
    kept = last.copy(), info["action_mask"].copy()
    first, fresh = env.reset()
    assert_same((last, info["action_mask"]), kept)
    assert_same(
        (first, fresh["action_mask"] == 1),
        (env.unwrapped.observation(), env.unwrapped.action_masks()),
    )
