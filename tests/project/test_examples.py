"""Each example runs as a user would run it, and shows what it sets out to show."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.commands import town, town_process
from tests.support.paths import ROOT

EXAMPLES = ROOT / "examples"
RANDOM_PLAY = 19.1


def run(name, *arguments):
    """The example's lines of the form `label: value`."""
    done = subprocess.run(
        [sys.executable, EXAMPLES / name, *arguments],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return dict(line.split(": ", 1) for line in done.stdout.splitlines() if ": " in line)


def run_commands(name, runner=town, **settings):
    """What each `town` command of a script prints."""
    lines = (EXAMPLES / "commands" / name).read_text().splitlines()
    commands = [line.removeprefix("town ") for line in lines if not line.startswith("#")]
    finished = [runner(command, **settings) for command in commands]
    assert [done.status for done in finished] == [0] * len(commands), finished
    return [done.out for done in finished]


def test_publishing_an_entry(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, replayed, played_again = run_commands("publish.sh")
    assert "on 500 deals are legal" in replayed and "300 fresh deals" in played_again


def test_making_a_data_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_commands("data_set.sh")
    with np.load("teacher.npz") as data:
        assert data["weights"].shape == data["action_mask"].shape and data["game"][-1] == 19


@pytest.mark.slow
def test_ones_own_game_and_agent_on_the_command_line():
    (printed,) = run_commands("own_game.sh", town_process, cwd=EXAMPLES)
    assert printed.startswith("search-v0:50 against first, random-v0 in nim-v0 (num_players=3)")


@pytest.mark.slow
def test_a_sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = run_commands("sweep.sh")[1]
    assert "ppo.learning_rate=0.003 minus ppo.learning_rate=0.0001" in printed
    assert "3 seeds" in printed and Path("sweep.png").read_bytes().startswith(b"\x89PNG")


def test_random_game():
    shown = run("random_game.py")
    assert sorted(float(shown[f"player_{seat} gets the reward"]) for seat in range(3)) == [-1, 0, 1]


def test_resampled_search():
    shown = run("resampled_search.py")
    assert float(shown["rollouts"]) > float(shown["random"]) + 3


def test_own_policy():
    assert float(run("own_policy.py")["mean tiles"]) > RANDOM_PLAY + 3


@pytest.mark.slow
def test_new_game():
    shown = run("new_game.py")
    assert shown["search plays"] == "take 4 from 2"  # The one move that wins by force.
    sizes = [shown[f"{who} sees"] for who in ("one seat", "a vector", "a batch")]
    assert sizes == ["(4,)", "(8, 4)", "(1024, 4)"]
    assert float(shown["search beats random in"].rstrip("%")) > 85


@pytest.mark.slow
def test_maskable_ppo():
    pytest.importorskip("sb3_contrib")
    assert float(run("maskable_ppo.py")["mean tiles"]) > RANDOM_PLAY + 0.5


@pytest.mark.slow
def test_ppo_in_jax(tmp_path, monkeypatch):
    pytest.importorskip("mctx")
    monkeypatch.chdir(tmp_path)
    shown = run("libraries/with_jax.py")  # It asserts that it has learnt.
    assert "with mctx" in shown["against greedy"] and Path("jax_ppo.json").exists()
