import json
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import town_envs
from tests.support.commands import town, town_process
from tests.support.paths import ROOT
from town_envs.games import find_game
from town_training.cli import app, lineup

OWN_AGENTS = """
def policy(observations, masks):
    print("thinking")
    return masks.argmax(axis=1)

class Agent:
    def reset(self, seed): pass
    def act(self, env): return env.unwrapped.action_masks().argmax()

class Needy(Agent):
    def __init__(self, depth): pass

class Foreign(Agent):
    name = "\\u5c71\\u7530\\x1b[2J"

class Clumsy(Agent):
    def act(self, env): return env.unwrapped.action_id("nonsense")

def fails_with(error):
    def fails(observations, masks): raise error
    return fails

values, ends, exits = map(fails_with, [ValueError("mine"), EOFError(), SystemExit(0)])
reads = lambda observations, masks: open("absent")
"""


@pytest.fixture(autouse=True)
def own_players(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_players.py").write_text(OWN_AGENTS)
    (tmp_path / "broken_player.py").write_text("def policy(:")
    yield
    sys.modules.pop("own_players", None)


def test_eval_prints_what_evaluate_returns():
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


def test_tournament_prints_ratings_and_pairings():
    command = "tournament random own_players:policy --game town66 --games 20"
    assert "own_players:policy against random-v0" in town(command)[1]
    ratings = json.loads(town(f"{command} --json")[1])["ratings"]
    assert {rating["agent"] for rating in ratings} == {"random-v0", "own_players:policy"}


def test_a_class_and_a_function_load_from_the_current_folder():
    by_class = json.loads(town("benchmark own_players:Agent --deals 3 --json")[1])
    by_function = json.loads(town("benchmark own_players:policy --deals 3 --json")[1])
    assert len(by_class["scores"]) == 3
    assert by_class["scores"] == by_function["scores"]


def test_the_script_runs_a_users_module_in_workers():
    arguments = "own_players:policy --game town66_solo --games 200 --json"
    script = ROOT / "training" / "evaluate.py"
    printed = subprocess.check_output([sys.executable, script, *arguments.split(), "--workers=2"])
    assert printed.decode() == town(f"eval {arguments}")[1]


def test_a_checkpoint_settles_what_is_left_unsaid():
    trained = find_game("town66").ruleset(num_players=4, max_exchanges=1)
    greedy, run = (
        town_envs.agents.GreedyAgent(),
        types.SimpleNamespace(evaluator=None, trained_on=trained),
    )
    assert lineup.ruleset_from_flags([greedy, run], None, None, []) == trained
    assert lineup.ruleset_from_flags([run], "town66", 2, []) == trained.changed(num_players=2)
    assert (
        lineup.ruleset_from_flags([run], "town66_solo", 1, []) == find_game("town66_solo").ruleset()
    )


def test_an_existing_path_comes_before_a_module():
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
        ("eval random --game town66 --option reward=[", "not valid YAML"),
        ("eval random --game town66 --record own_players.py", "is a file"),
        (f"eval random --game town66 --option reward={'[' * 3000}", "over the limit"),
        ("eval random --game town66 --option rewart=win", "did you mean 'reward'"),
        (
            "eval random --game town66 --against random --against greedy",
            "a list of 1, with one for each other seat",
        ),
        ("eval random --game town66 --import absent", "No module named 'absent'"),
        ("eval random --game town66 --import own_players.py", "like my_code for my_code.py"),
        ("benchmark own_players:Needy", "no arguments"),
        ("benchmark random --entry .", "is a folder"),
        ("benchmark random --entry own_players.py/entry.json", "it is a file"),
        ("collect random --game town66 --out data.csv", "must end in .npz"),
        ("collect random --game town66 --out data.npz --games 0", "games must be"),
        ("compare random --game town66", "nothing to compare"),
        ("compare random greedy", "--game"),
        ("compare random greedy --game town66 --plot plot.txt", "must end in .png"),
        ("verify absent.json", "absent.json"),
        ("tournament random --game town66", "at least two"),
        ("benchmark search:many", "simulations"),
        ("benchmark absent:policy", "No module named 'absent'"),
        ("benchmark own_players:absent", "no attribute 'absent'"),
        ("benchmark broken_player:policy", "SyntaxError"),
        ("benchmark random --deals 10001", "deals must be"),
    ],
    ids=lambda text: text[:60],
)
def test_a_mistake_gets_a_short_message_and_status_2(command, message):
    status, out, err = town(command)
    assert (status, out) == (2, "")
    assert message in err
    assert err.count("\n") == 1


def test_against_is_repeated_for_an_agent_in_each_seat():
    command = "eval greedy --game town66 --players 3 --games 9 --json"
    printed = json.loads(
        town(command, "--against", "random", "--against", "own_players:policy").out
    )
    assert printed["against"] == ["random-v0", "own_players:policy"]


def test_every_command_takes_import():
    commands = [
        one for group in app.registered_groups for one in group.typer_instance.registered_commands
    ]
    names = [command.name or command.callback.__name__ for command in commands]
    assert {"train", "eval", "compare", "play", "balance"} < set(names)
    assert [name for name in names if "--import" not in town(f"{name} --help").out] == []


@pytest.mark.parametrize(
    ("player", "error"),
    [
        ("values", "ValueError: mine"),
        ("ends", "EOFError"),
        ("exits", "SystemExit: 0"),
        ("reads", "FileNotFoundError"),
        ("Clumsy", "move 'nonsense' is illegal"),
    ],
)
def test_a_fault_in_a_users_agent_keeps_its_traceback(player, error):
    status, out, err = town(f"benchmark own_players:{player} --deals 1")
    assert (status, out) == (1, "")
    assert 'own_players.py", line' in err and error in err.splitlines()[-1]


def test_a_fault_of_ours_is_no_usage_error(monkeypatch):
    monkeypatch.setattr("town_envs.arena.benchmark.solo.FULL_TOWN", np.zeros(3))
    status, _, err = town("benchmark random --deals 2")
    assert status == 1
    assert "Traceback" in err and "ValueError: operands could not be broadcast" in err


def test_any_name_can_be_printed_in_any_encoding():
    command = "eval own_players:Foreign --game town66_solo --games 1"
    assert town(command).out.startswith("\u5c71\u7530\\x1b[2J in")
    status, out, _ = town_process(command, env={"PYTHONIOENCODING": "cp1252"})
    assert (status, out.split()[0]) == (0, r"\u5c71\u7530\x1b[2J")
    assert town("verify", "\x1b[2J").err.count("\x1b") == 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("eval search:1000000000000 --game town66", "from 1 to 10000000"),
        ("eval expert:1000000000000 --game town66", "from 0 to 10000000"),
        ("replay .", "is a folder: name one record"),
    ],
)
def test_a_slip_is_explained(command, message):
    status, _, err = town(command)
    assert status == 2 and message in err


@pytest.mark.parametrize("action", [-1, 10**6])
@pytest.mark.parametrize("kind", ["function", "object"])
def test_an_action_outside_the_space_is_named(kind, action):
    class Wild:
        def reset(self, seed): ...

        def act(self, env):
            return action

    player = Wild() if kind == "object" else lambda seen, masks: [action] * len(seen)
    with pytest.raises(ValueError, match=rf"move \d: action {action} is outside the action space"):
        town_envs.evaluate(player, "town66", games=2)
