"""Other Pythons, and Windows."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import town
from tests.support.paths import ROOT
from town_envs.parallel import processes
from town_envs.system import memory
from town_envs.system.global_rng import seeded_globals
from town_envs.system.hardware import cores
from town_training.logs import STEPS, read_progress

ROLLOUT = 64
TINY = {"game": "town66_solo", "num_envs": 8, "ppo": {"n_steps": 8}, "evaluation": {"games": 8}}


@pytest.mark.skipif("OTHER_PYTHON" not in os.environ, reason="run by make compat-newest")
def test_a_run_begun_under_one_python_carries_on_under_another(tmp_path):
    (tmp_path / "tiny.yaml").write_text(json.dumps(TINY))
    other, run = os.environ["OTHER_PYTHON"], tmp_path / "run"
    assert subprocess.check_output([other, "-V"], text=True).split()[1] != sys.version.split()[0]
    for rollouts, python in enumerate([other, sys.executable, other], 1):
        arguments = [tmp_path / "tiny.yaml", "--out", run, "--resume"]
        arguments += ["--set", f"total_timesteps={rollouts * ROLLOUT}"]
        before = read_progress(run)
        subprocess.run([python, ROOT / "training/train.py", *arguments], check=True)
        *kept, added = read_progress(run)
        assert (kept, added[STEPS]) == (before, rollouts * ROLLOUT)
    assert town("benchmark --deals 10", run).status == 0


@pytest.mark.filterwarnings("ignore:On Windows")
def test_windows_gets_no_more_workers_than_it_allows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("loky.process_executor.sys", type("Windows", (), {"platform": "win32"}))
        with processes.start_processes(100) as started:
            assert started._pool._max_workers <= 61


FAKE_PYTHON = """#!/bin/sh
case "$1 $2" in
"-m venv") shift 2; [ "$1" = --clear ] && shift && rm -r "$1"
    mkdir -p "$1/bin"; touch "$1/pyvenv.cfg"
    cp -n "$0" "$1/bin/python"; cp -n /bin/true "$1/bin/pip"; exit 0;;
*print*) echo 3.{minor};;
*) [ {minor} -ge 11 ];;
esac
"""


@pytest.mark.skipif(not (shutil.which("make") and Path("/bin/true").exists()), reason="needs make")
def test_make_replaces_an_environment_of_another_python_and_no_other(tmp_path):
    for name in "Makefile", "pyproject.toml", "constraints.txt":
        shutil.copy(ROOT / name, tmp_path)
    for name, minor in ("python3", 9), ("python3.11", 11), ("python3.12", 12):
        (tmp_path / name).write_text(FAKE_PYTHON.format(minor=minor))
        (tmp_path / name).chmod(0o755)
    settings = {"cwd": tmp_path, "env": {"PATH": f"{tmp_path}:{os.environ['PATH']}"}, "text": True}

    def python_after(*arguments):
        done = subprocess.run(["make", "setup", *arguments], capture_output=True, **settings)
        version = subprocess.check_output([".venv/bin/python", "-c", "print"], **settings)
        return done.stderr.partition("\n")[0], version.strip()

    subprocess.run(["python3", "-m", "venv", ".venv"], check=True, **settings)
    assert python_after() == (
        "python3 is not Python 3.11 or later: try make PYTHON=python3.11",
        "3.9",
    )
    assert python_after("PYTHON=python3.11") == ("", "3.11")
    assert python_after("PYTHON=python3.12") == ("", "3.12")
    (tmp_path / ".venv/.ready").unlink()
    assert python_after() == ("", "3.12")


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_an_enclosing_control_group_counts(tmp_path, monkeypatch, membership, file):
    (tmp_path / "cgroup").write_text(f"3:cpuset:/\n{membership}\n")
    (tmp_path / file).with_name("step").mkdir(parents=True)
    (tmp_path / file).write_text("200000000\n")
    (tmp_path / file).with_name("step").joinpath("memory.max").write_text("max\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    with pytest.raises(MemoryError, match=r"0\.2 GB is available"):
        memory.require_memory(300_000_000, "the games")


def test_a_containers_quota_of_processor_time_counts(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda _: 3)
    assert cores() == 3


def test_a_gpus_generator_is_seeded_and_given_back(monkeypatch):
    torch = pytest.importorskip("torch")
    stand_in = torch.Generator().manual_seed(1)
    monkeypatch.setattr(torch.cuda, "default_generators", (stand_in,))
    before = stand_in.get_state()
    with seeded_globals(7):
        assert stand_in.initial_seed() == 7
        torch.rand(3, generator=stand_in)
    assert torch.equal(stand_in.get_state(), before)
