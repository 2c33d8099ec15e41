import gzip
import json
from importlib.metadata import version

import numpy as np
import pytest

import town_envs
from tests.games.test_observations import edited
from tests.support.commands import town
from town_envs.agents import as_agent
from town_envs.arena.benchmark.entries import read_entry
from town_envs.arena.benchmark.solo import RULESET, summarise
from town_envs.arena.benchmark.suites import SOLO
from town_envs.arena.benchmark.verifying import verify
from town_envs.core.states import States


@pytest.fixture
def path(tmp_path):
    return tmp_path / "entry.json"


@pytest.fixture
def entry(path):
    town_envs.benchmark("greedy", deals=12, seed=5, entry=path, quiet=True)
    return json.loads(path.read_text())


def test_an_entry_is_the_json_result_with_its_moves(path):
    printed = json.loads(town("benchmark ppo-v0 --deals 3 --sample --json --entry", path).out)
    entry = json.loads(path.read_text())
    assert len(entry.pop("moves")) == 3 and entry == printed
    assert entry["settings"]["sample"] is True and len(entry["settings"]["weights_sha256"]) == 64
    assert entry["version"] == version("town-envs") and "cores of" in entry["hardware"]
    assert town("verify --agent ppo-v0 --deals 20 --seed 0", path).status == 0


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda e: edited(e, "moves", 7, 3, to=e["moves"][7][0]), "deal 7, move 4: action"),
        (lambda e: edited(e, "moves", 2, 0, to=-1), "deal 2, move 1: action -1 is illegal"),
        (lambda e: edited(e, "moves", 2, 0, to=10**30), "deal 2, move 1"),
        (lambda e: edited(e, "moves", 4, to=[*e["moves"][4], 0]), "the game is over"),
        (lambda e: edited(e, "moves", 4, to=e["moves"][4][:-1]), "deal 4: the moves stop"),
        (lambda e: edited(e, "moves", 0, to=[]), "deal 0: the moves stop"),
        (lambda e: edited(e, "scores", 11, to=37), "deal 11: the moves score"),
        (lambda e: e | {"moves": e["moves"][:-1]}, "the moves of 11 deals"),
        (lambda e: e | {"games": 10_000}, "games is 10000"),
        (lambda e: e | {"mean": e["mean"] + 0.01}, "the scores give a mean of"),
        (lambda e: e | {"ci95": [None, 40]}, "ci95"),
        (lambda e: e | {"share_36": 1}, "share_36"),
        (lambda e: e | {"distribution": []}, "distribution"),
    ],
)
def test_the_first_thing_that_does_not_hold_is_named(entry, path, change, finding):
    assert town("verify", path).status == 0
    path.write_text(json.dumps(change(entry)))
    status, out, _ = town("verify", path)
    assert status == 1 and finding in out.split("FAILED")[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda e: json.dumps(e)[:-9], "damaged"),
        (lambda e: "[" * 100_000, "damaged"),
        (lambda e: gzip.compress(json.dumps(e).encode())[:-20], "damaged"),
        (lambda e: gzip.compress(b" " * 21_000_000, 1), "too large"),
        (lambda e: json.dumps({"format": 1, "benchmark": e["benchmark"]}), "--entry FILE"),
        (lambda e: json.dumps(e | {"format": 2}), "upgrade"),
        (lambda e: json.dumps(e | {"benchmark": "other"}), "for 'other'"),
        (lambda e: json.dumps(edited(e, "moves", 1, 2, to=True)), "moves.1.2"),
    ],
)
def test_what_is_no_entry_is_a_usage_error(entry, path, content, message):
    written = content(entry)
    path.write_bytes(written if isinstance(written, bytes) else written.encode())
    status, out, err = town("verify", path)
    assert (status, out) == (2, "") and message in err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_entry_survives_a_windows_editor(entry, path, encoding):
    path.write_text(json.dumps(entry, indent=1), encoding=encoding, newline="\r\n")
    assert town("verify", path).status == 0


def test_another_agent_or_other_settings_do_not_pass_for_the_entrys(entry, path):
    status, out, _ = town("verify --agent random --deals 20", path)
    assert status == 1 and "plays differently on 12 of 12" in out
    path.write_text(json.dumps(entry | {"settings": {"weights_sha256": "ab"}}))
    verdict = json.loads(town("verify --agent greedy --deals 20 --seed 0 --json", path).out)
    assert ["weights_sha256" in finding for finding in verdict["failed"]] == [True]


class Sampler:
    def reset(self, seed):
        self.chance = np.random.default_rng(seed)

    def act(self, env):
        return self.chance.choice(np.flatnonzero(env.unwrapped.action_masks()))


@pytest.mark.parametrize(
    ("player", "deals"),
    [(Sampler(), 22), (lambda _, masks: (np.random.random(masks.shape) * masks).argmax(1), 250)],
)
def test_agents_that_sample_are_replayed_exactly(player, deals, path):
    town_envs.benchmark(player, deals=deals, seed=3, entry=path)
    assert verify(read_entry(path), as_agent(player), deals=5, seed=1).failed == []


def test_an_agent_that_has_learnt_the_deals_by_heart_fails_on_fresh_ones(path):
    town_envs.benchmark("greedy", deals=30, entry=path)
    states, only, by_heart = States(RULESET, 1), np.arange(1), {}
    for key, moves in zip(SOLO.deals(range(30)).keys, read_entry(path).moves, strict=True):
        states.deal(only, np.array([key]))
        for move in moves:
            by_heart[states.observe(only)[0].tobytes()] = move
            states.play(only, np.array([move]))

    def recites(observations, masks):
        rows = zip(observations, masks, strict=True)
        return [by_heart.get(seen.tobytes(), mask.argmax()) for seen, mask in rows]

    town_envs.benchmark(recites, deals=30, entry=path)
    verdict = verify(read_entry(path), as_agent(recites), deals=50, seed=0)
    assert ["fresh deals" in finding for finding in verdict.failed] == [True]


def test_a_few_deals_taken_from_a_better_agent_are_found(path):
    town_envs.benchmark("search:20", deals=2, entry=path, quiet=True)
    better = read_entry(path).moves[1]
    town_envs.benchmark("greedy", deals=2000, entry=path, quiet=True)
    entry = read_entry(path)
    moves, scores = entry.moves.copy(), np.array(entry.scores)
    moves[1], scores[1] = better, sum(action < 216 for action in better)
    for name, status in ("greedy-v0", 1), ("mine", 0):
        path.write_text(json.dumps(summarise(name, scores, 1.0).to_dict() | {"moves": moves}))
        assert town("verify", path).status == status
    assert "differently on 1 of 2,000 deals" in town("verify --agent greedy --deals 2", path).out


def test_a_slow_agent_is_replayed_on_a_sample(path, monkeypatch):
    monkeypatch.setattr("town_envs.arena.benchmark.verifying.SECONDS_TO_REPLAY", 0)
    town_envs.benchmark("greedy", deals=50, entry=path, quiet=True)
    assert "on 20 sampled deals" in town("verify --agent greedy --deals 2", path).out


@pytest.mark.parametrize("name", ["random-v0", "expert-v1", "my great agent", "expert-v1@run"])
def test_an_entry_under_another_agents_name_does_not_hold(entry, path, name):
    path.write_text(json.dumps(entry | {"agent": name}))
    status, out, _ = town("verify --agent greedy --deals 20 --seed 0", path)
    assert status == 1 and "FAILED  greedy-v0 is not the entry's" in out
