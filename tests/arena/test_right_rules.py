"""A trained player is scored, and a model plays, by the rules and at the table that are meant."""

import json
import warnings

import gymnasium
import numpy as np
import pytest
import torch

import town_envs
from tests.support.commands import town
from tests.support.short_runs import TINY, short_run
from town_envs.network.finding import find_checkpoint
from town_training import load_agent, load_model, make_vec_env, new_model, save_checkpoint


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    options = "options={num_players: 3, max_exchanges: 1}"
    return short_run(tmp_path_factory.mktemp("run"), "town66", options, "total_timesteps=64")


@pytest.mark.parametrize("sample", [False, True])
@pytest.mark.parametrize("game", [None, "town66"])
def test_python_and_the_command_line_give_one_result(run, game, sample):
    flags = f"--games 30 --json {'--sample' * sample} {f'--game {game}' * bool(game)}"
    printed = json.loads(town(f"eval {flags}", run).out)
    assert printed["options"] == find_checkpoint(run).description.options
    for player in run, load_agent(run), load_model(run):
        result = town_envs.evaluate(player, game, games=30, sample=sample)
        assert (result.options, result.per_deal) == (printed["options"], printed["per_deal"])
    printed = json.loads(town(f"tournament {flags} random", run).out)
    assert town_envs.tournament(["random", run], game, games=30, sample=sample).to_dict() == printed
    assert town_envs.collect(run, game, games=1, sample=sample)["seat"].max() == 2


def test_sampling_changes_the_agent_alone_unless_the_opponents_are_asked_for(run):
    def per_deal(player, **settings):
        return town_envs.evaluate(player, against=run, games=60, **settings).per_deal

    assert per_deal("greedy", sample=True) == per_deal("greedy")
    assert per_deal("greedy", sample_opponents=True) != per_deal("greedy")
    assert per_deal(run, sample=True) != per_deal(run)


@pytest.mark.slow
def test_a_model_plays_and_saves_by_the_rules_of_the_environment_that_it_is_given(tmp_path):
    env = make_vec_env("town_builders", 64, seed=0, row_vp=[9, 7, 5, 3, 1])
    moved, loaded = load_model("ppo", "town_builders"), load_model("ppo", env)
    seen, masks = torch.as_tensor(env.reset()), env.action_masks()
    assert not torch.equal(moved.policy.predict_values(seen), loaded.policy.predict_values(seen))
    moved.set_env(env)
    torch.testing.assert_close(moved.policy(seen, True, masks), loaded.policy(seen, True, masks))
    saved = find_checkpoint(save_checkpoint(moved, tmp_path / "saved"))
    assert saved.ruleset.options.row_vp == (9, 7, 5, 3, 1)


def test_an_mlp_says_when_it_plays_a_player_count_that_it_never_saw(tmp_path):
    settings = "policy.kind=mlp", "total_timesteps=64", "self_play.player_counts=[2,3]"
    with warnings.catch_warnings(action="error"):
        run = short_run(tmp_path, "town66", *settings)
        town_envs.evaluate(run, games=2, num_players=3)
    for player in run, load_model(run):
        with pytest.warns(UserWarning, match="num_players=2.*, not 4"):
            town_envs.evaluate(player, games=2, num_players=4)


@pytest.mark.parametrize("kind", ["moves", "mlp"])
def test_a_model_whose_weights_are_not_numbers_gets_no_score(kind):
    model = new_model(TINY | {"game": "town66", "policy": {"kind": kind}})
    next(model.policy.parameters()).data[0, 0] = torch.nan
    with pytest.raises(ValueError, match="not all finite"):
        town_envs.evaluate(model, games=2)


def test_move_features_and_symmetries_take_their_options_from_the_environment():
    games = town_envs.batch("town66", 200, seed=0, max_exchanges=0)
    step = games.reset()
    for env in games, gymnasium.make("town_envs:Town66-v0", max_exchanges=0):
        listed = town_envs.move_features(env, step.observation).actions >= 0
        np.testing.assert_array_equal(listed.sum(axis=1), step.action_mask.sum(axis=1))
    assert (town_envs.move_features("town66", step.observation).actions >= 0).sum() > listed.sum()
    assert town_envs.symmetric(games, step.observation)[0].shape == step.observation.shape


@pytest.mark.parametrize("game", ["town66", "town66_solo"])
def test_a_config_that_names_only_its_game_gets_the_newest_features(game):
    model = new_model({"game": game})
    assert (model.policy.features, model.policy.rival_values) == (1, game == "town66")
    assert (model.batch_size, model.vf_coef) == ((1024, 0.5) if game == "town66" else (256, 0.1))


def last_rounds(ending):
    """One position, with its seats renumbered so that one, two and three turns are left."""
    games = town_envs.batch("town_builders", 3, seed=0, last_round="finish")
    games.reset()
    first = games.position(0) | {"ending": ending, "phase": "take"}
    players = first["players"]
    positions = [
        first | {"to_move": seat, "players": players[-seat:] + players[:-seat]} for seat in range(3)
    ]
    return games, games.reset(positions=positions).observation


@pytest.mark.parametrize("ending", [False, True])
def test_an_observation_shows_which_seat_ends_the_round(ending):
    games, seen = last_rounds(ending)
    field = games.observation_layout["last_seat"]
    assert field.of(seen).argmax(axis=1).tolist() == [2, 1, 0]
    assert (seen[:, : field.start] == seen[0, : field.start]).all()


@pytest.mark.slow
def test_the_moves_policy_is_shown_the_turns_that_are_left():
    games, seen = last_rounds(ending=True)
    first, newest = (town_envs.move_features(games, seen, version=n) for n in (0, 1))
    assert first.layout["clock"].of(first.features)[:, 0, 6] == pytest.approx([1 / 3, 1 / 2, 1])
    assert newest.layout["clock"].of(newest.features)[:, 0, 0].tolist() == [0, 0, 1]
    has_a_turn = newest.layout["seats"].of(newest.features)[:, 0, :3, 15]
    assert has_a_turn.tolist() == [[0, 1, 1], [0, 1, 0], [0, 0, 0]]
