"""`town balance`, from a study's file to its report."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.arena.balance.test_balance_settings import STUDY
from tests.support.commands import town, town_process
from tests.support.paths import ROOT
from town_envs.agents import GreedyAgent, RandomAgent, as_agent
from town_envs.arena.balance import cache, run, run_study
from town_envs.arena.balance.matchups import Chunk, Matchup
from town_envs.core.game import Game
from town_envs.games import find_game
from town_envs.network.checkpoints import WEIGHTS, Checkpoint, write_checkpoint
from town_envs.parallel.executor import Executor
from town_envs.shipped import shipped_folder


@pytest.fixture
def played(monkeypatch):
    """The label and chunks of each table that is played. Nothing is drawn, which takes longest."""
    calls, real_map = [], Executor.as_finished

    def noting_map(self, function, chunks, *, label):
        calls.append((label.partition(" ")[2], [chunk.name for chunk in chunks]))
        return real_map(self, function, chunks, label=label)

    monkeypatch.setattr(Executor, "as_finished", noting_map)
    monkeypatch.setattr(run, "_write", lambda results, out: None)
    return calls


def test_every_figure_has_its_interval_and_its_difference(tmp_path, played):
    draw, no_draw = run_study(STUDY, tmp_path)["tables"]
    assert (draw["compared_with"], no_draw["compared_with"]) == (None, "draw")
    assert {"win_by_seat", "length", "margin", "skill", "how_won"} <= set(draw["measures"])
    for key, figures in no_draw["measures"].items():
        for label, figure in figures.items():
            base, change = draw["measures"][key][label], figure["difference"]
            assert figure["ci95"][0] <= figure["value"] <= figure["ci95"][1]
            assert change["value"] == pytest.approx(figure["value"] - base["value"], abs=2e-5)
            assert change["ci95"][0] <= change["value"] <= change["ci95"][1]
            assert base["difference"] is None


def test_variants_meet_the_same_deals_and_their_own_reference(tmp_path, played):
    changes = ["variants.again={draw_after_last_tile: no}", "compare_with.again=no draw"]
    *_, again = run_study(STUDY, tmp_path, [*changes, "skill_games=0", "title="])["tables"]
    assert again["measures"]["length"]["moves"]["difference"] == {"value": 0, "ci95": [0, 0]}
    assert "skill" not in again["measures"]
    assert len(played) == 2


def interrupt_when(monkeypatch, is_time):
    def step(self, states, rows, keys):
        if is_time(states):
            raise KeyboardInterrupt
        return self.action_scores(states, rows, keys).argmax(axis=1)

    monkeypatch.setattr(GreedyAgent, "step", step, raising=False)


def test_an_interrupted_study_keeps_the_variants_that_it_finished(tmp_path, played):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_when(patch, lambda states: not states.ruleset.options.draw_after_last_tile)
        run_study(STUDY, tmp_path)
    played.clear()
    resumed = run_study(STUDY, tmp_path)
    assert [label for label, _ in played] == ["no draw, 3 players"]
    assert resumed == run_study(STUDY, tmp_path / "afresh")


def test_games_of_an_agent_of_ones_own_are_never_stale(tmp_path, played):
    def study(out, slips_from):
        def mine(observations, masks, context):
            last = masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)
            return np.where(context.game % 1000 >= slips_from, last, masks.argmax(axis=1))

        return run_study(STUDY, out, ["skill_games=0"], resolver=lambda *_: as_agent(mine))

    assert study(tmp_path, 1000) != study(tmp_path, 50) == study(tmp_path / "afresh", 50)


@pytest.mark.parametrize(
    ("change", "replayed"),
    [("title=New", 0), ("variants.draw.max_exchanges=0", 1), ("seed=1", 2), ("agent=random", 2)],
)
def test_only_what_changed_is_played_again(tmp_path, played, change, replayed):
    run_study(STUDY, tmp_path / "first", cache=tmp_path)
    run_study(STUDY, tmp_path / "second", [change], cache=tmp_path)
    assert len(played) == 2 + replayed


def test_more_games_add_to_those_already_played(tmp_path, played):
    run_study(STUDY, tmp_path, ["skill_games=0"])
    more = run_study(STUDY, tmp_path, ["skill_games=0", "games=200"])
    assert played[-1][1] == ["equals-100-200"]
    assert more == run_study(STUDY, tmp_path / "afresh", ["skill_games=0", "games=200"])


def test_games_of_an_agent_that_changed_under_its_name_are_not_kept(tmp_path, played):
    impostor = RandomAgent()
    impostor.name = GreedyAgent.name
    stale = run_study(
        STUDY, tmp_path, resolver=lambda name, _: impostor if name == "greedy" else RandomAgent()
    )
    assert stale != run_study(STUDY, tmp_path) == run_study(STUDY, tmp_path / "afresh")


@pytest.mark.parametrize("kept_bytes", [0, 500])
def test_damaged_games_are_played_again(tmp_path, played, kept_bytes):
    before = run_study(STUDY, tmp_path)
    damaged = next((tmp_path / "games").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:kept_bytes])
    assert run_study(STUDY, tmp_path) == before
    assert len(played) == 3


def test_an_interrupted_matchup_keeps_the_chunks_that_it_finished(tmp_path, played):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_when(patch, lambda states: len(states) == 20)
        run_study(STUDY, tmp_path, ["skill_games=0"])
    run_study(STUDY, tmp_path, ["skill_games=0"])
    assert played[1] == ("draw, 3 players", ["equals-100-120"])


def test_games_belong_to_a_networks_weights_and_not_to_its_path(tmp_path, played):
    def study_with(folder):
        played.clear()
        study = STUDY | {"agent": str(folder), "games": 5, "variants": {"draw": None}}
        return run_study(study, tmp_path / "out")["agent_settings"]["weights_sha256"], len(played)

    first = shutil.copytree(shipped_folder("checkpoints") / "town66-v0/ppo-v0", tmp_path / "first")
    checksum, _ = study_with(first)
    moved = first.rename(tmp_path / "moved")
    assert study_with(moved) == (checksum, 0)
    # A change too small to alter any of the first few games.
    checkpoint = Checkpoint.read(moved)
    weights = checkpoint.weights()
    name = max(weights, key=lambda name: weights[name].size)
    shutil.rmtree(moved)
    changed = weights | {name: weights[name] * 1.000001}
    write_checkpoint(moved, checkpoint.description, {WEIGHTS: changed})
    new_checksum, matchups_played = study_with(moved)
    assert (new_checksum != checksum, matchups_played) == (True, 1)


def test_games_belong_to_the_games_code(tmp_path, played, monkeypatch):
    run_study(STUDY, tmp_path)
    monkeypatch.setattr(cache, "_code_checksum", lambda game: "edited")
    run_study(STUDY, tmp_path)
    assert len(played) == 4


def test_a_games_code_is_whatever_has_a_say_in_play(tmp_path, monkeypatch):
    package = tmp_path / "checksummed_game"
    package.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    checksums = []
    for file, code in [
        ("rules.py", "LIMIT = 1"),
        ("rules.py", "LIMIT = 2"),
        ("tactics.py", "WORTH = 1"),
        ("rules.py", "from town_envs.games.town66.rules import deal"),
        ("measures.py", "TITLE = 1"),
    ]:
        (package / file).write_text(code)
        checksums.append(cache._code_checksum.__wrapped__(Game("mine", package.name)))
    assert len(set(checksums)) == 4
    assert checksums[-1] == checksums[-2]


def test_an_agent_with_a_memory_never_meets_a_games_number_again(tmp_path, played):
    begun = []

    def player(observations, masks, context):
        begun.extend(zip(context.game[context.first], context.seat[context.first], strict=True))
        return masks.argmax(axis=1)

    def resolver(name, ruleset):
        return as_agent(player if name == "greedy" else name)

    run_study(STUDY, tmp_path, ["games=4", "shortlist=1"], resolver=resolver)
    assert len(set(begun)) == len(begun) > 30


@pytest.mark.slow
def test_workers_change_no_byte_of_the_results(tmp_path):
    study = tmp_path / "my study.yml"
    study.write_text(json.dumps(STUDY | {"shortlist": 1}))
    assert town("balance", study, "--out", tmp_path / "one").status == 0
    assert town("balance", study, "--out", tmp_path / "two", "--workers", 2).status == 0
    for name in "results.json", "report.html", "plots/skill.svg":
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "two" / name).read_bytes()


def test_only_the_command_line_may_name_a_module(tmp_path, played, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study_player.py").write_text("def first(seen, masks):\n    return masks.argmax(axis=1)\n")
    Path("study.yaml").write_text(json.dumps(STUDY | {"agent": "study_player:first", "games": 2}))
    assert town("balance study.yaml --out out").status == 2
    assert "study_player" not in sys.modules
    status, out, _ = town("balance study.yaml --out out --set agent=study_player:first")
    assert status == 0
    assert "no draw: The default rules, but" in out


@pytest.mark.slow
def test_a_study_of_an_imported_game(tmp_path):
    study = tmp_path / "nim.yaml"
    study.write_text("game: nim\nplayers: [2, 3]\nagent: search:4\ngames: 9\nvariants: {plain: }")
    examples = ROOT / "examples"
    ran = town_process("balance --import nim", study, "--out", tmp_path, cwd=examples)
    assert ran.status == 0, ran.err
    assert json.loads((tmp_path / "results.json").read_bytes())["game"] == "nim-v0"


def test_a_shortlist_is_picked_in_rounds_and_confirmed_on_other_deals(tmp_path, played):
    lopsided = [[10, 0, 0], [0, 10, 0], [0, 0, 10], [10, 10, 0], [0, 10, 10]]
    study = {
        "game": "town_builders",
        "agent": "greedy",
        "games": 200,
        "skill_games": 0,
        "options": {"last_round": "finish"},
        "vary": {"start_vp": [*lopsided, [0, 0, 3], [0, 0, 0]]},
    }
    results = run_study(study, tmp_path, ["shortlist=2"])
    assert [(each["games"], len(each["kept"])) for each in results["rounds"]] == [
        (100, 4),
        (200, 2),
    ]
    assert [chunks for _, chunks in played] == [
        *[["screening-0-100"]] * 7,
        *[["screening-100-200"]] * 4,
        *[["equals-0-100", "equals-100-200"]] * 3,
    ]
    assert [entry["options"] for entry in results["fairest"]] == [
        {"last_round": "finish", "start_vp": points} for points in ([0, 0, 0], [0, 0, 3])
    ]
    # The baseline is confirmed too, and the figures are those of a study with no shortlist.
    plain = run_study(study, tmp_path / "plain")
    assert "fairest" not in plain
    assert results["tables"] == [plain["tables"][place] for place in (0, 5, 6)]
    for matchup in plain["tables"]:
        seats, characters = (matchup["measures"][f"win_by_{by}"] for by in ("seat", "character"))
        gaps = [abs(figure["value"] - 1 / 3) for figure in seats.values()]
        gaps += [(figure["value"] - 1 / 3) / 2 for figure in characters.values()]
        assert matchup["unfairness"]["value"] == pytest.approx(max(gaps), abs=2e-5)


def test_screening_has_deals_of_its_own():
    matchup = Matchup(find_game("town66").ruleset(), RandomAgent(), RandomAgent(), seed=0)
    screening, confirming = (
        matchup.deals(Chunk(range(500), False, flag)) for flag in (True, False)
    )
    assert not set(screening.keys) & set(confirming.keys)


def test_a_shortlist_with_room_for_all_drops_nothing(tmp_path, played):
    results = run_study(STUDY, tmp_path, ["shortlist=5", "games=10"])
    assert (len(results["fairest"]), results["rounds"], len(played)) == (2, [], 2)


def test_a_variant_may_be_for_some_player_counts_only(tmp_path, played):
    study = STUDY | {"players": [2, 3], "games": 2, "players_of": {"draw": [3, 4]}}
    matchups = run_study(study, tmp_path)["tables"]
    assert [
        (matchup["players"], matchup["variant"], matchup["compared_with"]) for matchup in matchups
    ] == [
        (2, "no draw", None),
        (3, "draw", None),
        (3, "no draw", "draw"),
    ]
