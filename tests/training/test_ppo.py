"""The compiled PPO: its rollouts, and that its update is `MaskablePPO`'s."""

import copy

import numpy as np
import pytest
import torch
from stable_baselines3.common.logger import Logger

from tests.support.costs import by_game, slow_if
from tests.support.short_runs import learner_for, short_run, stored
from town_envs.core.states import States
from town_envs.network import scorer
from town_envs.network.layers import unpack
from town_training import new_model
from town_training.ppo import rollouts
from town_training.ppo.batched import BatchedPPO
from town_training.ppo.compiled import CompiledPPO, Loss
from town_training.sb3.models import build
from town_training.vec_env import make_vec_env

SELF = "self_play.opponents={self: 1}"


def sb3_copy(model, samples, job, positions=None):
    """A `MaskablePPO` with the same weights, optimiser and rollout."""
    ruleset = job.config.rulesets[-1]
    env = make_vec_env(ruleset.game.id, job.config.num_envs, **ruleset.option_values())
    clone = build(env, job.spec, job.config.section, "cpu", 1)
    clone.set_logger(Logger(None, []))
    clone.policy.load_state_dict(model.policy.state_dict())
    clone.policy.optimizer.load_state_dict(copy.deepcopy(model.policy.optimizer.state_dict()))
    for state in clone.policy.optimizer.state.values():
        state["step"] = state["step"].clone()
    if positions is None:
        states = States(ruleset, len(samples))
        states.records[:] = model.collector.rollout.states[model.learnt_from]
        positions = states.observe(np.arange(len(samples)))
    (observations, masks), buffer = positions, clone.rollout_buffer
    for name, values in {
        "observations": observations,
        "action_masks": masks,
        "actions": samples["action"],
        "values": samples["value"],
        "log_probs": samples["log_prob"],
        "advantages": samples["advantage"],
        "returns": samples["returns"][:, 0],
    }.items():
        getattr(buffer, name)[:] = values.reshape(getattr(buffer, name).shape)
    buffer.full = True
    return clone


def assert_learns_like(clone, model, row):
    """Both take one more epoch. `row` is what the update before that logged."""
    clone.n_epochs = 1
    clone.train()
    again = model.learn(model.settings.model_copy(update={"n_epochs": 1}))
    ours = {name: row[name] for name in row if name.startswith("train/")}
    ours |= {f"train/{name}": figure for name, figure in again.items()}
    theirs = clone.logger.name_to_value
    assert ours.keys() == theirs.keys() and theirs["train/clip_fraction"] > 0
    for name in ours.keys() - {"train/n_updates"}:
        assert ours[name] == pytest.approx(theirs[name], rel=1e-3, abs=1e-5), name


@pytest.mark.parametrize(
    ("game", "overrides"),
    by_game(
        [
            ("town66", ["self_play.player_counts=[2, 4]", "policy.net_arch=[40, 33, 20]"]),
            (
                "town66",
                ["ppo.clip_range_vf=0.05", "ppo.normalize_advantage=false", "ppo.gamma=0.9"],
            ),
            ("town66_solo", ["ppo.max_grad_norm=1000"]),
        ]
    ),
)
def test_an_update_has_maskable_ppos_losses_gradients_and_weights(game, overrides):
    whole = (
        "num_envs=40",
        "ppo.batch_size=320",
        "ppo.n_epochs=2",
        "anneal=false",
        "policy.rival_values=false",
    )
    learner = learner_for(
        game, "ppo.learning_rate=0.01", "ppo.clip_range=0.002", *whole, *overrides
    )
    row = (
        learner.update()
    )  # The policy now differs from the one that played, so ratios are clipped.
    model = learner.algorithm
    clone = sb3_copy(model, model.collector.rollout.samples[model.learnt_from], learner.job)
    assert_learns_like(clone, model, row)
    summed, depth = model._parts[0], len(model.policy.policy_settings.net_arch)
    clipped = summed * min(model.settings.max_grad_norm / np.linalg.norm(summed), 1)
    gradients = unpack(clipped, model._optimizer.network.layers, scorer.layer_names(depth))
    for name, parameter in clone.policy.named_parameters():
        scale = np.abs(clipped).max()
        np.testing.assert_allclose(gradients[name], parameter.grad, atol=1e-4 * scale, err_msg=name)
        np.testing.assert_allclose(model.policy.state_dict()[name], parameter.detach(), atol=1e-4)


def test_the_opponents_heads_follow_the_gradient_of_their_squared_error():
    learner = learner_for("town66", "policy.rival_values=true", "options.num_players=4", SELF)
    learner.update()
    model, batch = learner.algorithm, learner.algorithm.learnt_from
    states = States(learner.config.rulesets[0], len(batch))
    states.records[:] = model.collector.rollout.states[batch]
    heads = model.policy.policy_and_value(torch.tensor(states.observe(np.arange(len(batch)))[0]))[1]
    values = heads[:, :4] - (torch.arange(4) > 0) * heads[:, :1].detach() / 3
    errors = (values - torch.tensor(model.collector.rollout.samples["returns"][batch, :4])) ** 2
    (errors[:, 0].mean() + errors[:, 1:].mean()).backward()
    model.collector.rollout.samples["advantage"] = 0
    model.find_gradient(Loss(0.2, np.inf, 0.0, 1.0, False), batch)
    ours = unpack(model._parts.sum(axis=0), model._optimizer.network.layers, scorer.layer_names(1))
    for name, parameter in model.policy.named_parameters():
        np.testing.assert_allclose(ours[name], parameter.grad, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("game", ["town66", slow_if(True, "town66_solo")])
def test_each_seats_advantages_are_those_of_its_own_trajectory(game):
    rulesets = [SELF, "self_play.player_counts=[2, 3, 4]"] if game == "town66" else []
    learner = learner_for(game, "num_envs=64", "ppo.gamma=0.95", "threads=1", *rulesets)
    learner.update()
    rollout, buffer = (
        learner.algorithm.collector.rollout,
        new_model({"game": game, "ppo": {"gamma": 0.95}}).rollout_buffer,
    )
    samples = rollout.samples[: rollout.counters[rollouts.SAMPLES]]
    seats = sorted(set(zip(samples["game"], samples["seat"], strict=True)))
    assert len(seats) == samples["seats"][samples["previous"] < 0].sum() > 10
    for game_number, seat in seats:
        own = samples[(samples["game"] == game_number) & (samples["seat"] == seat)]
        buffer.buffer_size, buffer.n_envs = len(own), 1
        buffer.reset()
        buffer.values[:, 0] = own["value"]
        buffer.rewards[:, 0] = np.diff([*own["cumulative_reward"], own["outcome"][0, seat]])
        buffer.compute_returns_and_advantage(torch.zeros(1), np.ones(1, bool))
        np.testing.assert_allclose(own["advantage"], buffer.advantages[:, 0], atol=1e-4)
        np.testing.assert_allclose(own["returns"][:, 0], buffer.returns[:, 0], atol=1e-4)
    for last in np.flatnonzero(np.diff(samples["game"], append=-1)):
        states = States(learner.config.rulesets[-1], 1)
        states.records[:] = rollout.states[last]
        states.play(np.arange(1), samples["action"][[last]])
        returns = states.results(np.arange(1)).returns[0, : samples["seats"][last]]
        np.testing.assert_allclose(samples["outcome"][last, : len(returns)], returns, atol=1e-6)


def test_opponents_are_drawn_by_their_weights():
    learner = learner_for(
        "town66", "self_play.opponents={self: 1, greedy: 3, random: 0}", "num_envs=900"
    )
    learner.update()
    rollout = learner.algorithm.collector.rollout
    samples = rollout.samples[: rollout.counters[rollouts.SAMPLES]]
    with_itself = len(set(samples["game"][~samples["is_own_seat"]])) / len(set(samples["game"]))
    assert with_itself == pytest.approx(0.25, abs=0.06)


def test_the_weights_do_not_depend_on_the_threads(tmp_path):
    settings = "num_envs=64", "ppo.batch_size=512", "total_timesteps=2048", "evaluation.games=0"
    runs = [short_run(tmp_path / str(n), "town66", f"threads={n}", *settings) for n in (1, 3)]
    assert stored(runs[0]) == stored(runs[1])


def test_a_rollout_that_outgrows_its_buffers_is_the_same():
    roomy, cramped = learner_for("town66"), learner_for("town66")
    cramped.algorithm.collector._allocate(4, 16)
    for learner in roomy, cramped:
        learner.update()
    assert len(cramped.algorithm.collector.rollout.samples) >= 64
    assert all(np.array_equal(roomy.weights()[k], v) for k, v in cramped.weights().items())


def test_a_high_divergence_ends_an_update_early():
    learner = learner_for(
        "town66", "ppo.n_epochs=50", "ppo.learning_rate=0.1", "ppo.target_kl=1e-4"
    )
    assert learner.update()["train/n_updates"] < 5


@pytest.mark.parametrize(
    ("override", "kind"),
    [
        ("self_play.opponents={self: 1, past: 1, random: 1, ppo-v0: 1}", CompiledPPO),
        ("self_play.opponents={'search:2': 1}", BatchedPPO),
        ("policy.kind=mlp", BatchedPPO),
    ],
)
def test_what_compiled_code_cannot_play_trains_in_torch(override, kind):
    learner = learner_for("town66", override)
    assert type(learner.algorithm) is kind
    assert np.isfinite(learner.update()["train/loss"])
