"""A researcher's own network, trained from YAML and used like any other."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

import town_envs
from tests.project.test_examples import EXAMPLES, run
from tests.support.commands import town, town_process
from tests.support.short_runs import TINY, short_run, stored
from town_envs.agents import plugins
from town_envs.network.finding import find_checkpoint
from town_training import (
    load_agent,
    load_model,
    make_vec_env,
    new_model,
    register_policy,
    save_checkpoint,
    train,
)
from town_training.policies import kinds

BRIEF = "--set total_timesteps=64 --set num_envs=4 --set evaluation.games=2"


class OwnPolicy(MaskableActorCriticPolicy):
    def __init__(self, *arguments, width=5, **settings):
        super().__init__(*arguments, **settings | {"net_arch": [width]})


@pytest.fixture(autouse=True)
def nothing_stays_registered(monkeypatch, tmp_path):
    monkeypatch.setattr(kinds, "_classes", kinds._classes.copy())
    monkeypatch.chdir(tmp_path)
    yield
    plugins.OWN_KINDS.clear()


def test_a_class_that_is_not_registered_is_asked_for_and_never_replaced(tmp_path):
    folder = short_run(tmp_path / "run", policy=OwnPolicy)
    assert "net_arch" not in (folder / "config.yaml").read_text()
    for attempt in load_model, load_agent, lambda _: train(folder / "config.yaml", "again"):
        with pytest.raises(ValueError, match=r"'OwnPolicy'.*--import"):
            attempt(folder)
    train(folder / "config.yaml", overrides=["total_timesteps=320"], policy=OwnPolicy, resume=True)
    assert isinstance(load_model(folder, policy=OwnPolicy).policy, OwnPolicy)
    assert town_envs.evaluate(load_agent(folder, policy=OwnPolicy), "town66", games=2).games == 2


def test_a_registered_policy_gets_its_kwargs_and_wrong_ones_are_named(tmp_path):
    register_policy("own", OwnPolicy)
    folder = short_run(tmp_path / "run", "town66", "policy={kind: own, kwargs: {width: 3}}")
    assert load_model(folder).policy.action_net.in_features == 3
    assert stored(train(folder / "config.yaml", "again", quiet=True)) == stored(folder)
    for policy, message in (
        ("kwargs: {widht: 3}", "kwargs.widht"),
        ("net_arch: [3]", "under kwargs"),
    ):
        with pytest.raises(ValueError, match=message):
            short_run(tmp_path / "wrong", "town66", f"policy={{kind: own, {policy}}}")
    assert not (tmp_path / "wrong").exists()


def test_a_registered_policy_learns_with_soap_and_its_checkpoint_says_so(tmp_path):
    register_policy("own", OwnPolicy)
    policy = {"kind": "own", "kwargs": {"width": 3}}
    model = new_model(TINY | {"game": "town66", "policy": policy, "optimizer": "soap"}).learn(64)
    assert type(model.policy.optimizer).__name__ == "Soap"
    saved = save_checkpoint(model, tmp_path / "saved")
    assert find_checkpoint(saved).description.policy.kwargs == {"width": 3}
    assert type(load_model(saved).policy.optimizer).__name__ == "Soap"


def test_the_example_trains_from_yaml_only_with_its_module_named():
    for name in "own_network.py", "own_network.yaml":
        shutil.copy(EXAMPLES / name, name)
    status, _, complaint = town(f"train own_network.yaml {BRIEF}")
    assert status == 2 and "line 4" in complaint and "--import" in complaint
    assert town(f"train own_network.yaml --import own_network --out cnn {BRIEF}").status == 0
    assert json.loads(town("eval cnn --import own_network --games 2 --json").out)["games"] == 2


@pytest.mark.slow
def test_a_registered_policy_travels_to_workers():
    shutil.copy(EXAMPLES / "own_network.py", ".")
    line = f"train --import own_network --seeds 0,1 --workers 2 --out both {BRIEF}"
    assert town_process(line, EXAMPLES / "own_network.yaml").status == 0
    assert "--import" in town_process("eval both/seed_1").err
    assert town_process("eval both/seed_1 --import own_network --games 4 --workers 2").status == 0


def stock_model():
    settings = {"net_arch": {"pi": [6], "vf": [4, 4]}, "activation_fn": torch.nn.ReLU}
    return MaskablePPO("MlpPolicy", make_vec_env("town66", 2), policy_kwargs=settings, n_steps=32)


@pytest.mark.parametrize(
    "policy", [{"rival_values": True}, {"kind": "own", "kwargs": {"width": 2}}, None]
)
def test_a_saved_model_plays_alike_and_is_a_place_to_start_from(policy):
    register_policy("own", OwnPolicy)
    model = new_model({"game": "town66", "policy": policy}) if policy else stock_model()
    clone = save_checkpoint(model, "clone")
    live, saved = (town_envs.evaluate(each, "town66", games=10).per_deal for each in (model, clone))
    assert live == saved
    config = {key: TINY[key] for key in TINY.keys() - {"policy"}} | {"game": "town66"}
    overrides = ["start_from=clone", "ppo.learning_rate=1e-30"]
    tuned = load_model(train(config, "tuned", overrides=overrides, quiet=True)).policy.state_dict()
    torch.testing.assert_close(tuned, model.policy.state_dict())
    with pytest.raises(FileExistsError, match="never replaces"):
        save_checkpoint(model, "clone")


def test_a_model_of_an_unknown_policy_is_not_saved():
    with pytest.raises(ValueError, match="register_policy"):
        save_checkpoint(MaskablePPO(OwnPolicy, make_vec_env("town66", 2), n_steps=32), "clone")
    assert not Path("clone").exists()


@pytest.mark.slow
def test_a_clone_plays_like_its_teacher_and_ppo_improves_on_it():
    shown = {label: float(mean) for label, mean in run("clone_teacher.py").items()}
    assert shown["teacher"] - 1 < shown["clone"] < shown["improved"] - 0.3


@pytest.mark.slow
def test_optuna_tunes_and_prunes_through_the_callback():
    shown = run("libraries/with_optuna.py")
    assert float(shown["best"]) > 28 and int(shown["pruned"]) > 0
