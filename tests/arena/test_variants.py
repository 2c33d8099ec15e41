"""Evaluation, data sets and the benchmark under rule variants."""

import json
import zipfile

import numpy as np
import pytest

import town_envs
from tests.support.added_games import added
from tests.support.commands import town
from town_envs.records import Record

GAME = "town_builders"
TRAIN = town_envs.rule_variants(GAME, "train", 200)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_games_of_one_deal_share_a_variant_and_each_record_has_its_own_rules(tmp_path):
    result = town_envs.evaluate("random", GAME, games=18, variants="train:200", record="games")
    assert "variants=train:200" in str(result)
    records = [Record.load(path) for path in sorted(tmp_path.glob("games/game-*.json"))]
    rules = [json.dumps(record.ruleset.option_values()) for record in records]
    assert len(set(rules)) == 6 and all(len(set(rules[at : at + 3])) == 1 for at in range(0, 18, 3))
    listed = town_envs.evaluate("random", GAME, games=18, variants=TRAIN)
    assert listed.per_deal == result.per_deal and "a list of 200" in str(listed)


def test_an_agent_object_and_a_text_agent_are_told_the_rules_of_their_own_game():
    class Checker:
        def reset(self, seed=None):
            pass

        def act(self, env):
            points = env.observation_layout["row_vp"].of(env.observation())[:5]
            assert np.rint(50 * points).tolist() == env.options["row_vp"]
            seen.add(tuple(env.options["row_vp"]))
            return min(env.legal_moves())

    def reply(prompt):
        prompts.append(prompt)
        return "Answer: " + prompt.split("Your legal moves:\n")[1].splitlines()[0]

    seen, prompts = set(), []
    town_envs.evaluate(Checker(), GAME, games=9, variants=TRAIN, observe_rules=True)
    assert len(seen) == 3
    variants = [{"last_round": "finish", "start_vp": [7, 7, 7]}, {"start_vp": [9, 0, 9]}]
    town_envs.evaluate(town_envs.text_player(reply), GAME, games=18, variants=variants)
    assert {"7, 7, 7" in prompt for prompt in prompts} == {True, False}
    assert all(("7, 7, 7" in prompt) != ("9, 0, 9" in prompt) for prompt in prompts)


def test_a_data_set_says_which_variant_each_move_was_made_under():
    data = town_envs.collect(
        "random", GAME, games=8, variants=TRAIN, observe_rules=True, out="d.npz"
    )
    field = town_envs.batch(GAME, observe_rules=True).observation_layout["row_vp"]
    with zipfile.ZipFile("d.npz") as archive:
        variants = json.loads(archive.read(json.loads(archive.comment)["options"]["variants"]))
    assert variants == TRAIN and len(set(data["variant"])) > 4
    expected = [variants[index]["row_vp"] for index in data["variant"]]
    assert np.rint(50 * field.of(data["observation"])[:, :5]).tolist() == expected
    assert len({len(column) for column in data.values()}) == 1


def test_an_added_game_without_chance_still_changes_its_variant():
    with added("cue"):
        variants = [{"lopsided": True, "unpaid": unpaid} for unpaid in (False, True)]
        games = town_envs.batch("cue", 1, seed=0, variants=variants)
        games.reset()
        rewards = []
        for _ in range(20):
            unpaid = games.options_of(0)["unpaid"]
            rewards.append(games.step([0]).rewards[0, 0])
            assert rewards[-1] == (not unpaid)
        assert set(rewards) == {0, 1}
        with pytest.raises(ValueError, match="no shared_options"):
            town_envs.symmetric(games, games.reset().observation)


def test_the_benchmark_on_unseen_rules_gives_an_entry_that_verifies(tmp_path):
    def reads_the_rules(observations, action_masks):
        assert observations.shape[1] == town_envs.batch(GAME, observe_rules=True).observation_size
        return action_masks.argmax(axis=1)

    settings = {"variants": "test", "deals": 2, "quiet": True}
    town_envs.benchmark(reads_the_rules, GAME, observe_rules=True, entry="own.json", **settings)
    assert json.loads((tmp_path / "own.json").read_text())["observe_rules"]
    command = "benchmark greedy --game town_builders --players 4 --deals 2 --variants"
    assert "town_builders-4p-variants-benchmark-v0" in town(f"{command} test --entry e.json").out
    assert town("verify own.json").status == town("verify e.json").status == 0
    entry = json.loads((tmp_path / "e.json").read_text())
    entry["benchmark"] = "town_builders-4p-benchmark-v0"
    (tmp_path / "e.json").write_text(json.dumps(entry))
    assert town("verify e.json").status == 1
    assert "plays the split test" in town(f"{command} train").err


def test_commands_take_a_split_or_a_list():
    command = "eval random --game town_builders --games 3 --json --variants"
    assert json.loads(town(f"{command} validation:5").out)["options"]["variants"] == "validation:5"
    listed = json.loads(town(command, "[{colours: 4}, {start_cubes: '3'}]").out)
    assert listed["options"]["variants"] == [{"colours": 4}, {"start_cubes": 3}]
    assert "variants[1]: colours" in town(command, "[{}, {colours: 9}]").err
    assert "as in train:10" in town(command, "").err
    assert "as in train:10" in town(command, "{train: 10}").err
    assert "a flag of its own" in town(command, "train", "--option", "variants=test").err
