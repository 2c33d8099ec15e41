"""Self-play on the batch for torch policies, and the `VecEnv` for Stable-Baselines3's own loop."""

import gc
import weakref

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy

from tests.support import short_runs
from tests.support.costs import by_game
from tests.training.test_ppo import SELF, assert_learns_like, sb3_copy
from town_envs.agents import registry
from town_training import make_vec_env
from town_training.policies.outputs import sampled


def learner_for(game, *overrides):
    return short_runs.learner_for(game, "policy.kind=mlp", *overrides)


@pytest.mark.parametrize(
    ("game", "counts"), by_game([("town66", [2, 3, 4]), ("town_builders", [3, 5])])
)
def test_every_seat_is_learnt_from_with_its_own_reward_whoever_moved_last(game, counts):
    tables = f"self_play.player_counts={counts}"
    learner = learner_for(game, SELF, tables, "num_envs=256", "ppo.gae_lambda=1")
    learner.update()
    samples = learner.algorithm.rollout
    seats = set(zip(samples["seats"], samples["seat"], strict=True))
    assert seats == {(count, seat) for count in counts for seat in range(count)}
    paid = samples["outcome"][np.arange(len(samples)), samples["seat"]]
    assert samples["returns"][:, 0] == pytest.approx(paid, abs=1e-4)
    assert set(paid) >= {-1, 1} and not samples["outcome"].sum(axis=1).round(4).any()


@pytest.mark.parametrize(
    "overrides",
    [
        ["self_play.player_counts=[2, 4]"],
        ["ppo.clip_range_vf=0.05", "ppo.normalize_advantage=false", "ppo.gamma=0.9"],
        ["policy={kind: equivariant, net_arch: [64, 64]}", "ppo.max_grad_norm=1000"],
    ],
)
def test_an_update_has_the_stock_losses_and_weights(overrides):
    whole = "num_envs=40", "ppo.batch_size=320", "anneal=false", "ppo.clip_range=0.002"
    learner = learner_for("town66", *whole, *overrides)
    row = (
        learner.update()
    )  # The policy now differs from the one that played, so ratios are clipped.
    model = learner.algorithm
    seen, masks, _ = (each[model.learnt_from].numpy() for each in model.positions)
    clone = sb3_copy(model, model.rollout[model.learnt_from], learner.job, (seen, masks))
    assert_learns_like(clone, model, row)
    torch.testing.assert_close(
        model.policy.state_dict(), clone.policy.state_dict(), atol=1e-4, rtol=0
    )


def test_a_rollout_holds_exactly_what_the_policy_sees_in_play():
    learner = learner_for("town66", "options.num_players=3", "ppo.learning_rate=1e-12")
    assert learner.update()["train/approx_kl"] < 1e-9
    in_bytes = 255 * learner.algorithm.positions.observations
    assert in_bytes.dtype == torch.float32 and (in_bytes - in_bytes.round()).abs().max() > 0.1


def test_a_snapshot_is_frozen_and_only_recent_ones_are_kept():
    league = "self_play={opponents: {past: 1}, snapshot_every: 1, snapshots: 2}"
    learner = learner_for("town66", league)
    seated, play = [], learner.algorithm.play
    learner.algorithm.play = lambda opponents, key: seated.append(opponents) or play(opponents, key)
    learner.update()
    first, agent = learner.run.league.snapshots[0]
    assert seated == [[(agent, 1)]]
    frozen = agent.evaluator.compiled(agent.trained_on.game).network.weights.copy()
    learner.update()
    assert np.array_equal(frozen, agent.evaluator.compiled(agent.trained_on.game).network.weights)
    assert not np.array_equal(first["action_net.weight"], learner.weights()["action_net.weight"])
    assert len(learner.run.league.snapshots) == 2 and agent not in dict(
        map(reversed, learner.run.league.snapshots)
    )


def test_updates_leave_no_batches_for_the_garbage_collector():
    learner = learner_for("town66")
    learner.update()
    batch = weakref.ref(learner.algorithm.positions.observations)
    gc.disable()
    try:
        learner.update()
        learner.update()
        assert batch() is None
    finally:
        gc.enable()


def test_opponents_are_drawn_by_their_weights():
    weights = "self_play.opponents={self: 1, greedy: 3, random: 0}"
    learner = learner_for("town66", weights, "num_envs=1000", "ppo.batch_size=4000")
    learner.update()
    samples = learner.algorithm.rollout
    against_itself = set(samples["game"][~samples["is_own_seat"]])
    assert len(against_itself) / len(set(samples["game"])) == pytest.approx(0.25, abs=0.05)


def test_a_registered_agent_with_a_memory_is_an_opponent(monkeypatch):
    asked, firsts = [], []

    def remembering(observations, masks, context):
        asked.extend(context.game.tolist())
        firsts.extend(context.game[context.first].tolist())
        return masks.argmax(axis=1)

    monkeypatch.setattr(registry, "_registered", {"mine": lambda seed: remembering})
    learner = short_runs.learner_for("town66", "self_play.opponents={mine: 1}", "num_envs=32")
    learner.update()
    assert firsts == list(dict.fromkeys(asked))
    assert len(firsts) == len(set(learner.algorithm.rollout["game"])) >= 8


@pytest.mark.parametrize("kind", ["moves", "mlp"])
def test_extreme_logits_never_choose_a_masked_move_or_fail_a_check(kind):
    learner = learner_for("town66", f"policy.kind={kind}")
    with torch.no_grad():
        for weights in learner.algorithm.policy.parameters():
            weights *= 300
    for _ in range(6):
        assert np.isfinite(learner.update()["train/loss"])


def test_sampling_skips_masked_moves_at_both_ends_of_the_range():
    log_probabilities = torch.tensor([[-1e8, 0.3, -1e8, 0.1, -1e8]] * 3).log_softmax(1)
    assert sampled(log_probabilities, torch.tensor([0.0, 0.9, 1.0])).tolist() == [3, 1, 1]


def test_the_vec_env_reports_the_old_game_and_shows_the_new():
    env = make_vec_env("town66_solo", 4, seed=0)
    env.reset()
    dones = [False]
    while not dones[0]:
        observations, _, dones, infos = env.step(env.sample_actions())
    colours = env.observation_layout["colours"]
    assert colours.of(infos[0]["terminal_observation"]).sum() == infos[0]["episode"]["r"] > 0
    assert colours.of(observations[0]).sum() == 0
    assert env.action_masks()[0].sum() == 3


def test_the_vec_env_ends_a_game_on_an_illegal_action_and_raises_outside_the_space():
    env = make_vec_env("town66", 2, seed=0, opponent="greedy")
    env.reset()
    actions = env.sample_actions()
    with pytest.raises(ValueError, match="outside the action space"):
        env.step(actions + 1000)
    actions[1] = np.argmin(env.action_masks()[1])
    with pytest.warns(UserWarning, match="illegal"):
        _, rewards, dones, infos = env.step(actions)
    assert (rewards[1], dones[1], infos[1]["illegal"]) == (-1, True, True)


def test_stock_maskable_ppo_and_its_evaluation_get_the_masks():
    env = make_vec_env("town66_solo", 8, on_illegal="raise")
    model = MaskablePPO("MlpPolicy", env, n_steps=8, n_epochs=1, seed=0).learn(128)
    assert evaluate_policy(model, env, 8, warn=False)[0] > 10
