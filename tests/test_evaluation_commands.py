import json
import subprocess
import sys
from pathlib import Path

import pytest

import town_envs
from town_envs.games import find_game
from town_training.cli import lineup, main

OWN_PLAYERS = """
def policy(observations, masks):
    print("thinking")
    return masks.argmax(axis=1)

class Agent:
    def reset(self, seed): pass
    def act(self, env): return env.unwrapped.action_masks().argmax()
"""


@pytest.fixture
def town(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "own_players.py").write_text(OWN_PLAYERS)
    (tmp_path / "broken_player.py").write_text("def policy(:")

    def run(command):
        with pytest.raises(SystemExit) as stopped:
            main(command.split())
        return stopped.value.code, *capsys.readouterr()

    yield run
    sys.modules.pop("own_players", None)


def test_eval_prints_what_evaluate_returns(town):
    command = (
        "eval random --game town_builders --players 4 --against random --games 40 --seed 3 "
        "--option row_slots=[2,2] --option row_vp=[1,3] --option reward=win"
    )
    options = {"num_players": 4, "row_slots": [2, 2], "row_vp": [1, 3], "reward": "win"}
    result = town_envs.evaluate(
        "random", "town_builders", against="random", games=40, seed=3, **options
    )
    assert town(command)[:2] == (0, f"{result}\n")
    printed = json.loads(town(f"{command} --json")[1])
    assert printed == result.to_dict()
    assert {"games", "mean", "ci95", "win_rate", "by_seat", "per_deal"} < printed.keys()


def test_tournament_prints_ratings_and_pairings(town):
    command = "tournament random own_players:policy --game town66 --games 20"
    assert "own_players:policy against random-v0" in town(command)[1]
    ratings = json.loads(town(f"{command} --json")[1])["ratings"]
    assert {rating["agent"] for rating in ratings} == {"random-v0", "own_players:policy"}


def test_a_class_and_a_function_load_from_the_current_folder(town):
    by_class = json.loads(town("benchmark own_players:Agent --deals 3 --json")[1])
    by_function = json.loads(town("benchmark own_players:policy --deals 3 --json")[1])
    assert len(by_class["scores"]) == 3
    assert by_class["scores"] == by_function["scores"]


def test_the_script_runs_a_users_module_in_workers(town):
    arguments = "own_players:policy --game town66_solo --games 200 --json"
    script = Path(__file__).parents[1] / "training" / "evaluate.py"
    printed = subprocess.check_output([sys.executable, script, *arguments.split(), "--workers=2"])
    assert printed.decode() == town(f"eval {arguments}")[1]


def test_a_checkpoint_settles_what_is_left_unsaid(monkeypatch):
    trained = find_game("town66").ruleset(num_players=4, max_exchanges=1)
    monkeypatch.setattr(lineup, "trained_on", {"run": trained}.get)
    assert lineup.table_for(["greedy", "run"], None, None, []) == trained
    assert lineup.table_for(["run"], "town66", 2, []) == trained.changed(num_players=2)
    assert lineup.table_for(["run"], "town66_solo", 1, []) == find_game("town66_solo").ruleset()


def test_an_existing_path_comes_before_a_module(town):
    Path("own_players:policy").mkdir()
    assert town("benchmark own_players:policy --deals 1")[0] == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("eval greedy", "--game"),
        ("eval nobody --game town66", "nobody"),
        ("eval random --game chess", "unknown game 'chess'"),
        ("eval random --game town66 --players 9", "num_players"),
        ("eval random --game town66 --players 2 --option num_players=3", "disagree"),
        ("eval random --game town66_solo --players 2", "played alone"),
        ("eval random --game town66_solo --against greedy", "played alone"),
        ("eval random --game town66 --option reward", "KEY=VALUE"),
        ("eval random --game town66 --option reward=[", "not a valid YAML value"),
        ("eval random --game town66 --record own_players.py", "is a file"),
        ("tournament random --game town66", "at least two"),
        ("benchmark search:many", "simulations"),
        ("benchmark absent:policy", "No module named 'absent'"),
        ("benchmark own_players:absent", "no attribute 'absent'"),
        ("benchmark broken_player:policy", "SyntaxError"),
        ("benchmark random --deals 10001", "deals must be"),
    ],
)
def test_a_mistake_gets_a_short_message_and_status_2(town, command, message):
    status, out, err = town(command)
    assert (status, out) == (2, "")
    assert message in err
    assert err.count("\n") == 1
