"""The package as a stranger gets it: in a fresh environment, away from the checkout."""

import json
import os
import subprocess
import sys
import venv
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.paths import ROOT

GAMES = ("town66", "town66_solo", "town_builders")
PLACES = {
    "town_envs/": "town_envs/",
    "training/town_training/": "town_training/",
    "configs/": "town_envs/_shipped/configs/",
    "checkpoints/": "town_envs/_shipped/checkpoints/",
}


def run(*command, cwd, status=0):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


class Install:
    def __init__(self, folder, *requirement):
        self.folder, self.bin = folder, folder / "venv" / "bin"
        venv.create(folder / "venv", symlinks=True)
        pip = sys.executable, "-m", "pip", "--python", self.bin / "python"
        pins = "--constraint", ROOT / "constraints.txt"
        run(*pip, "install", "--no-compile", *pins, *requirement, cwd=folder)
        (self.packages,) = folder.glob("venv/lib/python*/site-packages")

    def python(self, program, status=0):
        return run(self.bin / "python", "-c", program, cwd=self.folder, status=status)

    def town(self, arguments, status=0):
        return run(self.bin / "town", *arguments.split(), cwd=self.folder, status=status)

    def result(self, arguments):
        return json.loads(self.town(f"{arguments} --json").stdout)


def files_to_install(*listing):
    """Where each file that a git command lists belongs in an installed package."""
    names = run("git", *listing, cwd=ROOT).stdout.splitlines()
    return {
        place + name.removeprefix(folder)
        for name in names
        for folder, place in PLACES.items()
        if name.startswith(folder)
    }


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, so it holds only what the sdist carries too."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def light(wheel, tmp_path_factory):
    return Install(tmp_path_factory.mktemp("light"), wheel)


@pytest.fixture(scope="module")
def with_training(wheel, tmp_path_factory):
    return Install(tmp_path_factory.mktemp("train"), f"{wheel}[train]")


@pytest.mark.parametrize("arguments", ["--help", "--version", "eval --help"])
def test_help_imports_neither_torch_nor_numba(arguments, tmp_path):
    town = Path(sys.executable).with_name("town")
    done = run(sys.executable, "-X", "importtime", town, *arguments.split(), cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "town" in done.stdout and "typer" in imported
    assert not imported & {"torch", "numba"}


@pytest.mark.slow
class TestWheel:
    def test_holds_the_packages_with_their_data_and_nothing_else(self, wheel):
        names = set(zipfile.ZipFile(wheel).namelist())
        about = {name for name in names if ".dist-info/" in name}
        assert names - about == files_to_install("ls-files", "-co", "--exclude-standard")
        assert {"town_envs/py.typed", "town_training/py.typed"} <= names
        assert any(name.endswith("/LICENSE") for name in about)
        assert any(name.endswith(".html") for name in names)

    def test_brings_no_torch_and_no_graphics_library(self, light):
        installed = {path.name for path in light.packages.iterdir()}
        assert "numba" in installed
        assert not installed & {"torch", "PIL", "matplotlib", "pygame", "resvg_py"}
        assert light.town("--version").stdout.strip() == f"town-envs {version('town-envs')}"

    @pytest.mark.parametrize("game", GAMES)
    def test_plays_the_ladder(self, light, game):
        random, search = (
            light.result(f"eval {agent} --game {game} --games 60")
            for agent in ("random", "search:8")
        )
        assert random["games"] == search["games"] == 60
        assert search["mean"] > random["mean"]

    def test_runs_the_benchmark(self, light):
        greedy = light.result("benchmark greedy --deals 50")
        assert greedy["games"] == 50
        assert greedy["ci95"][0] > light.result("benchmark random --deals 50")["ci95"][1]

    def test_names_the_extra_for_training(self, light):
        complaint = light.town("train quickstart", status=2).stderr
        assert "[train]" in complaint and "Traceback" not in complaint

    def test_plays_the_trained_agents(self, light):
        assert light.result("benchmark ppo --deals 100")["mean"] > 28
        assert light.result("eval expert --game town66 --against random --games 4")["mean"] > 0
        light.python(
            "import gymnasium, town_envs\n"
            "assert town_envs.evaluate('ppo', 'town66', games=400).ci95[0] > 0\n"
            "gymnasium.make('town_envs:Town66-v0', opponent='ppo', seat=1).reset(seed=0)"
        )

    def test_names_the_extra_for_pictures_only_when_one_is_drawn(self, light):
        done = light.python(
            "import gymnasium\n"
            "env = gymnasium.make('town_envs:Town66Solo-v0', render_mode='rgb_array')\n"
            "env.step(env.reset(seed=0)[1]['action_mask'].argmax())\n"
            "print('stepped')\n"
            "env.render()",
            status=1,
        )
        assert done.stdout == "stepped\n" and "[render]" in done.stderr.splitlines()[-1]

    def test_trains_from_a_shipped_config(self, with_training):
        with_training.town("train quickstart --set total_timesteps=2048 --out first")
        result = with_training.result("eval first --games 20")
        assert result["games"] == 20 and 10 < result["mean"] <= 36


@pytest.mark.slow
def test_installs_from_a_git_url(tmp_path):
    install = Install(tmp_path, f"git+{ROOT.as_uri()}")
    expected = files_to_install("ls-tree", "-r", "--name-only", "HEAD")
    assert expected and all((install.packages / name).is_file() for name in expected)
    assert install.result("eval random --game town66_solo --games 20")["games"] == 20


@pytest.mark.slow
def test_an_editable_install_reads_the_checkout(tmp_path):
    install = Install(tmp_path, "--editable", ROOT)
    done = install.python("from town_envs.shipped import *; print(shipped_folder('configs'))")
    assert Path(done.stdout.strip()) == ROOT.resolve() / "configs"
    assert not (install.packages / "town_envs").exists()
