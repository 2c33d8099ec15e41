"""`town train`, and whether training really learns."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from pydantic import BaseModel

import town_envs
from tests.driving import GAMES
from tests.short_runs import TINY, stored
from town_envs.games import find_game
from town_envs.shipped import shipped_folder
from town_training import load_agent, train
from town_training.cli import main
from town_training.configs.settings import Config, read_config
from town_training.runs.folders import RunFolder, find_checkpoint
from town_training.runs.logs import STEPS, read_progress

ROOT = Path(__file__).parents[1]


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "my config.yml"
    path.write_text(json.dumps(TINY | {"game": "TOWN66"}, indent=1))
    return str(path)


def town(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(arguments))
    return stopped.value.code


def test_a_trained_run_is_evaluated_by_its_folder_alone(config, capsys):
    assert town("train", config, "--seed", "3", "--set", "options.num_players=3") == 0
    assert "runs/my config" in capsys.readouterr().out
    assert find_checkpoint("runs/my config").description.seed == 3
    assert town("eval", "runs/my config", "--games", "9", "--json") == 0
    assert json.loads(capsys.readouterr().out)["options"]["num_players"] == 3


def test_several_seeds_give_the_single_runs_and_a_summary(config, capsys):
    assert town("train", config, "--seeds", "4,5", "--out", "both") == 0
    assert "over seeds" in capsys.readouterr().out
    summary = json.loads(Path("both/summary.json").read_text())
    assert summary["mean"] == pytest.approx(np.mean([run["score"] for run in summary["runs"]]))
    assert stored("both/seed_5") == stored(train(config, "one", seed=5, quiet=True))
    for taken in ["--out", "both"], ["--out", "one", "--resume"]:
        assert town("train", config, "--seeds", "6", *taken) == 2
    assert town("eval", "both") == 2
    assert "such as both/seed_4" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "ppo.learning_rte=1"], "did you mean 'learning_rate'"),
        (["--set", "start_from=nowhere"], "no checkpoint or run folder"),
        (["--seed", "-1"], "seed"),
        (["--seeds", "1,x"], "whole numbers"),
        (["--seeds", "1,1"], "twice"),
        (["--workers", "2"], "need --seeds"),
        (["--set", "num_envs=1e10"], "GB of memory"),
    ],
)
def test_a_mistake_gets_a_message_and_no_folder(config, capsys, arguments, message):
    assert town("train", config, *arguments) == 2
    assert message in capsys.readouterr().err
    assert not Path("runs").exists()


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.stem)
def test_a_shipped_config_resolves_to_itself(path):
    resolved = read_config(path.stem)[0].resolved()
    assert read_config(resolved)[0].resolved() == resolved


def key_rows(model, prefix=""):
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from key_rows(type(field.default), f"{name}.")
        else:
            default = "required" if field.is_required() else f"`{json.dumps(field.default)}`"
            yield f"| `{prefix}{name}` | {default} | {field.description} |"


def test_the_manual_lists_every_config_key():
    assert "\n".join(key_rows(Config)) in (ROOT / "docs/training.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_run_killed_again_and_again_resumes_to_its_end(config):
    command = [sys.executable, str(ROOT / "training/train.py"), config, "--out", "run", "--resume"]
    command += ["--set", "total_timesteps=12800"]
    run, reached = RunFolder(Path("run")), 0
    for number, delay in (signal.SIGKILL, 0), (signal.SIGKILL, 0.013), (signal.SIGTERM, 0.05):
        with subprocess.Popen(command) as process:
            while not (latest := run.latest()) or latest.description.steps <= reached:
                assert process.poll() is None
                time.sleep(0.01)
            time.sleep(delay)
            process.send_signal(number)
        assert process.returncode == (143 if number == signal.SIGTERM else -9)
        reached = run.latest(to_resume=True).description.steps
    subprocess.run(command, check=True)
    assert [row[STEPS] for row in read_progress(run.path)] == list(range(64, 12801, 64))


@pytest.mark.slow
@pytest.mark.parametrize("game", GAMES)
def test_a_short_run_ends_wholly_above_random_play(tmp_path, game):
    run = train(
        {"game": game, "total_timesteps": 100_000, "evaluation": {"games": 0}}, tmp_path, quiet=True
    )
    against = None if find_game(game).is_solo else "random"
    trained, random = (
        town_envs.evaluate(agent, game, against=against, games=500, seed=77)
        for agent in (load_agent(run), "random")
    )
    assert trained.ci95[0] > random.ci95[1]


@pytest.mark.slow
@pytest.mark.parametrize("game", GAMES)
def test_a_shipped_checkpoint_is_what_its_card_says(game):
    folder = shipped_folder("checkpoints") / find_game(game).id
    card, described = (folder / "README.md").read_text(), find_checkpoint(folder).description
    config = read_config(game)[0]
    assert (described.policy, described.ppo) == (config.policy, config.ppo)
    assert f"| steps | {described.steps:,} |" in card
    assert sum(path.stat().st_size for path in folder.iterdir()) < 5e6
    rows = re.findall(r"^\| ppo \| (|random|greedy) \| (\d) \| \d+ \| (\S+)", card, re.MULTILINE)
    assert len(rows) == (1 if find_game(game).is_solo else 6)
    for against, players, claimed in rows:
        table = {"against": against, "num_players": int(players)} if against else {}
        result = town_envs.evaluate(load_agent("ppo", game), game, games=500, seed=5, **table)
        # A clean sweep has no spread, though one lost game in 500 would be no surprise.
        error = max(np.std(result.per_deal, ddof=1) / np.sqrt(result.deals), 2 / 500)
        assert abs(result.mean - float(claimed)) < 3 * error
