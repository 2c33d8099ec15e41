"""`algorithm: search`."""

import numpy as np
import pytest
import torch

from tests.support.short_runs import stored
from town_envs import evaluate
from town_envs.agents import make_agent
from town_envs.games import find_game
from town_envs.network.finding import find_checkpoint
from town_training import load_model, train
from town_training.expert_iteration.algorithm import ExpertIteration, reverse_kl
from town_training.expert_iteration.games import play_games
from town_training.expert_iteration.settings import SearchSettings
from town_training.logs import read_progress

SMALL = {
    "game": "town66",
    "algorithm": "search",
    "total_timesteps": 500,
    "checkpoint_every": 1,
    "anneal": False,
    "policy": {"net_arch": [8], "features": 1, "rival_values": True},
    "search": {"simulations": 4, "games": 3, "buffer": 5, "batch_size": 32, "gate_games": 8},
    "self_play": {"player_counts": [2, 3]},
    "evaluation": {"games": 4},
}


def run(folder, *overrides, **arguments):
    return train(SMALL, folder, overrides=overrides, quiet=True, **arguments)


def test_the_result_depends_on_neither_threads_nor_a_resume(tmp_path):
    unbroken = run(tmp_path / "unbroken", "threads=2")
    run(tmp_path / "broken", "threads=1", "total_timesteps=1")
    broken = run(tmp_path / "broken", "threads=1", resume=True)
    assert len(read_progress(broken)) > 2
    for name in "weights", "resume":
        assert stored(broken, name) == stored(unbroken, name)
    assert len(find_checkpoint(broken).arrays("resume.safetensors")["buffer/deals"]) == 5
    assert load_model(broken).policy.rival_values


@pytest.mark.parametrize("lead", [0.0, 0.1])
def test_a_new_network_is_kept_only_if_it_beats_the_last(tmp_path, monkeypatch, lead):
    monkeypatch.setattr(ExpertIteration, "_challengers_lead", lambda *_: lead)
    config = {key: SMALL[key] for key in SMALL.keys() - {"policy"}} | {"start_from": "ppo"}
    folder = train(config, tmp_path, overrides=["total_timesteps=1"], quiet=True)
    ruleset = find_game("town66").ruleset()
    sums = [make_agent(name).settings(ruleset)["weights_sha256"] for name in (folder, "ppo")]
    assert (sums[0] != sums[1]) == (lead > 0) == read_progress(folder)[-1]["search/promoted"]


@pytest.mark.slow
def test_search_teaches_a_new_network(tmp_path):
    config = {
        "game": "town66_solo",
        "algorithm": "search",
        "total_timesteps": 12_000,
        "policy": {"net_arch": [32], "features": 1},
        "search": {"simulations": 16, "games": 40, "batch_size": 64, "learning_rate": 3e-3},
        "evaluation": {"games": 0},
    }
    folder = train(config, tmp_path, quiet=True)
    taught, greedy = (evaluate(name, "town66_solo", games=1000) for name in (folder, "greedy"))
    assert taught.ci95[0] > greedy.mean, taught


def test_stored_games_replay_and_hold_each_seats_result():
    tables = [find_game("town66").ruleset(num_players=count) for count in (2, 4)]
    games = play_games(make_agent("expert:4"), tables, 1.0, 0.0, range(5)).last(4)
    positions, ends = games.positions(tables), games.lengths.cumsum()
    rows, movers = np.arange(len(positions)), positions.to_move.copy()
    assert set(games.ruleset_indices) == {0, 1}
    assert positions.observe(rows)[1][rows[:, None], games.top_k_actions].all()
    results = positions.play(ends - 1, games.actions[ends - 1]).repeat(games.lengths, axis=0)
    for row, seats in enumerate(positions.records["num_players"]):
        expected = np.roll(results[row, :seats], -movers[row])
        np.testing.assert_allclose(games.values[row, :seats], expected, atol=1e-6)


def test_an_exploring_move_is_legal_and_keeps_its_result_from_the_moves_before():
    tables, expert = [find_game("town66").ruleset()], make_agent("expert:4")
    games = play_games(expert, tables, 1.0, 0.3, range(8))
    positions = games.positions(tables)  # This would refuse an illegal move.
    explored = np.flatnonzero(games.actions != games.top_k_actions[:, 0])
    assert 0.03 < len(explored) / len(games.actions) < 0.3
    guesses = expert.prior.policy_and_value(positions, explored)[1]
    own = guesses[np.arange(len(explored)), positions.to_move[explored]]
    np.testing.assert_allclose(games.values[explored, 0], own, atol=1e-6)


def test_errors_in_the_searchs_values_do_not_flatten_the_policy():
    logits = torch.tensor([3.0, 0.0, -1.0, -9.0], requires_grad=True)
    errors = 2 * torch.randn(5000, 4, generator=torch.Generator().manual_seed(0))
    tried = torch.tensor([1.0, 1, 1, 0])

    def grads(values):
        weights = (logits.detach() + values).exp() * tried
        log_probs = logits.log_softmax(0).expand_as(values)
        loss = reverse_kl(log_probs, weights / weights.sum(1, True), ent_coef=0)
        return torch.autograd.grad(loss.mean(), logits)[0]

    assert grads(torch.cat([errors, -errors])).abs().max() < 1e-4
    assert grads(errors + torch.tensor([0, 1.0, 0, 0]))[1] < -0.03


def test_repeated_updates_settle_on_a_policy_that_still_has_a_second_move():
    values, logits = torch.tensor([[0.0, -0.4]]), torch.zeros(1, 2, requires_grad=True)
    ent_coef, optimizer = SearchSettings().ent_coef, torch.optim.SGD([logits], lr=1.0)
    for _ in range(60):
        weights = (logits.detach() + values).softmax(1)
        for _ in range(10):
            optimizer.zero_grad()
            reverse_kl(logits.log_softmax(1), weights, ent_coef).sum().backward()
            optimizer.step()
    assert (logits[0, 0] - logits[0, 1]).item() == pytest.approx(2.0, abs=0.01)  # 0.4 / ent_coef


def test_without_a_gate_every_new_network_is_kept(tmp_path, monkeypatch):
    monkeypatch.delattr(ExpertIteration, "_challengers_lead")
    arrays = find_checkpoint(run(tmp_path, "search.gate_games=0", "total_timesteps=1"))
    resume = arrays.arrays("resume.safetensors")
    assert all((resume[f"challenger/{key}"] == one).all() for key, one in arrays.weights().items())
