"""Bounds checks, the compile cache, and threaded batches in other processes."""

import errno
import json
import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numba
import numpy as np
import pytest

import town_envs
from tests.project.test_examples import EXAMPLES
from tests.support.commands import town_process
from town_envs.core import kernels
from town_envs.core.observing import FLOAT32
from town_envs.games import find_game
from town_envs.jit import compiled, kernel, notice
from town_envs.jit.bits import _only_nth_by_halving, lowest, nth

# Deals one game, and reports how the kernel that dealt it was come by.
DEAL = """
import json, numpy as np, town_envs
from town_envs.core import kernels
from town_envs.core.states import States
from town_envs.games import find_game
{prepare}
game = find_game({game!r})
states = States(game.ruleset(), 1)
states.deal(np.arange(1), np.ones(1, np.uint64))
stats = kernels.deal(game).stats
report = dict(states.position(0), hit=bool(stats.cache_hits), folder=stats.cache_path)
print(json.dumps(report))
"""

# The builders that `town compile` does not call, and the kernels that ordinary jobs then need.
UNCOMPILED = """
import gc, importlib, numba, pkgutil, town_envs, town_training
from town_training.cli import app

def kernels():
    return {
        (found.py_func.__qualname__, signature)
        for found in gc.get_objects()
        if isinstance(found, numba.core.registry.CPUDispatcher) and found.targetoptions.get("nogil")
        for signature in found.signatures
    }

app(["compile", "town66_solo", "town_builders", "--workers", "1"], standalone_mode=False)
importlib.import_module("town_training.warming")._environments(town_envs.games.find_game("town66"))
ahead = kernels()
for game in "town66_solo", "town_builders":
    for kind in "moves", "mlp":
        config = {"game": game, "policy": {"kind": kind}, "total_timesteps": 1, "num_envs": 16}
        run = town_training.train(config, quiet=True)
        for player in run, f"expert:4@{run}":
            town_envs.collect(player, games=1, quiet=True)
    envs = town_training.make_vec_env(game, 2)
    town_training.load_model("ppo", envs).learn(1)
rivals = {"self_play": {"opponents": {"ppo-v0": 1, "search:2": 0}}}
town_training.train(config | rivals | {"policy": {}}, quiet=True)
print([
    f"{found.name}.{name}"
    for package in (town_envs, town_training)
    for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    for name, value in vars(importlib.import_module(found.name)).items()
    if getattr(value, "__name__", "") == "compiled_for" and not value.cache_info().currsize
])
print("compiled later:", sorted(name for name, _ in kernels() - ahead))
"""

IN_WORKERS = """
import hashlib, multiprocessing, sys, town_envs

def play(games):
    steps = [games.step(games.sample_actions()) for _ in range(30)]
    return hashlib.sha256(b"".join(field.tobytes() for step in steps for field in step)).hexdigest()

def report(games):
    print(play(games), flush=True)

if __name__ == "__main__":
    games = town_envs.batch("town66_solo", 512, seed=0, threads=2)
    games.reset()
    play(games)
    context = multiprocessing.get_context(sys.argv[1])
    worker = context.Process(target=report, args=[games], daemon=True)
    worker.start()
    worker.join(100)
    report(games)
"""


class Installation:
    """A private copy of the package and of the example game, with no compiled code yet."""

    def __init__(self, folder):
        self.folder = folder
        for source in Path(town_envs.__file__).parent, EXAMPLES / "nim":
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(source, folder / source.name, ignore=ignore)
        self.cache = folder / "town_envs/core/__pycache__"
        kept = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
        self.env = kept | {"HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "home")}

    def start(self, game="nim", prepare="import nim", **env):
        command = [sys.executable, "-c", DEAL.format(game=game, prepare=prepare)]
        return subprocess.Popen(
            command, cwd=self.folder, env=self.env | env, stdout=subprocess.PIPE
        )

    def deal(self, *arguments, **env):
        return finish(self.start(*arguments, **env))

    def edit(self, name, old, new):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def entries(self):
        return sorted(path.name for path in self.cache.glob("*.nb?"))

    def block_cache_folders(self):
        """Permissions do not stop root, but a file in the folder's place stops anyone."""
        for package in list(self.folder.rglob("__init__.py")):
            package.with_name("__pycache__").touch()


def finish(process):
    printed, _ = process.communicate(timeout=300)
    assert process.returncode == 0
    return json.loads(printed)


@pytest.fixture
def installation(tmp_path):
    return Installation(tmp_path)


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="needs NUMBA_BOUNDSCHECK=1")
def test_bounds_are_checked_in_kernels_in_the_rules_and_in_vector_writes():
    games = town_envs.batch("town66", 2, seed=0)
    games.reset()
    layout, observe = games.observation_layout, kernels.observe(games.ruleset.game, FLOAT32)

    def observe_into(width, row=0):
        # Views of larger arrays, so that an unchecked write would do no harm.
        out, masks = np.zeros((1, layout.size), np.float32), np.zeros((1, 154), np.int8)
        view = out.reshape(-1)[:width].reshape(1, width)
        observe(
            games.states.records[:1], games.states.logs, np.array([row]), np.array([0]), view, masks
        )

    observe_into(layout.size)
    for width, row in (layout.size, 1), (layout.size - 1, 0), (layout["hand"].start - 1, 0):
        with pytest.raises(IndexError):
            observe_into(width, row)


def test_a_second_process_loads_what_the_first_compiled(installation):
    first, second = installation.deal(), installation.deal()
    assert (first["hit"], second["hit"]) == (False, True)
    assert first["heaps"] == second["heaps"]
    assert Path(second["folder"]).is_relative_to(installation.folder / "town_envs")


@pytest.mark.slow
def test_code_compiled_without_bounds_checks_is_not_used_with_them(installation):
    installation.deal()
    assert not installation.deal(NUMBA_BOUNDSCHECK="1")["hit"]
    assert installation.deal()["hit"]


@pytest.mark.slow
def test_a_change_to_a_callees_file_is_noticed(installation):
    assert not installation.deal("town66", "")["board"][0].startswith(".")
    installation.edit("town_envs/games/tiles/town.py", "CORNER = 0", "CORNER = 5")
    assert installation.deal("town66", "")["board"][0].startswith(". . . . . ")


@pytest.mark.slow
def test_a_change_to_a_number_that_an_added_game_imports_is_noticed(installation):
    (installation.folder / "nim/sizes.py").write_text("TALLEST = 7\n")
    installation.edit("nim/rules.py", "TALLEST = 7", "from .sizes import TALLEST")
    assert installation.deal()["heaps"] != [1, 1, 1]
    installation.edit("nim/sizes.py", "7", "1")
    assert installation.deal()["heaps"] == [1, 1, 1]


@pytest.mark.slow
def test_entries_that_no_source_can_use_are_pruned(installation):
    installation.deal("town66", "")
    (of_town66,) = installation.entries()
    others = ["theirs.f-3.py311.1.nbc", "theirs.f-3.py311.nbi"]
    for name in others:
        (installation.cache / name).touch()
    installation.deal()
    before = installation.entries()
    installation.edit("nim/rules.py", "TALLEST = 7", "TALLEST = 6")
    installation.deal()
    after = installation.entries()
    assert before[1:] == after[1:] == [of_town66, *others]
    assert before[0] != after[0]


@pytest.mark.slow
def test_a_cache_that_can_no_longer_be_written_is_still_read(installation):
    installation.deal()
    read_only = "import nim, tempfile; tempfile.TemporaryFile = lambda dir: open(dir)"
    dealt = installation.deal("nim", read_only)
    assert dealt["hit"] and dealt["folder"] is None


@pytest.fixture
def constants(tmp_path, monkeypatch):
    """A module of constants only, which `_answer` reads, and an empty cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "", raising=False)
    module = types.ModuleType("constants")
    monkeypatch.setitem(sys.modules, "constants", module)
    module.ANSWER = 42
    return module


@kernel
def _answer(game, constants):
    def answer():
        return constants.ANSWER

    return answer


def answer(constants):
    """What a new process would get, and whether it would come from the cache."""
    fresh = _answer.__wrapped__(find_game("town66"), constants)
    return fresh(), bool(fresh.stats.cache_hits)


def test_a_damaged_entry_is_compiled_again(constants, tmp_path):
    assert answer(constants) == (42, False)
    (entry,) = tmp_path.rglob("*.nbc")
    whole = entry.read_bytes()
    for damaged in b"", whole[:-1], whole[:2000] + bytes(512) + whole[2512:]:
        entry.write_bytes(damaged)
        assert [answer(constants), answer(constants)] == [(42, False), (42, True)]


def test_a_changed_constant_replaces_the_entry(constants, tmp_path):
    answer(constants)
    constants.ANSWER = 43
    assert answer(constants) == (43, False)
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_each_processor_has_an_entry_of_its_own(constants, monkeypatch):
    answer(constants)
    with monkeypatch.context() as patch:
        patch.setattr(numba.config, "CPU_NAME", "another")
        assert answer(constants) == (42, False)
    assert answer(constants) == (42, True)


def test_a_failed_write_only_costs_the_cache(constants, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    assert answer(constants) == answer(constants) == (42, False)


def test_compiling_says_so_once_and_only_when_it_takes_long(constants, monkeypatch, capsys):
    monkeypatch.setattr(notice._Compiling, "said", False)
    for patience, times_said in (1e6, 0), (0, 1), (0, 0):
        monkeypatch.setattr(notice, "_SECONDS_BEFORE_NOTICE", patience)
        constants.ANSWER += 1
        answer(constants)
        assert capsys.readouterr() == ("", f"{notice.NOTICE}\n" * times_said)
    assert not notice.is_compiling()


@compiled
def _checked(number, limit=5):
    print("checking", number)
    if number >= limit:
        raise AssertionError("too large")


@kernel
def _debugged(game):
    def debugged(number):
        _checked(number)

    return debugged


def test_compiled_functions_can_print_and_raise(constants, capsys):
    for _ in "compiled", "loaded":
        with pytest.raises(AssertionError, match="too large"):
            _debugged.__wrapped__(find_game("town66"))(7)
        assert capsys.readouterr().out == "checking 7\n"


@kernel
def _find_members(game):
    def find_members(bits, index):
        return nth(bits, index), lowest(_only_nth_by_halving(bits, index))

    return find_members


def test_both_ways_to_a_sets_nth_member_agree():
    find = _find_members(find_game("town66"))
    for bits in -1, 1, -(2**63), *np.random.default_rng(0).integers(-(2**63), 2**63, 20).tolist():
        for index, member in enumerate(bit for bit in range(64) if bits >> bit & 1):
            assert find(bits, index) == (member, member)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_town_compile_leaves_no_kernel_out(tmp_path):
    pytest.importorskip("torch")
    printed = subprocess.check_output([sys.executable, "-c", UNCOMPILED], text=True, cwd=tmp_path)
    assert printed.splitlines()[-2:] == ["[]", "compiled later: []"]


@pytest.mark.slow
def test_a_file_edited_after_its_import_does_not_poison_the_cache(installation):
    edit_while_running = (
        "import pathlib, nim.rules; path = pathlib.Path(nim.rules.__file__); "
        "path.write_text(path.read_text().replace('1 + roll(state, TALLEST)', '1'))"
    )
    assert installation.deal("nim", edit_while_running)["heaps"] != [1, 1, 1]
    assert installation.deal()["heaps"] == [1, 1, 1]


@pytest.mark.slow
def test_a_read_only_package_is_cached_in_the_users_folder(installation):
    installation.block_cache_folders()
    first, second = installation.deal(), installation.deal()
    assert (first["hit"], second["hit"]) == (False, True)
    assert Path(second["folder"]).is_relative_to(installation.folder / "home")


@pytest.mark.slow
def test_with_nowhere_to_write_the_games_still_run(installation):
    installation.block_cache_folders()
    (installation.folder / "home").touch()
    dealt = installation.deal()
    assert dealt["folder"] is None
    assert min(dealt["heaps"]) >= 1


@pytest.mark.slow
def test_processes_that_start_cold_at_once_leave_a_good_cache(installation):
    games = [("nim",), ("nim",), ("town66_solo", "")]
    first, second, solo = map(finish, [installation.start(*game) for game in games])
    assert first["heaps"] == second["heaps"]
    assert installation.deal() == first | {"hit": True}
    assert installation.deal("town66_solo", "") == solo | {"hit": True}


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_a_threaded_batch_plays_on_alike_in_a_worker_process(method, tmp_path):
    script = tmp_path / "in_workers.py"
    script.write_text(IN_WORKERS)
    in_worker, at_home = subprocess.check_output(
        [sys.executable, script, method], timeout=300
    ).split()
    assert in_worker == at_home


def test_machines_that_compile_for_a_generic_processor_agree_on_the_code():
    program = (
        "import llvmlite.binding as llvm, sys\n"
        "real = llvm.get_host_cpu_features()\n"
        "real['avx512f'] = sys.argv[1] == 'wide'\n"
        "llvm.get_host_cpu_features = lambda: real\n"
        "from town_envs.jit.fingerprint import Fingerprint\n"
        "from town_envs.jit.matmul import add_product\n"
        "print(Fingerprint([add_product]).digest)"
    )
    env = os.environ | {"NUMBA_CPU_NAME": "generic"}
    wide, narrow = (
        subprocess.check_output([sys.executable, "-c", program, host], env=env)
        for host in ("wide", "narrow")
    )
    assert wide == narrow


def test_without_the_compiler_a_command_says_what_to_do():
    status, _, err = town_process("eval greedy --game town66", env={"NUMBA_DISABLE_JIT": "1"})
    assert status == 2 and "unset NUMBA_DISABLE_JIT" in err
