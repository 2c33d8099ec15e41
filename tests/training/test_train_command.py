"""`town train`."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tests.support.commands import start_town, town
from tests.support.paths import ROOT
from tests.support.short_runs import TINY, stored
from town_envs.network.finding import find_checkpoint
from town_training import train
from town_training.configs.reading import read_config
from town_training.logs import STEPS, read_progress
from town_training.runs.folders import RunFolder


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "my config.yml"
    path.write_text(json.dumps(TINY | {"game": "TOWN66"}, indent=1))
    return str(path)


def test_a_trained_run_is_evaluated_by_its_folder_alone(config):
    assert "runs/my config" in town("train --seed 3 --set options.num_players=3", config).out
    assert find_checkpoint("runs/my config").description.seed == 3
    result = json.loads(town("eval 'runs/my config' --games 9 --json").out)
    assert result["options"]["num_players"] == 3


def test_several_seeds_give_the_single_runs_and_a_summary(config):
    assert "over seeds" in town("train --seeds 4,5 --out both", config).out
    summary = json.loads(Path("both/summary.json").read_text())
    assert summary["mean"] == pytest.approx(np.mean([run["score"] for run in summary["runs"]]))
    assert stored("both/seed_5") == stored(train(config, "one", seed=5, quiet=True))
    for taken in "--out both", "--out one --resume":
        assert town(f"train --seeds 6 {taken}", config).status == 2
    status, _, complaint = town("eval both")
    assert status == 2 and "such as both/seed_4" in complaint


def test_a_grid_has_a_run_for_each_setting_and_seed_and_resumes(config):
    grid = "train --seeds 0,1 --vary ppo.gamma=[1,0.5] --vary policy.net_arch=[[4,4]] --out grid"
    assert town(grid, config, "--set", "total_timesteps=64").status == 0
    assert town(grid, config).status == 2
    assert town(grid, config, "--resume").status == 0
    listed = json.loads(Path("grid/grid.json").read_text())["settings"]
    assert listed[1] == {
        "folder": "ppo.gamma=0.5,policy.net_arch=4_4",
        "values": {"ppo.gamma": 0.5, "policy.net_arch": [4, 4]},
    }
    for setting in listed:
        described = find_checkpoint(Path("grid", setting["folder"], "seed_1")).description
        assert (described.steps, described.seed) == (256, 1)
        assert described.algorithm_settings["gamma"] == setting["values"]["ppo.gamma"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "ppo.learning_rte=1"], "did you mean 'learning_rate'"),
        (["--set", "start_from=nowhere"], "no checkpoint or run folder"),
        (["--seed", "-1"], "seed"),
        (["--seeds", "1,x"], "whole numbers"),
        (["--seeds", "1,1"], "twice"),
        (["--workers", "2"], "needs --seeds"),
        (["--cluster", "tcp://127.0.0.1:9"], "add --seeds"),
        (["--vary", "ppo.gamma=1"], "KEY=[A,B]"),
        (["--vary", "ppo.gamma=[1,2]"], "ppo.gamma must be at most 1"),
        (["--vary", "ppo.gamma=[1,1]"], "twice"),
        (["--vary", "seed=[1,2]"], "--seeds"),
        (["--set", "start_from=20261225_1200"], "20261225_1200"),
        (["--set", "num_envs=1e10"], "GB of memory"),
    ],
)
def test_a_mistake_gets_a_message_and_no_folder(config, arguments, message):
    status, _, complaint = town("train", config, *arguments)
    assert status == 2 and message in complaint
    assert not Path("runs").exists()


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.stem)
def test_a_shipped_config_resolves_to_itself(path):
    resolved = read_config(path.stem)[0].resolved()
    assert read_config(resolved)[0].resolved() == resolved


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
def test_a_signal_saves_each_run_of_a_grid(config):
    runs = [RunFolder(Path("both", f"seed_{seed}")) for seed in (0, 1)]
    endless = "--set total_timesteps=1e9 --set checkpoint_every=1e9"
    with start_town(f"train --seeds 0,1 --workers 2 --out both {endless}", config) as process:
        while not all(len(read_progress(run.path)) for run in runs):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert "use --resume to continue" in process.communicate()[1]
    assert process.returncode == 143
    assert all(run.latest(to_resume=True) for run in runs)
