"""`town_envs.batch`."""

import copy
import pickle
import sys

import numpy as np
import psutil
import pytest

import town_envs
from tests.games.test_naive_agreement import assert_uniform
from tests.games.test_observations import observations
from tests.naive import RULES
from tests.support.batches import fresh, run
from tests.support.singles import (
    advanced,
    every_game,
    legal_actions,
    multiplayer_games,
    started,
    step,
)
from town_envs.api.batch import kernels


def positions(games):
    return [games.position(i) for i in range(games.num_envs)]


def until_a_game_ends(games):
    while not (result := games.step(games.sample_actions())).terminated.any():
        pass
    return result


@every_game
def test_fields_have_their_shapes_and_types(game):
    games = town_envs.batch(game, num_envs=5, seed=0)
    env = started(game)
    for result in games.reset(), games.step(games.sample_actions()):
        assert [(field.shape, field.dtype) for field in result] == [
            ((5, len(env.observation())), np.float32),
            ((5, len(env.action_masks())), np.int8),
            ((5,), np.int64),
            ((5, games.num_players), np.float32),
            ((5,), np.bool_),
            ((5,), np.bool_),
        ]


@every_game
def test_the_first_game_is_the_single_environments_to_its_last_observation(game):
    games, env = town_envs.batch(game, num_envs=3, seed=5), started(game, seed=5)
    result = games.reset()
    while not result.terminated[0]:
        mover = result.to_move[0]
        assert games.position(0) == env.position()
        assert mover == env.position().get("to_move", 0)
        assert np.array_equal(result.observation[0], env.observation())
        assert np.array_equal(result.action_mask[0], env.action_masks())
        assert np.array_equal(games.state()[0], env.state())
        actions = games.sample_actions()
        name = env.action_name(actions[0])
        assert (games.action_name(0, actions[0]), games.action_id(0, name)) == (name, actions[0])
        result = games.step(actions)
        assert result.rewards[0] == pytest.approx(step(env, actions[0]))
    assert not legal_actions(env)
    assert games.final_position(0) == env.position()
    assert np.array_equal(games.final_observation(0), observations(env)[mover])
    for seat, expected in enumerate(observations(env)):
        assert np.array_equal(games.final_observation(0, seat), expected)


@every_game
def test_after_a_restart_the_observation_and_mask_are_the_new_games(game):
    games = fresh(game)
    result = until_a_game_ends(games)
    ended, going_on = result.terminated.argmax(), result.terminated.argmin()
    new = started(game, position=games.position(ended))
    assert RULES[game].is_possible_deal(new.position(), new.options)
    assert result.to_move[ended] == 0
    assert np.array_equal(result.observation[ended], new.observation())
    assert np.array_equal(result.action_mask[ended], new.action_masks())
    with pytest.raises(ValueError, match=f"game {going_on} did not end"):
        games.final_observation(going_on)
    assert not games.step(games.sample_actions()).terminated[ended]
    with pytest.raises(ValueError, match=f"game {ended} did not end"):
        games.final_observation(ended)


def test_a_game_does_not_depend_on_the_size_of_its_batch():
    small, large = fresh("town66", 3), fresh("town66", 200)
    run(small, 100), run(large, 100)
    assert positions(small) == positions(large)[:3]


def test_arrays_are_the_callers_unless_copy_is_false():
    games = town_envs.batch("town66", 4, seed=0)
    kept = [games.reset(), games.step(games.sample_actions())]
    values = copy.deepcopy(kept)
    run(games, 50)
    assert all(map(np.array_equal, [*kept[0], *kept[1]], [*values[0], *values[1]]))

    games = town_envs.batch("town66", 4, seed=0, copy=False)
    assert all(map(np.shares_memory, games.reset(), games.step(games.sample_actions())))


@pytest.mark.parametrize("copying", [True, False])
def test_writing_into_a_step_does_not_change_the_games(copying):
    games, untouched = fresh("town66", copy=copying), fresh("town66")
    run(untouched, 1)
    for field in games.step(games.sample_actions()):
        field[:] = 1
    assert run(games, 40) == run(untouched, 40)


def test_seeds_repeat_and_neighbouring_seeds_share_no_deals():
    games, deals = fresh("town66_solo", 50, seed=0), []
    first = run(games, 30)
    games.reset(seed=0)
    assert run(games, 30) == first
    for seed in 0, None, 1, None, np.uint64(2**64 - 1):
        games.reset(seed=seed)
        deals += map(str, positions(games))
    assert len(set(deals)) == len(deals)


def test_sampled_actions_are_uniform_over_the_legal_ones():
    env = advanced(started("town66_solo", flips=6), 3)
    games = town_envs.batch("town66_solo", 50, seed=0, flips=6)
    games.reset(positions=[env.position()] * 50)
    samples = np.concatenate([games.sample_actions() for _ in range(60)])
    assert_uniform(samples.tolist(), legal_actions(env))


@every_game
def test_positions_load_all_or_none(game):
    wanted = [advanced(started(game, seed), 3).position() for seed in range(3)]
    games = town_envs.batch(game, 3, seed=0)
    result = games.reset(positions=wanted)
    assert positions(games) == wanted
    assert result.to_move.tolist() == [position.get("to_move", 0) for position in wanted]

    untouched = copy.deepcopy(games)
    with pytest.raises(ValueError, match="position 2: a position lacks the key"):
        games.reset(seed=1, positions=[wanted[1], wanted[0], {"game": game}])
    with pytest.raises(ValueError, match="positions must have 3 entries"):
        games.reset(positions=wanted[:2])
    assert run(games, 30) == run(untouched, 30)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_bad_action_names_its_game_and_changes_none(threads):
    games, untouched = fresh("town66", 300, threads=threads), fresh("town66", 300)
    actions = games.sample_actions()
    keep = 152

    def with_last(action, dtype=np.int64):
        return np.array([*actions[:-1].tolist(), action], dtype)

    for wrong, message in [
        (with_last(keep), r"game 299: action 152 is illegal for seat 0; legal moves: \d+ \("),
        (with_last(154), "game 299: action 154 is outside"),
        (with_last(-1), "game 299: action -1 is outside"),
        (with_last(2**64 - 1, np.uint64), "game 299: .* is outside"),
        (actions[:-1], r"shape \(300,\)"),
        (actions[:, None], r"shape \(300,\)"),
        (actions.astype(float), "must be integers"),
        (actions > 0, "must be integers"),
        (None, "shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            games.step(wrong)
    untouched.sample_actions()
    assert run(games, 5) == run(untouched, 5)


def read_only(actions):
    actions.flags.writeable = False
    return actions


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, np.uint8, read_only, lambda a: a.astype(">i4"), lambda a: a.repeat(2)[::2]],
    ids=["list", "uint8", "read-only", "big-endian", "strided"],
)
def test_any_integer_array_will_do(convert):
    games, plain = fresh("town66"), fresh("town66")
    games.step(convert(games.sample_actions()))
    run(plain, 1)
    assert positions(games) == positions(plain)


@multiplayer_games
def test_on_illegal_end_forfeits_only_the_offending_game(game):
    games = town_envs.batch(game, 2, seed=0, num_players=3, on_illegal="end")
    mask = games.reset().action_mask
    with pytest.warns(UserWarning, match="illegal action"):
        result = games.step([mask[0].argmax(), mask[1].argmin()])
    assert result.rewards.tolist() == [[0, 0, 0], [-1, 0, 0]]
    assert result.terminated.tolist() == result.illegal.tolist() == [False, True]
    assert not games.step(games.sample_actions()).illegal.any()


@every_game
@pytest.mark.parametrize("copying", [True, False])
def test_a_pickled_batch_plays_on_alike(game, copying):
    with fresh(game, 256, threads=2, copy=copying) as games:
        ended = until_a_game_ends(games).terminated.argmax()
        with pickle.loads(pickle.dumps(games)) as clone:
            assert clone.final_position(ended) == games.final_position(ended)
            assert run(clone, 30) == run(games, 30)


def test_a_batch_too_large_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"num_envs=10,000,000,000 .* need [\d,.]+ GB"):
        town_envs.batch("town66", num_envs=10**10)
    with pytest.raises(ValueError, match=r"num_envs=1\.0e\+400 .* need [\d.]+e\+394 GB"):
        town_envs.batch("town66", num_envs=10**400)


@pytest.mark.skipif(sys.platform != "linux", reason="needs limits that are enforced")
@pytest.mark.parametrize("name", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_a_limit_on_the_process_counts(name):
    process, limit = psutil.Process(), getattr(psutil, name)
    before = process.rlimit(limit)
    used = process.memory_info().vms if name == "RLIMIT_AS" else process.memory_info().data
    process.rlimit(limit, (used + 3 * 10**8, before[1]))
    try:
        with pytest.raises(ValueError, match=r"need 0\.7 GB of memory, and 0\.3 GB is available"):
            town_envs.batch("town66", num_envs=100_000)
    finally:
        process.rlimit(limit, before)


@pytest.mark.parametrize(
    "settings",
    [
        {"num_envs": 0},
        {"num_envs": 2.0},
        {"threads": 0},
        {"copy": "no"},
        {"seed": -1},
        {"flips": 1},
        {"auto_reset": 0},
        {"dtype": np.float64},
        {"dtype": "bytes, please"},
        {"dtype": None},
    ],
    ids=str,
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        town_envs.batch("town66", **settings)


def test_calls_out_of_order_or_range_are_refused():
    games = town_envs.batch("town66", 2)
    calls = [
        games.sample_actions,
        games.state,
        lambda: games.step([0, 0]),
        lambda: games.position(0),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=r"call reset\(\) first"):
            call()
    games.reset()
    ended = until_a_game_ends(games).terminated.argmax()
    for index in -1, 2, 0.0:
        with pytest.raises(ValueError, match="index must be a whole number from 0 to 1"):
            games.position(index)
    for seat in -1, 2, 2**70:
        with pytest.raises(ValueError, match=r"seat must be .*from 0 to 1"):
            games.final_observation(ended, seat)
    games.close()
    for call in *calls, games.reset:
        with pytest.raises(ValueError, match="closed"):
            call()


def test_after_a_fault_in_the_rules_a_batch_must_be_reset(monkeypatch):
    def faulty(*arguments):
        raise AssertionError

    games = fresh("town66")
    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr(kernels, "advance", lambda *_: faulty)
        run(games, 1)
    with pytest.raises(ValueError, match=r"call reset\(\)"):
        run(games, 1)
    games.reset(seed=0)
    assert run(games, 3) == run(fresh("town66"), 3)


def test_a_batch_tells_its_options_sizes_and_scores():
    games = town_envs.batch("town_builders", 3, seed=0, num_players=4, auto_reset=False)
    step, env = games.reset(), town_envs.town_builders_v0.env(num_players=4)
    assert games.options == env.options
    assert (games.observation_size, games.num_actions) == (
        step.observation.shape[1],
        step.action_mask.shape[1],
    )
    for _ in range(12):
        games.step(games.sample_actions())
    for row, scores in enumerate(games.scores().tolist()):
        env.reset(options={"position": games.position(row)})
        assert scores == env.scores()
    assert games.scores().any()
