"""Training under rule variants, and playing the result under other rules."""

import json

import gymnasium
import numpy as np
import pytest

import town_envs
import town_training
from tests.support.commands import town
from tests.support.short_runs import ROLLOUT, TINY, learner_for, short_run, stored
from town_envs.network.finding import find_checkpoint

GAME = "town_builders"
pytestmark = pytest.mark.filterwarnings("ignore:.* plays by the rules that it was trained with")
EQUIVARIANT = "policy={kind: equivariant, kwargs: {width: 4, depth: 1}}"


def test_compiled_self_play_draws_variants_at_every_number_of_players():
    learner = learner_for(GAME, "variants=train:50", "self_play.player_counts=[3,5]", "num_envs=64")
    learner.update()
    states = learner.algorithm.collector.rollout.states[:400]
    assert len(set(states["variant_index"])) > 3 and set(states["num_players"]) == {3, 5}
    rules = town_envs.rule_variants(GAME, "train", 50)
    assert states["row_vp"][:, :5].tolist() == [rules[i]["row_vp"] for i in states["variant_index"]]


@pytest.mark.slow
def test_a_run_with_a_long_list_of_variants_resumes_exactly(tmp_path):
    config = TINY | {"game": GAME, "variants": town_envs.rule_variants(GAME, "train", 400)}
    config |= {"evaluation": {"games": 0}, "anneal": False}
    whole = town_training.train(config, tmp_path / "whole", quiet=True)
    part = town_training.train(config | {"total_timesteps": ROLLOUT}, tmp_path / "part", quiet=True)
    town_training.train(
        part / "config.yaml",
        part,
        overrides=[f"total_timesteps={4 * ROLLOUT}"],
        resume=True,
        quiet=True,
    )
    assert find_checkpoint(part).description.options["variants"] == config["variants"]
    assert stored(whole) == stored(part)


def test_a_network_that_observes_the_rules_plays_any_variants(tmp_path):
    settings = "variants=train:20", "options.observe_rules=true", "policy.symmetries=true"
    run = short_run(tmp_path / "run", GAME, EQUIVARIANT, *settings)
    assert town_envs.evaluate(run, games=3).options["variants"] == "train:20"
    assert (
        "variants"
        not in json.loads(town("eval --games 3 --json --variants none", str(run)).out)["options"]
    )
    for variants in None, "test":
        assert town_envs.benchmark(run, deals=1, variants=variants).observe_rules


def test_networks_that_do_not_observe_the_rules_play_beside_each_other(tmp_path):
    plain = short_run(tmp_path / "plain", GAME, EQUIVARIANT)
    mixed = short_run(
        tmp_path / "mixed", GAME, EQUIVARIANT, "variants=test:20", "options.reward=win"
    )
    alone = town_envs.evaluate(plain, games=9)
    assert town_envs.evaluate(plain, games=9, observe_rules=True).per_deal == alone.per_deal
    with pytest.warns(UserWarning, match="variants=None, not test"):
        town_envs.benchmark(plain, deals=1, variants="test")
    assert town_envs.evaluate(plain, against=mixed, games=3).options["observe_rules"]
    with pytest.raises(ValueError, match="must be unseen"):
        town_envs.benchmark(mixed, deals=1, variants="test")
    tuning = "policy=", f"start_from={plain}", "variants=train:20"
    short_run(tmp_path / "tuned", GAME, *tuning)
    with pytest.raises(ValueError, match="no inputs for the rules"):
        short_run(tmp_path / "blind", GAME, *tuning, "options.observe_rules=true")


def test_an_option_that_every_variant_overrides_is_not_ignored_in_silence(tmp_path):
    with pytest.warns(UserWarning, match="options.colours has no effect"):
        run = short_run(tmp_path / "run", GAME, "variants=train:5", "options.colours=4")
    assert "would have no effect" in town("eval --games 3 --option start_cubes=0", str(run)).err
    assert town("eval --games 3 --option reward=win", str(run)).status == 0
    assert town_envs.evaluate(run, games=3, variants=None, start_cubes=0).options["colours"] == 4
    copy = town_training.save_checkpoint(town_training.load_model(run), tmp_path / "copy")
    assert stored(copy) == stored(run)


def test_a_run_that_would_need_the_rules_in_its_observations_is_refused_at_once(tmp_path):
    with pytest.raises(ValueError, match="set the option observe_rules, or choose a policy"):
        short_run(tmp_path / "run", GAME, "variants=train:5", "algorithm=search", "ppo=")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.parametrize("is_function", [False, True])
def test_exploit_fine_tunes_under_variants(tmp_path, is_function):
    def first_move(observations, action_masks):
        assert observations.shape[1] == 646
        return action_masks.argmax(axis=1)

    target = (
        first_move
        if is_function
        else short_run(tmp_path / "run", GAME, "variants=train:5", "policy.kind=mlp")
    )
    settings = {"methods": ["fine-tuned"], "steps": 512, "games": 6, "out": tmp_path / "out"}
    town_training.exploit(target, GAME, variants="train:5", quiet=True, **settings)
    tuned = find_checkpoint(tmp_path / "out" / "fine-tuned").description
    assert (tuned.options["variants"], tuned.policy.kind == "mlp") == ("train:5", is_function)


def test_predict_reads_the_rules_from_the_observation_or_refuses():
    envs = gymnasium.make_vec("TownBuilders-v0", 16, variants="train:50", observe_rules=True)
    observations, info = envs.reset(seed=0)
    for _ in range(8):
        observations, *_, info = envs.step(envs.sample_actions())
    model = town_training.load_model("ppo", town_training.make_vec_env(GAME, 1, observe_rules=True))
    actions = model.predict(observations, action_masks=info["action_mask"], deterministic=True)[0]
    scores = town_envs.agents.make_agent("ppo").evaluator.policy_and_value(
        envs.states, np.arange(16)
    )[0]
    assert scores[np.arange(16), actions] == pytest.approx(scores.max(axis=1), abs=1e-3)

    blind = town_training.make_vec_env(GAME, 2, variants="train:50")
    with pytest.raises(ValueError, match="set the option observe_rules"):
        town_training.load_model("ppo", blind).predict(blind.reset())


def test_a_wrong_variant_in_a_config_is_reported_at_its_line(tmp_path):
    (config := tmp_path / "c.yaml").write_text(
        "game: town_builders\nvariants:\n  - colours: 4\n  - colour_bonus: most\n"
    )
    assert "line 4: variants[1]: colour_bonus must be" in town("train", str(config)).err
