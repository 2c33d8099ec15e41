"""`town verify` fails a claim that it can show to be false, and passes honest entries."""

import json
from pathlib import Path

import pytest

import town_envs
import town_training
from tests.support.commands import town
from tests.support.paths import ROOT
from tests.support.short_runs import TINY, short_run
from town_envs.agents import as_agent, make_agent
from town_envs.arena.benchmark.entries import read_entry
from town_envs.arena.benchmark.suites import SUITES
from town_envs.arena.benchmark.verifying import verify


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def entered(player, game=None, **settings):
    town_envs.benchmark(player, game, entry="e.json", quiet=True, **{"deals": 2} | settings)
    return json.loads(Path("e.json").read_text())


def failures(entry, agent=None):
    Path("e.json").write_text(json.dumps(entry))
    agent = agent and as_agent(agent, sample=entry["settings"].get("sample", False))
    return verify(read_entry(Path("e.json")), agent, deals=6, seed=0, quiet=True).failed


def fails_on(word, entry, agent=None):
    found = failures(entry, agent)
    return bool(found) and word in found[0]


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"trained_against_panel": "no"}, "trained_against_panel"),
        ({"trained_against_panel": "unstated"}, "trained_against_panel"),
        ({"trained_against_panel": "no", "agent": "mine"}, "trained_against_panel"),
        ({"forced_moves": 1}, "forced_moves"),
        ({"against_settings": []}, "against_settings"),
        ({"settings": {"sample": False, "weights_sha256": "ab"}}, "weights_sha256"),
        ({"agent": "ppo-v7"}, "no built-in agent"),
        ({"agent": "greedy-v0"}, "greedy-v0 plays"),
    ],
)
def test_the_file_alone_shows_these_to_be_false(change, word):
    entry = entered("ppo-v0", "town66")
    assert failures(entry) == [] and fails_on(word, entry | change)


def test_a_built_in_agents_moves_must_be_those_of_the_entrys_seed():
    entry = entered("random", seed=5)
    assert failures(entry) == [] and fails_on("with seed 0", entry | {"seed": 0})
    entry = entered("ppo-v0", seed=5, sample=True, deals=10)
    assert failures(entry) == [] and failures(entry | {"seed": 0})


def test_a_panel_network_is_known_by_its_weights_under_any_name():
    assert entered(ROOT / "checkpoints/town66-v0/ppo-v0")["trained_against_panel"] == "yes"


def test_forced_moves_are_counted_again():
    def complete(prompt):
        legal = prompt.partition("Your legal moves:\n")[2].splitlines()
        return "I pass." if len(prompt) % 2 else f"Answer: {legal[0]}"

    player = town_envs.text_player(complete, retries=0, threads=1)
    entry = entered(player)
    forced, moves = entry["forced_moves"], sum(map(len, entry["moves"]))
    assert 1 < forced < moves - 1 and failures(entry, player) == []
    for claim in 0, forced - 1, forced + 1:
        assert fails_on("forced_moves", entry | {"forced_moves": claim}, player)
    assert fails_on("forced_moves", entry | {"forced_moves": moves})


def test_a_checkpoint_knows_its_history_and_its_opponents():
    run = short_run("run", "town66", "policy.kind=mlp", "options.history=3")
    entry = entered(run)
    assert (entry["history"], failures(entry, run)) == (3, [])
    for history in 0, 5:
        assert fails_on("history", entry | {"history": history}, run)
    assert fails_on("trained_against_panel", entry | {"trained_against_panel": "no"}, run)
    assert "trained with history 3" in town("benchmark run --history 5").err


@pytest.mark.slow
def test_an_exported_file_keeps_what_it_trained_against_and_no_path(tmp_path):
    first = short_run(
        tmp_path / "first", "town66", "policy.kind=mlp", "self_play.opponents={self: 1}"
    )
    met = json.dumps({"greedy": 1, str(first): 1})
    second = short_run("second", "town66", "policy.kind=mlp", f"self_play.opponents={met}")
    for run, declared in (first, "no"), (second, "yes"):
        assert town("export", run, "net.onnx").status == 0
        assert (entry := entered("net.onnx"))["trained_against_panel"] == declared
    assert sorted(make_agent("net.onnx").trained_with) == ["greedy-v0", "other"]
    assert fails_on("trained_against_panel", entry | {"trained_against_panel": "no"}, "net.onnx")


@pytest.mark.parametrize("sample", [False, True])
@pytest.mark.parametrize("kind", ["moves", "mlp", "equivariant"])
def test_an_entry_from_a_live_model_holds_against_its_checkpoint_and_no_other(kind, sample):
    models = [
        town_training.new_model(TINY | {"game": "town66_solo", "policy": {"kind": kind}, "seed": n})
        for n in range(2)
    ]
    for name, model in zip(("same", "other"), models, strict=True):
        model.learn(64)
        town_training.save_checkpoint(model, name)
    entry = entered(models[0], sample=sample)
    assert failures(entry, "same") == [] and failures(entry, "other")


def test_each_fresh_game_has_a_deal_of_its_own():
    for suite in SUITES.values():
        fresh = [suite.fresh_deals(chunk, 0).keys for chunk in suite.chunks(40)]
        keys = {key for part in fresh for key in part}
        assert len(keys) == 40 * suite.games_a_deal and keys.isdisjoint(suite.deals(range(40)).keys)
