"""The table benchmarks: their games, their entries, and what a false one is told."""

import hashlib
import json

import numpy as np
import pytest

import town_envs
from tests.games.test_observations import edited
from tests.support.commands import town
from tests.support.short_runs import short_run
from town_envs.agents import make_agent
from town_envs.agents.networks import NetworkAgent
from town_envs.arena.benchmark import suites
from town_envs.arena.benchmark.suites import PANEL, SUITES
from town_envs.core.states import States


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def entry(tmp_path):
    town_envs.benchmark("greedy", game="town66", num_players=3, deals=6, entry="e.json", quiet=True)
    return json.loads((tmp_path / "e.json").read_text())


def verified(entry, tmp_path, *more):
    (tmp_path / "e.json").write_text(json.dumps(entry))
    return town("verify e.json", *more)


@pytest.mark.parametrize(
    ("variants", "pinned"),
    [
        (None, "cc89845fca4311632865ec9596cc35555035cffe58b456be62cc10d793b7eeb0"),
        ("test", "78564e6ab58d93ebe7285ebb05ad7fed2c7d2797718ed9cb9cd3ca5e911d97de"),
    ],
)
def test_the_deals_never_change_and_each_is_played_from_every_seat_against_each_opponent(
    variants, pinned
):
    digest = hashlib.sha256()
    for suite in (one for one in SUITES.values() if one.panel and one.ruleset.variants == variants):
        seats, keys = suite.ruleset.num_players, suite.deals(range(suite.deal_count), seed=7).keys
        states = States(suite.ruleset, suite.deal_count)
        states.deal(np.arange(len(states)), keys[:: 3 * seats])
        digest.update(json.dumps([states.position(row) for row in range(len(states))]).encode())
        if variants:
            digest.update(json.dumps(states.records["variant_index"].tolist()).encode())
        assert len(keys) == 10_800 and len(set(keys[: 3 * seats])) == 1
        tables = {
            (row.argmin(), row.max(), np.count_nonzero(row)) for row in suite.seating(3 * seats)
        }
        assert tables == {
            (seat, member, seats - 1) for seat in range(seats) for member in (1, 2, 3)
        }
    assert digest.hexdigest() == pinned


def test_a_member_of_the_panel_is_level_against_itself_and_workers_change_nothing():
    result = town_envs.benchmark("ppo-v0", game="town66", deals=60, quiet=True)
    greedy, itself, _ = result.by_opponent
    assert [one.against for one in result.by_opponent] == list(PANEL)
    assert itself.mean == 0 < greedy.ci95[0]
    assert result.mean == pytest.approx(np.mean([one.mean for one in result.by_opponent]))
    assert town_envs.benchmark("ppo-v0", game="town66", deals=60, workers=2, quiet=True) == result


def test_an_entry_holds_alone_and_with_its_agent_and_not_with_another(entry, tmp_path):
    assert (entry["games"], entry["trained_against_panel"]) == (54, "yes")
    assert verified(entry, tmp_path, "--agent=greedy", "--deals=10", "--seed=0").status == 0
    status, out, _ = verified(entry, tmp_path, "--agent=random", "--deals=2")
    assert status == 1 and "plays differently on 54 of 54 games" in out


@pytest.mark.parametrize(
    ("change", "status", "finding"),
    [
        (lambda e: edited(e, "scores", 4, to=e["scores"][4] + 1), 1, "seat 1 against ppo-v0: the"),
        (lambda e: edited(e, "by_opponent", 2, "mean", to=0.99), 1, "by_opponent"),
        (lambda e: e | {"deals": 1200}, 1, "deals of 6"),
        (lambda e: e | {"benchmark": "town66-2p-benchmark-v0"}, 1, "deal 0"),
        (lambda e: e | {"moves": e["moves"][:-1]}, 2, "9 games for each deal"),
        (lambda e: e | {"moves": [[]] * 900_000}, 2, "900,000 items"),
        (lambda e: edited(e, "moves", 0, to=["x"] * 900_000), 2, "longer than any"),
        (lambda e: e | {"trained_against_panel": None}, 2, "trained_against_panel"),
        (lambda e: e | {"benchmark": ["x"]}, 2, "not a benchmark"),
    ],
)
def test_what_is_wrong_with_an_entry_is_named(entry, tmp_path, change, status, finding):
    finished = verified(change(entry), tmp_path)
    assert finished.status == status and finding in finished.out + finished.err


class Perturbed(NetworkAgent):
    """A member of the panel whose log-probabilities are off by up to `error`."""

    error = 0

    def step(self, states, rows, keys):
        priors = self.action_scores(states, rows, keys)
        noise = np.random.default_rng(0).uniform(0, self.error, priors.shape)
        is_tied = priors == priors.max(axis=1, keepdims=True)
        return (priors + np.where(is_tied, 0, noise)).argmax(axis=1)


@pytest.mark.parametrize(("error", "status"), [(0.008, 0), (3, 1)])
def test_the_panel_may_round_differently_but_not_play_differently(error, status, monkeypatch):
    def played(entry):
        return town_envs.benchmark("greedy", game="town66", deals=150, entry=entry, quiet=True)

    exact = played("exact.json")
    monkeypatch.setattr(Perturbed, "error", error)
    monkeypatch.setattr(
        suites,
        "make_agent",
        lambda name: Perturbed(make_agent(name).evaluator) if "ppo" in name else make_agent(name),
    )
    assert played("e.json").scores != exact.scores
    assert town("verify e.json").status == status


def test_a_checkpoint_tells_whether_it_trained_with_the_panel_and_brings_its_history():
    def declared(player, *more):
        out = town("benchmark --game town66 --deals 1 --json --entry e.json", player, *more).out
        return json.loads(out)["trained_against_panel"]

    met, raw = short_run("the-best"), ("policy.kind=mlp", "options.history=3")
    assert declared(met) == "yes"
    assert town("benchmark --game town66 --no-trained-against-panel", met).status == 2
    assert declared(short_run("alone", "town66", "self_play.opponents={self: 1}", *raw)) == "no"
    assert town("verify e.json --agent alone --deals 2 --seed 0").status == 0
    first = lambda _, masks: masks.argmax(axis=1)  # noqa: E731
    claims = [
        town_envs.benchmark(first, "town66", deals=1, trained_against_panel=claim)
        for claim in (None, True, False)
    ]
    assert [each.trained_against_panel for each in claims] == ["unstated", "yes", "no"]


def test_a_checkpoint_brings_its_own_game_and_player_count():
    run = short_run("run", "town66", "options.num_players=3")
    names = [
        json.loads(town("benchmark --deals 1 --json", run, *more).out)["benchmark"]
        for more in ([], ["--players=4"])
    ]
    assert names == ["town66-3p-benchmark-v0", "town66-4p-benchmark-v0"]


def test_every_result_says_what_made_it():
    commands = "eval ppo-v0", "compare ppo-v0 greedy", "tournament ppo-v0 greedy"
    for command in commands:
        plain, sampled = (
            town(f"{command} --game town66 --games 2 --json {more}").out
            for more in ("", "--sample")
        )
        assert json.loads(plain)["version"] == town_envs.__version__
        assert '"sample": false' in plain and '"sample": true' in sampled and "sha256" in plain
    result = town_envs.evaluate("greedy", "town66", against="ppo-v0", games=2, sample=True)
    assert result.against_settings[0]["sample"] is False


def test_an_agent_is_neither_told_its_opponent_nor_taken_for_ours(tmp_path):
    numbers = set()

    def ppo(observations, action_masks, context):
        numbers.update(context.game.tolist())
        return action_masks.argmax(axis=1)

    (tmp_path / "ppo").mkdir()
    result = town_envs.benchmark(ppo, "town66", deals=2, trained_against_panel=False)
    assert (result.agent, result.trained_against_panel) == ("own ppo", "no")
    assert len(numbers) == 12 and min(numbers) > 10**9
