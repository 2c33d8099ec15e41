"""Opening checkpoints: good, damaged, and stored by earlier releases."""

import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

import town_envs
from tests.driving import GAMES, make_table
from tests.short_runs import short_run
from town_training import load_agent, load_model, make_vec_env, train
from town_training.runs.folders import find_checkpoint
from town_training.runs.logs import STEPS, read_progress

FORMAT_1 = Path(__file__).parent / "fixtures" / "format1"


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
        assert np.array_equal(actions, agent.act_batch(games))
        step = games.step(actions)
    assert model.learn(1, reset_num_timesteps=False).num_timesteps > 256


def test_a_checkpoint_samples_only_when_told_to():
    env = make_table("town66_solo").reset(seed=0).env
    for sample, variety in (False, 1), (True, 3):
        agent = load_agent(FORMAT_1 / "checkpoint", env, seed=0, sample=sample)
        assert len({agent.act(env) for _ in range(60)}) == variety


class OwnPolicy(MaskableActorCriticPolicy):
    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings | {"net_arch": [5]})


def test_ones_own_policy_class_trains_and_is_asked_for_by_name(tmp_path):
    run = short_run(tmp_path, policy=OwnPolicy)
    with pytest.raises(ValueError, match="'OwnPolicy'"):
        load_model(run)
    assert isinstance(load_model(run, policy=OwnPolicy).policy, OwnPolicy)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2}, "newer than this town-envs reads"),
        ({"format_version": "1"}, "not a checkpoint"),
        ({"environment": "chess-v0"}, "unknown game"),
        ({"options": {"flips": 99}}, "flips must be"),
        ({"policy": {"net_arch": [10**9]}}, "policy.net_arch"),
        ({"policy": {"net_arch": [4096] * 8}}, "larger than its weights"),
        ({"policy": {"net_arch": [3]}}, "do not fit"),
        ({"policy": {"kind": "os.system"}}, "policy.kind"),
        ({"policy": None, "policy_class": "os.system"}, "holds no code"),
        ({"padding": "x" * 200_000}, "too large"),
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
        load_agent("ppo", "town_builders", row_slots=[3], row_vp=[1])


def test_a_checkpoint_that_claims_huge_rollouts_gets_a_small_batch(checkpoint):
    path = checkpoint / "checkpoint.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"ppo": {"n_steps": 40_000}}))
    assert load_model(checkpoint).n_envs == 1


def test_shipped_checkpoints_load_for_any_kind_of_environment():
    vector = make_vec_env("town66_solo", 2, flips=0)
    for env in VecMonitor(vector), gymnasium.make("town_envs:Town66Solo-v0", flips=0):
        assert load_model("ppo", env).policy.ruleset.options.flips == 0
    for env in vector, gymnasium.make_vec("town_envs:Town66Solo-v0", 2), "town66_solo":
        assert load_agent("ppo", env).name == "ppo-v0"
    with pytest.raises(ValueError, match="norm_obs=False"):
        load_model("ppo", VecNormalize(vector))
    with pytest.raises(ValueError, match="not town66-v0"):
        load_model(FORMAT_1 / "checkpoint", "town66")


def test_the_stored_format_1_checkpoint_opens():
    assert load_model(FORMAT_1 / "checkpoint").num_timesteps == 256


def test_the_stored_format_1_run_resumes(tmp_path):
    run = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    before = read_progress(run)
    train(run / "config.yaml", run, overrides=["total_timesteps=320"], resume=True, quiet=True)
    assert read_progress(run)[:-1] == before
    assert read_progress(run)[-1][STEPS] == find_checkpoint(run).description.steps == 320


@pytest.mark.parametrize("game", GAMES)
def test_the_features_that_stored_policies_rely_on_have_not_changed(game):
    from tests.golden.features import digest

    pinned = json.loads((FORMAT_1 / "features.json").read_text())
    assert digest(game) == pytest.approx(pinned[game], abs=1e-4)
