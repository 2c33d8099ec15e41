"""Records, entries and data sets when the disk is full, or the run is cut short."""

import contextlib
import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest

import town_envs
from tests.support.commands import town
from tests.support.sample_games import random_record
from town_envs.records import Record

EVAL = "eval random --game town66_solo --games 4 --json --record"


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("town_envs.arena.matches.GAMES_PER_CHUNK", 2)


@contextlib.contextmanager
def full_disk(after=0):
    """Room for so many files. The next is cut off halfway."""
    room, write = iter(range(after)), Path.write_bytes

    def write_bytes(path, content):
        if next(room, None) is None:
            write(path, content[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_bytes)
        yield


def interrupted(in_chunk):
    chunks = iter(range(in_chunk))

    def player(observations, masks, context):
        if context.first.all() and next(chunks, None) is None:
            raise KeyboardInterrupt
        return masks.argmax(axis=1)

    return player


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_record_that_cannot_be_saved_leaves_the_old_one(tmp_path):
    random_record("town66_solo").save(tmp_path / "game.json")
    with full_disk(), pytest.raises(OSError, match=r"No space.*game\.json"):
        random_record("town66_solo", seed=1).save(tmp_path / "game.json")
    assert Record.load(tmp_path / "game.json") == random_record("town66_solo")
    assert names_in(tmp_path) == ["game.json"]


def test_a_full_disk_costs_neither_the_result_nor_the_retry(tmp_path):
    with full_disk(after=2):
        status, out, err = town(EVAL, tmp_path)
    assert status == 2 and "saved 1 of 4 games" in err and "No space" in err
    assert names_in(tmp_path) == [".unfinished", "game-0000.json"]
    assert "already holds" in town(EVAL, tmp_path, "--seed", 1).err
    assert town(EVAL, tmp_path) == (0, out, f"saved 4 games in {tmp_path}\n")
    assert names_in(tmp_path) == [f"game-000{number}.json" for number in range(4)]
    assert "already holds" in town(EVAL, tmp_path).err


def test_an_entry_that_cannot_be_saved_still_has_its_result_printed(tmp_path):
    with full_disk():
        status, out, err = town("benchmark random --deals 2 --json --entry", tmp_path / "entry")
    (kept,) = names_in(tmp_path)
    assert (status, json.loads(out)["games"]) == (2, 2) and kept.startswith("entry.unfinished-")
    assert "the entry was not saved" in err


def test_ctrl_c_keeps_the_finished_records(tmp_path, capsys):
    with pytest.raises(KeyboardInterrupt):
        town_envs.evaluate(interrupted(1), "town66_solo", games=6, record=tmp_path)
    assert all(Record.load(tmp_path / f"game-000{number}.json").result for number in (0, 1))
    assert "saved 2 of 6 games" in capsys.readouterr().err


def test_ctrl_c_keeps_the_finished_part_of_a_data_set_beside_the_old_one(tmp_path):
    (tmp_path / "data.npz").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        town_envs.collect(interrupted(2), "town66_solo", games=6, out=tmp_path / "data.npz")
    assert names_in(tmp_path) == ["data-first-4.npz", "data.npz"]
    assert (tmp_path / "data.npz").read_text() == "old"
    with np.load(tmp_path / "data-first-4.npz") as kept:
        np.testing.assert_equal(
            dict(kept), town_envs.collect(interrupted(9), "town66_solo", games=4)
        )


def test_two_runs_cannot_record_in_one_folder(tmp_path):
    others = []

    def player(observations, masks):
        if not others:
            others.append(town(EVAL, tmp_path))
        return masks.argmax(axis=1)

    town_envs.evaluate(player, "town66_solo", games=1, record=tmp_path)
    assert others[0].status == 2 and "another run is writing" in others[0].err
    assert names_in(tmp_path) == ["game-0000.json"]


@pytest.mark.parametrize(
    "run",
    [
        lambda player, folder: town_envs.evaluate(player, "town66_solo", record=folder),
        lambda player, folder: town_envs.benchmark(player, entry=folder / "entry.json"),
        lambda player, folder: town_envs.collect(player, "town66_solo", out=folder / "data.npz"),
    ],
)
def test_a_read_only_folder_is_noticed_before_any_game(run, tmp_path, monkeypatch):
    def refuse(**settings):  # The superuser may write in any folder, whatever its mode.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    with pytest.raises(PermissionError, match=r"cannot write in .*: Permission denied"):
        run(lambda observations, masks: pytest.fail("a game began"), tmp_path)
