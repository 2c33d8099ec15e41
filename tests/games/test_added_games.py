"""`register_game`, tried on the example game."""

import importlib
import sys

import gymnasium
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test

import town_envs
from tests.project.test_examples import EXAMPLES
from tests.support.singles import expects_forfeits
from town_envs.games import GAMES


@pytest.fixture(scope="module", autouse=True)
def nim():
    """Registered for these tests alone, since others go through every known game."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        yield importlib.import_module("nim")
    del sys.modules["nim"], gymnasium.registry["Nim-v0"]
    GAMES[:] = [game for game in GAMES if game.name != "nim"]


@expects_forfeits
@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo.test.api_test")
def test_an_added_game_passes_both_ecosystems_checks(capsys):
    check_env(gymnasium.make("Nim-v0"), skip_render_check=True)
    api_test(town_envs.AECGame("nim", num_players=3, render_mode="ansi"))
    assert "Passed API test" in capsys.readouterr().out
    if hasattr(pettingzoo, "make"):
        assert pettingzoo.make("aec", "town_envs/nim-v0", num_players=4).max_num_agents == 4


@pytest.mark.slow
def test_an_added_game_runs_in_spawned_workers():
    spawned = {"vectorization_mode": "async", "vector_kwargs": {"context": "spawn"}}
    envs = gymnasium.make_vec("Nim-v0", 1, **spawned)
    try:
        observations, _ = envs.reset(seed=0)
    finally:
        envs.close()
    assert observations[0].tolist() == gymnasium.make("Nim-v0").reset(seed=0)[0].tolist()


def test_registering_the_same_game_again_does_nothing():
    before = GAMES.copy()
    town_envs.register_game("nim", "nim")
    assert before == GAMES


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("town66", "nim"), "already registered as town66-v0"),
        (("town_66", "nim"), "already registered as town66-v0"),
        (("My Game", "nim"), "lower-case letters"),
        (("other", "nim", -1), "version"),
        (("other", "json"), "json lacks options.py, rules.py, observation.py, notation.py"),
        (("other", "no_such_package"), "no_such_package"),
    ],
)
def test_a_bad_registration_is_named_and_adds_nothing(arguments, message):
    before = GAMES.copy(), set(gymnasium.registry)
    with pytest.raises((ValueError, ModuleNotFoundError), match=message):
        town_envs.register_game(*arguments)
    assert before == (GAMES, set(gymnasium.registry))


def test_a_game_with_more_actions_than_its_state_holds_is_refused(nim, monkeypatch):
    monkeypatch.setattr("nim.rules.action_count", lambda options: 65)
    with pytest.raises(ValueError, match=r"action_count of nim must be .* 1 to 64, not 65"):
        town_envs.batch("nim", num_players=2)
