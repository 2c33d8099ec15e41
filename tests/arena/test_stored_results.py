"""The table entries, ONNX files and exploit folders that each release stored open whole."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.fixtures.store_results import NETWORKS
from tests.support.commands import town
from tests.support.costs import slow_if
from tests.support.paths import FIXTURES
from town_envs.agents import make_agent
from town_envs.arena.benchmark.entries import read_entry

EXPLOIT = "exploit ppo-v0 --game town66 --steps 64 --games 4 --out exploit --json"


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    with tarfile.open(FIXTURES / "format1" / "results.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def stored(name):
    return json.loads(Path(name).read_text())


@pytest.mark.parametrize("game", [slow_if(game != "town66", game) for game in NETWORKS])
def test_an_onnx_file_knows_its_game_and_plays_the_moves_of_its_entry(game):
    ruleset = make_agent(f"{game}.onnx").trained_on
    assert ruleset.game.name == game
    assert ruleset.option_values().items() >= NETWORKS[game].get("options", {}).items()
    finished = town(f"verify {game}.json --agent {game}.onnx --deals 20 --seed 0")
    assert finished.status == 0 and "makes the same decisions" in finished.out


def test_every_field_of_a_multiplayer_entry_is_read():
    fields, read = (
        stored("town66.json"),
        read_entry(Path("town66.json")).model_dump(exclude_unset=True),
    )
    assert fields == read | {"format": 1} and (read["history"], read["deals"]) == (2, 2)
    assert town("verify greedy.json.gz --agent greedy --deals 20 --seed 0").status == 0


def test_a_finished_exploit_gives_its_result_and_its_exploiters_play():
    before = stored("exploit/exploit.json")
    result = json.loads(town(EXPLOIT).out)
    assert result | {"version": "0.3.0"} == stored("exploit-result.json")
    assert stored("exploit/exploit.json") == before
    for exploiter in "exploit/fine-tuned", "exploit/search.json":
        assert town("eval --game town66 --against ppo-v0 --games 2", exploiter).status == 0


@pytest.mark.slow
def test_an_unfinished_exploit_keeps_its_attempts_and_its_training():
    progress, weights = stored("exploit/exploit.json"), next(Path().rglob("weights.safetensors"))
    trained = weights.read_bytes()
    del progress["trials"]["fine-tuned"], progress["trials"]["search"]
    Path("exploit/exploit.json").write_text(json.dumps(progress | {"result": None}))
    result, expected = json.loads(town(EXPLOIT).out), stored("exploit-result.json")
    assert result["attempts"][:-1] == expected["attempts"][:-1]
    assert result["attempts"][-1]["method"] == "search" and weights.read_bytes() == trained
