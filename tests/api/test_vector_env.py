"""The native Gymnasium vector environment."""

import copy
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import vector as wrappers

from tests.support.singles import (
    GYMNASIUM_IDS,
    advanced,
    every_game,
    make,
    multiplayer_games,
    started,
)


def make_vec(game, num_envs=4, **settings):
    return gymnasium.make_vec(GYMNASIUM_IDS[game], num_envs, **settings)


def positions(envs):
    return [envs.position(i) for i in range(envs.num_envs)]


def run(envs, steps):
    return [[part.tobytes() for part in envs.step(envs.sample_actions())[:4]] for _ in range(steps)]


@every_game
def test_it_is_native_and_its_spaces_are_the_single_environments(game):
    envs, env = make_vec(game), make(f"gymnasium {game}")
    assert not isinstance(envs, gymnasium.vector.SyncVectorEnv)
    assert envs.metadata["autoreset_mode"] == gymnasium.vector.AutoresetMode.NEXT_STEP
    assert envs.single_observation_space == env.observation_space
    assert envs.single_action_space == env.action_space
    observations, info = envs.reset(seed=0)
    assert observations in envs.observation_space
    assert envs.sample_actions() in envs.action_space
    assert np.array_equal(info["action_mask"], envs.action_masks())


@every_game
def test_a_game_shows_its_end_and_restarts_on_the_next_step(game):
    envs, env = make_vec(game), make(f"gymnasium {game}")
    envs.reset(seed=3)
    env.reset(seed=3)
    for _ in range(3):
        over = False
        while not over:
            actions = envs.sample_actions()
            observations, rewards, terminated, truncated, info = envs.step(actions)
            observation, reward, over, _, single_info = env.step(actions[0])
            assert np.array_equal(observations[0], observation)
            assert np.array_equal(info["action_mask"][0], single_info["action_mask"])
            assert (rewards[0], terminated[0], truncated[0]) == (pytest.approx(reward), over, False)
        observations, rewards, terminated, _, info = envs.step(envs.sample_actions())
        observation, single_info = env.reset()
        assert (rewards[0], terminated[0], info["illegal"][0]) == (0, False, False)
        assert np.array_equal(observations[0], observation)
        assert np.array_equal(info["action_mask"][0], single_info["action_mask"])


def test_gymnasiums_vector_wrappers_work():
    native = make_vec("town66_solo", 6)
    envs = wrappers.RecordEpisodeStatistics(native)
    envs = wrappers.DictInfoToList(wrappers.NormalizeReward(wrappers.NormalizeObservation(envs)))
    envs.reset(seed=0)
    episodes = 0
    for _ in range(70):
        _, _, terminated, _, infos = envs.step(native.sample_actions())
        for i in np.flatnonzero(terminated):
            episodes += 1
            assert infos[i]["episode"]["r"] == 36 - sum(map(len, native.position(i)["stacks"]))
            assert not infos[i]["action_mask"].any()
    assert episodes >= 12


@multiplayer_games
def test_opponents_play_the_other_seats_in_batches(game):
    sizes = []

    def first_legal(observations, masks):
        sizes.append(len(observations))
        return masks.argmax(axis=1)

    envs = make_vec(game, 16, opponent=first_legal, num_players=3, seat=2)
    envs.reset(seed=0)
    assert sizes[0] == 16
    results = set()
    for _ in range(50):
        _, rewards, terminated, _, _ = envs.step(envs.sample_actions())
        assert [each["to_move"] for each in positions(envs)] == np.where(
            terminated, None, 2
        ).tolist()
        assert not rewards[~terminated].any()
        results |= set(rewards[terminated].tolist())
    assert {-1, 1} <= results <= {-1, -0.5, 0, 0.5, 1}


@every_game
def test_seeds_and_pickles_repeat_and_neighbouring_seeds_share_no_deals(game):
    envs, deals = make_vec(game, 10), []
    envs.reset(seed=0)
    first, clone = run(envs, 30), pickle.loads(pickle.dumps(envs))
    assert run(clone, 30) == run(envs, 30)
    envs.reset(seed=0)
    assert run(envs, 30) == first
    for seed in 0, None, 1, 2**64 - 1:
        envs.reset(seed=seed)
        deals += map(str, positions(envs))
    assert len(set(deals)) == len(deals)


@pytest.mark.parametrize(("game", "penalty"), [("town66", -1), ("town66_solo", 0)])
def test_an_illegal_action_ends_its_game_and_warns_once(game, penalty):
    envs = make_vec(game, 2)
    masks = envs.reset(seed=0)[1]["action_mask"]
    with pytest.warns(UserWarning, match="illegal action"):
        _, rewards, terminated, _, info = envs.step([masks[0].argmin(), masks[1].argmax()])
    assert rewards[0] == penalty
    assert terminated.tolist() == info["illegal"].tolist() == [True, False]
    with warnings.catch_warnings(action="error"):
        info = envs.step([0, info["action_mask"][1].argmin()])[4]
    assert info["illegal"].tolist() == [False, True]


@every_game
def test_a_refused_call_changes_no_game(game):
    envs = make_vec(game, 2, on_illegal="raise")
    masks = envs.reset(seed=0)[1]["action_mask"]
    untouched, legal = copy.deepcopy(envs), masks[0].argmax()
    for wrong in masks[1].argmin(), masks.shape[1], -1:
        with pytest.raises(ValueError, match=f"game 1: action {wrong} is"):
            envs.step([legal, wrong])
    for options in {"position": {}}, {"reset_mask": [1, 0]}, {"reset_mask": [True]}, "position":
        with pytest.raises(ValueError, match=r"position|reset_mask"):
            envs.reset(seed=1, options=options)
    assert run(envs, 30) == run(untouched, 30)


@every_game
def test_a_reset_can_load_a_position_and_can_spare_some_games(game):
    position = advanced(started(game), 3).position()
    envs = make_vec(game, 3)
    envs.reset(seed=0, options={"position": position})
    assert positions(envs) == [position] * 3
    envs.reset(options={"reset_mask": np.array([False, True, False])})
    assert [each == position for each in positions(envs)] == [True, False, True]


def test_each_game_is_rendered_as_its_seat_sees_it():
    envs = make_vec("town66", 2, render_mode="ansi")
    envs.reset(seed=1)
    first, second = envs.render()
    assert first == started("gymnasium town66", seed=1, render_mode="ansi").render() != second


def test_misuse_is_refused():
    with pytest.raises(ValueError, match=r"call reset\(\) first"):
        make_vec("town66").step([0] * 4)
    with pytest.raises(ValueError, match=r"need [\d,.]+ GB"):
        make_vec("town66", 10**10)
    with pytest.raises(ValueError, match="num_envs"):
        make_vec("town66", 0)


def test_gymnasiums_own_loop_over_environments_works_too():
    envs = make_vec("town66_solo", 2, vectorization_mode="sync")
    _, info = envs.reset(seed=0)
    assert np.array_equal(envs.call("action_masks"), info["action_mask"])
    assert envs.step(info["action_mask"].argmax(axis=1))[1].tolist() == [1, 1]


@pytest.mark.parametrize("game", ["town66", "town66_solo"])
def test_bytes_are_the_rounded_values_and_opponents_still_see_floats(game):
    def first_legal(observations, masks):
        assert observations.dtype == np.float32
        return masks.argmax(axis=1)

    settings = {"num_players": 3, "opponent": [first_legal, "greedy"]} if game == "town66" else {}
    floats, levels = make_vec(game, **settings), make_vec(game, dtype=np.uint8, **settings)
    steps = floats.reset(seed=0), levels.reset(seed=0)
    for _ in range(30):
        assert steps[1][0] in levels.observation_space and steps[1][0].dtype == np.uint8
        assert np.array_equal(steps[1][0], np.round(255 * steps[0][0]))
        actions = floats.sample_actions()
        steps = floats.step(actions), levels.step(actions)


def test_what_a_step_returned_is_the_callers_to_keep_or_change():
    envs, untouched = make_vec("town66_solo", 600), make_vec("town66_solo", 600)
    envs.reset(seed=0)
    untouched.reset(seed=0)
    kept = []
    for _ in range(25):
        actions = untouched.sample_actions()
        *arrays, info = envs.step(actions)
        *expected, expected_info = untouched.step(actions)
        assert all(map(np.array_equal, arrays, expected))
        kept.append((arrays[0][:2], arrays[0][:2].copy()))
        for array in *arrays[1:], *info.values():
            array[:] = 1
        assert np.array_equal(envs.action_masks(), expected_info["action_mask"])
    assert all(np.array_equal(*pair) for pair in kept)
