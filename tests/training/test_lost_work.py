"""No command deletes, replaces or hides what may be work, whenever it is stopped."""

import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest

import town_envs
from tests.support.commands import town
from tests.support.short_runs import TINY, short_run
from town_envs.arena import datasets
from town_envs.arena.balance.matchups import Matchup
from town_envs.arena.benchmark import running
from town_envs.network.finding import find_checkpoint
from town_training import new_model, save_checkpoint, train
from town_training.logs import STEPS, read_progress

SIGNALS = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tiny.yaml").write_text(json.dumps(TINY | {"game": "town66", "total_timesteps": 64}))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def signal_at(monkeypatch, owner, name, number, when=lambda *_: True):
    real, sent = getattr(owner, name), []

    def signalling(*arguments, **settings):
        if not sent and when(*arguments):
            sent.append(number)
            os.kill(os.getpid(), number)
        return real(*arguments, **settings)

    monkeypatch.setattr(owner, name, signalling)


@pytest.mark.parametrize("flags", ["", "--resume", "--seeds 0", "--vary ppo.gamma=[1] --resume"])
@pytest.mark.parametrize(
    "names",
    [
        ["config.yaml"],
        ["config.yaml", "tensorboard/events.mine"],
        ["config.yaml", "progress.csv"],
        ["summary.json"],
        ["grid.json"],
    ],
)
def test_a_folder_of_the_users_own_is_refused(names, flags):
    for name in names:
        Path("mine", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("tiny.yaml", Path("mine", name))
    before = contents("mine")
    assert town(f"train tiny.yaml --out mine {flags}").status == 2
    assert contents("mine") == before


def damage(paths):
    for path in paths:
        path.write_bytes(path.read_bytes()[:100])


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda run: (run / "checkpoints").rename("elsewhere"),
        lambda run: damage(run.glob("checkpoints/*/resume.safetensors")),
        lambda run: damage(run.glob("checkpoints/*/checkpoint.json")),
    ],
)
def test_a_run_that_cannot_carry_on_is_left_as_it_is(spoil, resume):
    spoil(run := short_run("run"))
    before = contents(run)
    with pytest.raises(ValueError, match="start_from"):
        short_run(run, "town66", "total_timesteps=320", resume=resume)
    assert contents(run) == before


def test_resuming_from_an_earlier_checkpoint_keeps_the_later_weights_and_log_in_sight():
    run = short_run("run")
    latest, log = find_checkpoint(run), (run / "progress.csv").read_bytes()
    damage([latest.folder / "resume.safetensors"])
    short_run(run, "town66", "total_timesteps=320", resume=True)
    aside = find_checkpoint(run / "checkpoints" / "step_0000000256_set_aside")
    assert aside.description == latest.description
    assert (run / "progress-before-resume.csv").read_bytes() == log
    assert [row[STEPS] for row in read_progress(run)] == [64, 128, 192, 256, 320]


def test_a_users_files_in_a_run_outlive_its_tidying():
    run = short_run("run", "town66", "total_timesteps=64", "keep_checkpoints=1")
    notes = [find_checkpoint(run).folder / "notes.txt", run / ".thesis.partial"]
    for path in notes:
        path.write_text("mine")
    short_run(run, "town66", "keep_checkpoints=1", "evaluation.games=0", resume=True)
    assert all(path.read_text() == "mine" for path in notes)


def test_a_checkpoint_saved_in_the_current_folder_leaves_that_folder_in_place(monkeypatch):
    os.mkdir("empty")
    monkeypatch.chdir("empty")
    save_checkpoint(new_model({"game": "town66"}), ".")
    assert sorted(os.listdir()) == ["checkpoint.json", "weights.safetensors"]


@SIGNALS
def test_a_signal_while_a_data_set_is_compressed_waits_for_it(monkeypatch, number):
    signal_at(monkeypatch, datasets.shutil, "copyfileobj", number)
    assert town("collect random --game town66 --games 3 --out data.npz").status == 128 + number
    with np.load("data.npz") as data:
        assert set(data["game"]) == {0, 1, 2}


@SIGNALS
def test_a_signal_while_an_entry_is_written_waits_for_it(monkeypatch, number):
    signal_at(monkeypatch, running, "write_atomically", number)
    assert town("benchmark random --deals 2 --entry entry.json").status == 128 + number
    assert town("verify entry.json").status == 0


@SIGNALS
def test_either_signal_keeps_a_studys_finished_games(monkeypatch, number):
    signal_at(monkeypatch, Matchup, "play", number, lambda _, chunk: chunk.deals.start == 200)
    study = "balance town66 --out study --set agent=random --set games=400 --set players=2"
    assert town(study).status == 128 + number
    with np.load(next(Path("study/games").iterdir())) as saved:
        assert sorted(saved) == ["equals-0-100", "equals-100-200"]


def test_a_data_set_is_not_held_open_and_never_turns_into_another():
    first = town_envs.collect("random", "town66", games=2, out="data.npz")
    assert first["game"][-1] == 1
    assert not [file for file in psutil.Process().open_files() if file.path.endswith("data.npz")]
    town_envs.collect("random", "town66", games=3, out="data.npz")
    with pytest.raises(ValueError, match="another data set"):
        first["game"]


@pytest.mark.parametrize("vary", ["", "--vary ppo.gamma=[1,0.5]"])
def test_more_seeds_join_the_experiment_and_other_settings_do_not(vary):
    command = f"train tiny.yaml --out seeds {vary}"
    assert town(command, "--seeds", "0,1").status == 0
    before = contents("seeds")
    for change in "ppo.learning_rate=0.1", "total_timesteps=10", "policy.features=0":
        status, _, complaint = town(command, "--seeds", "3", "--resume", "--set", change)
        assert status == 2 and change.partition("=")[0] in complaint
    assert contents("seeds") == before
    assert town(command.replace(",0.5", ""), "--seeds", "3", "--resume").status == 0
    summaries = [json.loads(path.read_text()) for path in Path("seeds").rglob("summary.json")]
    assert [[run["seed"] for run in each["runs"]] for each in summaries] == [[0, 1, 3]] * (
        2 if vary else 1
    )
    if vary:
        grid = json.loads(Path("seeds/grid.json").read_text())
        assert (grid["seeds"], len(grid["settings"])) == ([0, 1, 3], 2)


@pytest.mark.parametrize(
    ("seed", "changes", "message"),
    [(1, ["ppo.learning_rate=0.1"], "ppo.learning_rate was"), (0, [], "the same seed")],
)
def test_runs_that_are_not_one_experiment_are_not_pooled(seed, changes, message):
    train("tiny.yaml", "seeds/seed_0", quiet=True)
    train("tiny.yaml", "seeds/seed_1", seed=seed, overrides=changes, quiet=True)
    status, _, complaint = town("compare seeds greedy --games 2")
    assert status == 2 and message in complaint


@pytest.mark.parametrize("key", ["self_play.opponents={rival: 1}", "evaluation.against=[rival]"])
def test_a_run_notices_that_an_opponents_file_was_swapped(key):
    save_checkpoint(new_model({"game": "town66", "seed": 1}), "rival")
    assert town("train tiny.yaml --out seeds --seeds 0 --set", key).status == 0
    os.rename("rival", "first")
    save_checkpoint(new_model({"game": "town66", "seed": 2}), "rival")
    longer = "train seeds/seed_0/config.yaml --resume --set total_timesteps=128"
    for status, _, complaint in (
        town(longer),
        town("train tiny.yaml --out seeds --seeds 1 --resume --set", key),
    ):
        assert status == 2 and "rival has changed" in complaint
    shutil.rmtree("rival")
    os.rename("first", "rival")
    assert town(longer).status == 0
