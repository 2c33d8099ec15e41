"""Opening checkpoints: good, damaged, and stored by earlier releases."""

import json
import shutil

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

import town_envs
from tests.support.driving import make_driver
from tests.support.paths import FIXTURES
from tests.support.short_runs import TINY, short_run
from town_envs.network.finding import find_checkpoint
from town_envs.shipped import shipped_folder
from town_training import load_agent, load_model, make_vec_env, train
from town_training.configs.reading import read_config
from town_training.logs import STEPS, read_progress

FORMAT_1 = FIXTURES / "format1"


@pytest.fixture
def checkpoint(tmp_path):
    return shutil.copytree(FORMAT_1 / "checkpoint", tmp_path / "checkpoint")


@pytest.mark.parametrize("kind", ["moves", "mlp"])
def test_a_model_and_an_agent_from_one_checkpoint_play_alike(tmp_path, kind):
    run = short_run(tmp_path / "run", "town66", f"policy.kind={kind}")
    assert {path.suffix for path in find_checkpoint(run).folder.iterdir()} == {
        ".json",
        ".safetensors",
    }
    model, agent, games = load_model(run), load_agent(run), town_envs.batch("town66", 16, seed=0)
    assert isinstance(model, MaskablePPO)
    step = games.reset()
    for _ in range(20):
        actions, _ = model.predict(
            step.observation, action_masks=step.action_mask, deterministic=True
        )
        priors = agent.policy_and_value(games.states, np.arange(16))[0]
        np.testing.assert_allclose(priors[np.arange(16), actions], priors.max(axis=1), atol=1e-5)
        step = games.step(actions)
    assert model.learn(1, reset_num_timesteps=False).num_timesteps > 256


def test_a_checkpoint_samples_only_when_told_to():
    env = make_driver("town66_solo").reset(seed=0).env
    for sample, variety in (False, 1), (True, 3):
        agent = load_agent(FORMAT_1 / "checkpoint", env, seed=0, sample=sample)
        assert len({agent.act(env) for _ in range(60)}) == variety


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 5}, "newer than this town-envs reads"),
        ({"format_version": "1"}, "not a checkpoint"),
        ({"environment": "chess-v0"}, "unknown game"),
        ({"options": {"flips": 99}}, "flips must be"),
        ({"policy": {"net_arch": [10**9]}}, "policy.net_arch"),
        ({"policy": {"net_arch": [4096] * 8}}, "larger than its weights"),
        ({"policy": {"net_arch": [3]}}, "do not fit"),
        ({"policy": {"kind": "os.system"}}, "policy.kind"),
        ({"policy": None, "policy_class": "os.system"}, "holds no code"),
        ({"padding": "x" * 20_000_000}, "too large"),
    ],
)
def test_a_wrong_description_is_refused(checkpoint, changes, message):
    path = checkpoint / "checkpoint.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(ValueError, match=message):
        load_agent(checkpoint)


@pytest.mark.parametrize("name", ["checkpoint.json", "weights.safetensors"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
def test_a_file_that_is_cut_short_is_refused(checkpoint, name, kept):
    content = (checkpoint / name).read_bytes()
    (checkpoint / name).write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(ValueError, match="cut short"):
        load_agent(checkpoint)


def test_deep_nesting_and_a_pickle_are_refused(checkpoint):
    torch.save({"weights": torch.zeros(3)}, checkpoint / "weights.safetensors")
    with pytest.raises(ValueError, match="damaged"):
        load_agent(checkpoint)
    (checkpoint / "checkpoint.json").write_text("[" * 90_000)
    with pytest.raises(ValueError, match="not JSON"):
        load_agent(checkpoint)


def test_another_game_or_shape_is_named():
    with pytest.raises(ValueError, match="trained on town66_solo-v0, not town66-v0"):
        load_agent(FORMAT_1 / "checkpoint", "town66")
    with pytest.raises(ValueError, match=r"wrong shape.*row_slots=\[2, 2, 2, 2, 2\], not \[3\]"):
        load_agent(FORMAT_1 / "run_against_ppo", row_slots=[3], row_vp=[1])
    with pytest.warns(UserWarning, match="trained with: start_cubes=2, not 5"):
        load_agent(FORMAT_1 / "run_against_ppo", start_cubes=5)


@pytest.mark.slow
def test_a_moves_checkpoint_plays_and_is_fine_tuned_under_any_options(tmp_path):
    options = {"row_slots": [2, 2, 2, 2], "row_vp": [1, 2, 3, 4], "last_round": "finish"}
    assert town_envs.evaluate("ppo-v0", "town_builders", games=300, **options).ci95[0] > 0
    config = {key: TINY[key] for key in TINY.keys() - {"policy"}} | {"game": "town_builders"}
    run = train(config | {"options": options, "start_from": "ppo-v0"}, tmp_path, quiet=True)
    assert find_checkpoint(run).ruleset.options.row_vp == (1, 2, 3, 4)


@pytest.mark.parametrize("name", ["weights", "resume"])
def test_numbers_that_were_zeroed_are_noticed(tmp_path, name):
    found = find_checkpoint(short_run(tmp_path, "town66", "total_timesteps=64"))
    path = found.folder / f"{name}.safetensors"
    content = path.read_bytes()
    path.write_bytes(content[: -len(content) // 3].ljust(len(content), b"\0"))
    with pytest.raises(ValueError, match="checksum"):
        found.arrays(path.name)


@pytest.mark.slow
def test_a_model_refuses_a_game_that_it_can_tell_is_not_its_own():
    model = load_model("ppo-v0", "town_builders")
    cast = model.policy.ruleset.option_values()["characters"][::-1]
    games = town_envs.batch("town_builders", 32, seed=0, characters=cast)
    step = games.reset()
    with pytest.raises(ValueError, match="pass its environment to load_model"):
        model.predict(step.observation, action_masks=step.action_mask)
    with pytest.raises(ValueError, match="NormalizeObservation"):
        model.predict(step.observation - 0.1, action_masks=step.action_mask)
    plain = gymnasium.make("town_envs:TownBuilders-v0", characters=cast)
    with pytest.raises(ValueError, match="NormalizeObservation"):
        load_model("ppo-v0", gymnasium.wrappers.NormalizeObservation(plain))
    load_model("ppo-v0", plain).predict(step.observation, action_masks=step.action_mask)


def test_a_checkpoint_that_claims_huge_rollouts_gets_a_small_batch(checkpoint):
    path = checkpoint / "checkpoint.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"ppo": {"n_steps": 40_000}}))
    assert load_model(checkpoint).n_envs == 1


def test_shipped_checkpoints_load_for_any_kind_of_environment():
    vector = make_vec_env("town66_solo", 2, flips=0)
    for env in VecMonitor(vector), gymnasium.make("town_envs:Town66Solo-v0", flips=0):
        assert load_model("ppo", env).policy.ruleset.options.flips == 0
    for env in vector, gymnasium.make_vec("town_envs:Town66Solo-v0", 2), "town66_solo":
        assert load_agent("ppo-v0", env).name == "ppo-v0"
    with pytest.raises(ValueError, match="norm_obs=False"):
        load_model("ppo", VecNormalize(vector))
    with pytest.raises(ValueError, match="not town66-v0"):
        load_model(FORMAT_1 / "checkpoint", "town66")


@pytest.mark.slow
def test_an_agent_is_loaded_for_environments_in_other_processes():
    envs = gymnasium.make_vec("town_envs:Town66-v0", 1, vectorization_mode="async")
    try:
        with pytest.raises(ValueError, match="not town66-v0"):
            load_agent(FORMAT_1 / "checkpoint", envs)
    finally:
        envs.close()


def test_a_folder_of_checkpoints_asks_for_one_by_name():
    with pytest.raises(ValueError, match=r"name one, such as .*ppo-v0"):
        load_agent(shipped_folder("checkpoints") / "town66-v0")


def test_a_zip_that_was_saved_from_a_loaded_model_opens():
    model = MaskablePPO.load(FORMAT_1 / "model.zip")
    by_zip, by_folder = (
        town_envs.evaluate(player, "town66_solo", games=5).per_deal
        for player in (model, FORMAT_1 / "checkpoint")
    )
    assert by_zip == by_folder


def test_the_stored_format_1_checkpoint_opens():
    assert load_model(FORMAT_1 / "checkpoint").num_timesteps == 256


def test_the_stored_format_1_run_resumes(tmp_path):
    run = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    before = read_progress(run)
    train(run / "config.yaml", run, overrides=["total_timesteps=320"], resume=True, quiet=True)
    assert read_progress(run)[:-1] == before
    assert read_progress(run)[-1][STEPS] == find_checkpoint(run).description.steps == 320


@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.slow
def test_the_bare_names_in_a_stored_run_mean_version_0(tmp_path, in_place):
    run = shutil.copytree(FORMAT_1 / "run_against_ppo", tmp_path / "run")
    out = run if in_place else tmp_path / "again"
    train(run / "config.yaml", out, overrides=["total_timesteps=192"], resume=in_place, quiet=True)
    config = read_config(out / "config.yaml")[0]
    assert list(config.self_play.opponents) == ["ppo-v0", "search-v0:2", "past"]
    assert config.evaluation.against == ["ppo-v0"]
    assert "eval/ppo_3_players" in read_progress(out)[-1]
