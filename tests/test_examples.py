"""Each example runs as a user would run it, and shows what it sets out to show."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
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


def test_random_game():
    shown = run("random_game.py")
    assert sorted(float(shown[f"player_{seat} is paid"]) for seat in range(3)) == [-1, 0, 1]


def test_resampled_search():
    shown = run("resampled_search.py")
    assert float(shown["rollouts"]) > float(shown["random"]) + 3


def test_own_policy():
    assert float(run("own_policy.py")["mean tiles"]) > RANDOM_PLAY + 3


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
