"""Self-play in Stable-Baselines3's own loop: the learner's environment and its opponents."""

import gc
import weakref

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy

from tests.support import short_runs
from tests.support.costs import by_game
from town_envs.agents import registry
from town_training import make_vec_env
from town_training.policies.move_policy import sampled


def learner_for(game, *overrides):
    return short_runs.learner_for(game, "policy.kind=mlp", *overrides)


@pytest.mark.parametrize(
    ("game", "counts"), by_game([("town66", [2, 3, 4]), ("town_builders", [3, 5])])
)
def test_each_trajectory_gets_its_own_seats_reward_whoever_moved_last(game, counts):
    learner = learner_for(game, f"self_play.player_counts={counts}", "num_envs=32")
    learner.update()
    env, results = learner.env, {}
    seating, deal = env.seating, env.seating.deal

    def note_results(rows):
        for row, returns in zip(rows, env.states.results(rows).returns, strict=True):
            results[row] = returns[seating.seats[row]]
        deal(rows)

    seating.deal, tables, paid = note_results, set(), 0
    for _ in range(100):
        assert np.array_equal(env.states.to_move, seating.seats)
        tables |= set(zip(env.states.records["num_players"], seating.seats, strict=True))
        results.clear()
        _, rewards, dones, _ = env.step(env.sample_actions())
        assert np.flatnonzero(dones).tolist() == sorted(results)
        assert rewards.tolist() == pytest.approx([results.get(row, 0) for row in range(32)])
        paid += np.count_nonzero(rewards)
    assert paid > 50
    assert tables == {(count, seat) for count in counts for seat in range(count)}


def test_returns_keep_their_sign_along_a_trajectory():
    learner = learner_for("town66", "ppo.n_steps=80", "ppo.gae_lambda=1")
    learner.update()
    buffer, checked = learner.model.rollout_buffer, 0
    for game, returns in enumerate(buffer.returns.reshape(8, 80)):
        starts = np.flatnonzero(buffer.episode_starts[:, game])
        for first, stop in zip(starts, starts[1:], strict=False):  # noqa: RUF007
            assert returns[first:stop] == pytest.approx(buffer.rewards[stop - 1, game], abs=1e-4)
            checked += 1
    assert checked > 10


def test_a_snapshot_is_frozen_and_sits_until_its_game_ends():
    learner = learner_for(
        "town66",
        "self_play.opponents={past: 1}",
        "self_play.snapshot_every=1",
        "self_play.snapshots=1",
        "ppo.n_steps=2",
        "ppo.batch_size=16",
    )
    learner.update()
    (first, agent), past = learner.league.snapshots[0], learner.env.seating.past
    frozen = agent.source.network.weights.copy()
    learner.update()
    assert learner.league.offered > 0
    assert {learner.league.snapshots[held][1] for held in past.held} == {agent}
    assert np.array_equal(frozen, agent.source.network.weights)
    assert not np.array_equal(first["action_net.weight"], learner.weights()["action_net.weight"])
    for _ in range(20):
        learner.update()
    assert agent not in [kept for _, kept in learner.league.snapshots]


def test_updates_leave_no_batches_for_the_garbage_collector():
    learner = learner_for("town66")
    learner.update()
    batch = weakref.ref(learner.model._last_obs)
    gc.disable()
    try:
        learner.update()
        learner.update()
        assert batch() is None
    finally:
        gc.enable()


def test_opponents_are_drawn_by_their_weights():
    weights = "self_play.opponents={self: 1, greedy: 3, random: 0}"
    learner = learner_for("town66", weights, "num_envs=500")
    learner.update()
    players = learner.env.seating.players
    names = [players.players[index].name for index in players.seated.flat if index >= 0]
    assert set(names) == {"self", "greedy-v0"}
    assert names.count("self") / len(names) == pytest.approx(0.25, abs=0.05)


def test_a_registered_player_with_a_memory_is_an_opponent(monkeypatch):
    firsts = []

    def remembering(observations, masks, context):
        firsts.extend(context.game[context.first])
        return masks.argmax(axis=1)

    monkeypatch.setattr(registry, "_registered", {"mine": lambda seed: remembering})
    short_runs.learner_for("town66", "self_play.opponents={mine: 1}").update()
    assert len(firsts) == len(set(firsts)) >= 8


@pytest.mark.parametrize("kind", ["moves", "mlp"])
def test_extreme_logits_never_choose_a_masked_move_or_fail_a_check(kind):
    learner = learner_for("town66", f"policy.kind={kind}")
    with torch.no_grad():
        for weights in learner.model.policy.parameters():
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
