"""Stable-Baselines3's callbacks, in a run of any algorithm."""

import shutil

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback, LogEveryNTimesteps
from stable_baselines3.common.logger import KVWriter, Logger, configure

import town_envs
from tests.support.registering import clean_slate  # noqa: F401
from tests.support.short_runs import short_run, stored
from tests.training.test_algorithms import CONFIG, Wandering
from tests.training.test_modules import Linear
from tests.training.test_runs import logged
from town_training import register_algorithm, register_policy, train
from town_training.logs import read_progress
from town_training.ppo.settings import PpoSettings
from town_training.sb3 import models
from town_training.vec_env import make_vec_env

either_ppo = pytest.mark.parametrize("kind", ["moves", "mlp"])


class Quiet(BaseCallback):
    def _on_step(self):
        return True


@pytest.mark.parametrize("replaces_the_logger", [False, True])
def test_an_output_that_a_callback_attaches_gets_every_column(replaces_the_logger):
    dumps = []

    class Output(KVWriter):
        def write(self, key_values, key_excluded, step=0):
            dumps.append(dict(key_values))

    class Attaching(Quiet):
        def _on_training_start(self):
            if replaces_the_logger:
                self.model.set_logger(Logger(None, []))
            self.logger.output_formats.append(Output())

    rows = read_progress(short_run("run", callback=Attaching()))
    assert {"eval/mean_reward", "rollout/ep_rew_mean", "time/fps"} <= rows[-1].keys()
    assert [*filter(None, dumps)] == [pytest.approx(row, rel=1e-6) for row in rows]


@either_ppo
def test_the_rollout_buffer_holds_the_moves_that_ppo_is_about_to_learn_from(kind):
    checked = []

    class Reading(Quiet):
        def _on_rollout_end(self):
            buffer = self.model.rollout_buffer
            assert set(buffer.rewards.ravel()) == {-1, 0, 1} and buffer.episode_starts[0, 0]
            assert buffer.returns == pytest.approx(buffer.values + buffer.advantages, abs=1e-5)
            (batch,) = buffer.get()
            with torch.no_grad():
                values, log_probs, _ = self.model.policy.evaluate_actions(
                    batch.observations, batch.actions.long()[:, 0], batch.action_masks
                )
            np.testing.assert_allclose(log_probs, batch.old_log_prob, atol=1e-4)
            np.testing.assert_allclose(values[:, 0], batch.old_values, atol=1e-4)
            checked.append(len(values))

    settings = "town66", f"policy.kind={kind}", "num_envs=64", "total_timesteps=1024"
    run = short_run("run", *settings, callback=Reading())
    assert checked == [512, 512] and stored(run) == stored(short_run("alone", *settings))


@either_ppo
def test_a_setting_that_a_callback_changes_is_used(kind):
    class Changing(Quiet):
        def _on_training_start(self):
            self.model.gae_lambda, self.model.n_epochs = 0.5, 2

        def _on_rollout_end(self):
            self.model.ent_coef = 0.3

    settings = "town66", f"policy.kind={kind}", "anneal=false"
    changes = "ppo.gae_lambda=0.5", "ppo.n_epochs=2", "ppo.ent_coef=0.3"
    by_callback = short_run("by callback", *settings, callback=Changing())
    assert stored(by_callback) == stored(short_run("by config", *settings, *changes))


def test_a_callback_sees_and_stops_a_registered_algorithm():
    register_algorithm("mine", Wandering)
    register_policy("linear", Linear)

    class Scoring(BaseCallback):
        def _on_step(self):
            assert self.model.rollout_buffer is None and self.model.ep_info_buffer
            self.logger.record("mine/score", town_envs.evaluate(self.model, games=2).mean)
            return self.n_calls < 2

    config = CONFIG | {"policy": {"kind": "linear"}, "total_timesteps": 10**6}
    assert len(logged(train(config, callback=Scoring(), quiet=True), "mine/score")) == 2


def test_the_model_can_dump_its_logs_and_go_on_learning_elsewhere():
    class Saving(Quiet):
        def _on_training_end(self):
            assert self.locals["total_timesteps"] >= self.model._n_updates > 0
            self.model.save("model.zip")

    short_run("run", callback=[LogEveryNTimesteps(1), Saving()])
    model = MaskablePPO.load("model.zip", make_vec_env("town66", 8), n_steps=8, batch_size=64)
    before = model.num_timesteps
    assert model.learn(1, reset_num_timesteps=False).num_timesteps == before + 64


def test_long_names_that_begin_alike_do_not_break_a_printed_log(capsys):
    class Printing(Quiet):
        def _on_training_start(self):
            self.model.set_logger(configure("logs", ["stdout"]))

    names = [f"an_experiment_with_a_very_long_name/seed_{seed}" for seed in range(2)]
    shutil.copytree(short_run(names[0]), names[1])
    against = f"evaluation.against=[{', '.join(names)}]"
    row = read_progress(short_run("run", "town66", against, callback=Printing()))[-1]
    assert sum("seed_" in name for name in row) == 2 and "mean_reward" in capsys.readouterr().out


def test_predict_in_a_callback_leaves_the_network_in_training_mode():
    modes = []

    class Noting(Wandering):
        def update(self):
            modes.append(self.network.training)
            return super().update()

    class Predicting(BaseCallback):
        def _on_step(self):
            self.model.predict(np.zeros(self.model.observation_space.shape, np.float32))
            return True

    register_algorithm("mine", Noting)
    train(CONFIG, "run", callback=Predicting(), quiet=True)
    assert len(modes) > 1 and all(modes)


def test_a_ppo_setting_that_stable_baselines3_lacks_is_kept_from_it(monkeypatch):
    class Later(PpoSettings):
        dual_clip: float = 3.0

    folder = short_run("run")
    monkeypatch.setattr(models, "PpoSettings", Later)
    settings = models.hyperparameters(models.load_model(folder), 1)
    assert settings.keys() == PpoSettings.model_fields.keys()
