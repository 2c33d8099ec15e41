"""Stable-Baselines3's callbacks, in a run of any algorithm."""

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter, Logger

import town_envs
from tests.support.registering import clean_slate  # noqa: F401
from tests.support.short_runs import short_run, stored
from tests.training.test_algorithms import CONFIG, Wandering
from tests.training.test_modules import Linear
from tests.training.test_runs import logged
from town_training import register_algorithm, register_policy, train
from town_training.logs import read_progress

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
