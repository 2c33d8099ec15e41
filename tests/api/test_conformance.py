"""The environments pass their ecosystems' own checks, and work with their wrappers."""

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, seed_test

import town_envs
from tests.support.singles import (
    AEC_MODULES,
    GYMNASIUM_IDS,
    every_game,
    every_lineup,
    expects_forfeits,
    make,
    multiplayer_games,
    started,
)


@every_lineup
@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo.test.api_test")
def test_pettingzoo_api_test(game, num_players, capsys):
    api_test(make(game, num_players=num_players, render_mode="ansi"), num_cycles=200)
    assert "Passed API test" in capsys.readouterr().out


@multiplayer_games
def test_pettingzoo_seed_test(game):
    seed_test(AEC_MODULES[game].env, num_cycles=200)


@multiplayer_games
@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="needs PettingZoo 1.27")
def test_pettingzoo_make_gives_the_same_game_as_the_module(game):
    made = pettingzoo.make("aec", f"town_envs/{game}-v0", num_players=4)
    raw = AEC_MODULES[game].raw_env(num_players=4)
    for env in made, raw:
        env.reset(seed=7)
    assert made.agents == ["player_0", "player_1", "player_2", "player_3"]
    assert made.unwrapped.position() == raw.unwrapped.position()


def test_a_solo_game_is_sent_from_pettingzoo_to_gymnasium():
    with pytest.raises(ValueError, match="town_envs:Town66Solo-v0"):
        town_envs.AECGame("town66_solo")


@every_game
@expects_forfeits
def test_gymnasium_check_env(game):
    check_env(gymnasium.make(GYMNASIUM_IDS[game]).unwrapped, skip_render_check=True)


@every_game
@expects_forfeits
def test_stable_baselines3_check_env(game):
    checker = pytest.importorskip("stable_baselines3.common.env_checker")
    checker.check_env(gymnasium.make(GYMNASIUM_IDS[game]))


@every_game
def test_a_gymnasium_spec_makes_the_same_game_again(game):
    env = started(f"gymnasium {game}", seed=3, on_illegal="raise")
    again = gymnasium.make(gymnasium.envs.registration.EnvSpec.from_json(env.spec.to_json()))
    again.reset(seed=3)
    assert again.unwrapped.position() == env.unwrapped.position()


def test_masks_are_found_through_gymnasium_wrappers():
    env = gymnasium.wrappers.RecordEpisodeStatistics(make("town66_solo"))
    _, info = env.reset(seed=0)
    terminated = False
    while not terminated:
        mask = env.get_wrapper_attr("action_masks")()
        assert (mask.dtype, info["action_mask"].dtype) == (np.bool_, np.int8)
        assert np.array_equal(mask, info["action_mask"])
        _, _, terminated, _, info = env.step(int(mask.argmax()))
    assert [info["episode"]["r"]] == env.unwrapped.scores()


@pytest.mark.parametrize("dtype", [np.int8, np.bool_])
def test_masked_sampling_is_seeded_and_reaches_just_the_legal_actions(dtype):
    space = make("town66_solo").action_space
    mask = np.zeros(space.n, dtype)
    mask[[0, 17, -1]] = 1

    def samples():
        space.seed(1)
        return [space.sample(mask) for _ in range(60)]

    assert samples() == samples()
    assert set(samples()) == {0, 17, space.n - 1}
    assert space == gymnasium.spaces.Discrete(space.n)


@pytest.mark.parametrize("name", ["town66", "town66-v0", "Town66-v0", "town_envs/town66-v0"])
def test_a_game_is_found_by_each_of_its_names(name):
    assert town_envs.batch(name).ruleset.game.id == "town66-v0"
