"""What differs most between platforms, in tests that assume none. `make compat-arm` runs them."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

import town_envs
from tests.play.test_app import finish, start
from tests.support.commands import start_town, town, town_process
from town_envs.records import Record
from town_envs.system.files import drafting, write_atomically
from town_training.logs import STEPS, read_progress

pytestmark = pytest.mark.slow
SOLO = "town66_solo"


def test_workers_give_the_result_of_one_process():
    alone, shared = (
        town_envs.evaluate("greedy", SOLO, games=300, workers=count) for count in (1, 2)
    )
    assert shared == alone


def test_threads_give_the_games_of_one_thread():
    def played(threads):
        with town_envs.batch(SOLO, 512, seed=0, threads=threads) as games:
            games.reset()
            return [games.step(games.sample_actions()).observation for _ in range(30)]

    assert np.array_equal(played(1), played(2))


def test_a_file_and_a_folder_appear_whole(tmp_path):
    file, folder = tmp_path / "résumé 町.txt", tmp_path / "folder"
    write_atomically(file, b"old\n")
    with pytest.raises(KeyError), drafting(file) as draft:
        draft.write_bytes(b"half")
        raise KeyError
    assert file.read_bytes() == b"old\n"
    with drafting(folder) as draft:
        draft.mkdir()
        (draft / "part").write_bytes(b"new\n")
    assert (folder / "part").read_bytes() == b"new\n"
    assert sorted(tmp_path.iterdir()) == [folder, file]


def test_several_writers_may_aim_at_one_file(tmp_path):
    contents = [bytes([number]) * 10_000 for number in range(40)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda content: write_atomically(tmp_path / "file", content), contents))
    assert [file.read_bytes() in contents for file in tmp_path.iterdir()] == [True]


def test_a_file_is_replaced_although_something_reads_it_for_a_moment(tmp_path):
    write_atomically(file := tmp_path / "file", b"old")
    threading.Timer(0.2, file.open("rb").close).start()
    write_atomically(file, b"new")
    assert file.read_bytes() == b"new"


def test_records_entries_and_data_sets_are_read_back(tmp_path):
    records, entry, data = (tmp_path / f"町 {name}" for name in ("games", "a.json.gz", "a.npz"))
    result = town_envs.evaluate("greedy", SOLO, games=3, record=records)
    assert len([Record.load(file) for file in records.glob("game*.json")]) == result.games
    assert town("benchmark greedy --deals 20 --entry", entry).status == 0
    assert town("verify", entry).status == 0
    assert town("collect greedy --game town66_solo --games 3 --out", data).status == 0
    with np.load(data) as arrays:
        assert arrays["game"][-1] == 2


def test_a_commands_output_survives_a_pipe_with_a_narrow_encoding():
    done = town_process("benchmark greedy --deals 20", env={"PYTHONIOENCODING": "cp1252"})
    assert (done.status, "mean tiles" in done.out) == (0, True), done.err
    assert town_process("--help", env={"PYTHONIOENCODING": "cp437"}, errors="replace").status == 0


def test_the_app_serves_a_game():
    with start_town("play --port 0 --no-browser", env={"PYTHONUNBUFFERED": "1"}) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            with httpx.Client(base_url=address, timeout=None, trust_env=False) as client:
                assert "<html" in client.get("/").text
                script = re.search(r'src="(.+?\.js)"', client.get("/").text)[1]
                assert "javascript" in client.get(script).headers["content-type"]
                assert finish(client, *start(client, "town66_solo-v0", 1))["result"]
        finally:
            server.kill()


def test_a_training_is_resumed_and_its_checkpoint_plays(tmp_path):
    config, run = tmp_path / "tiny.yaml", tmp_path / "町 run"
    config.write_text(json.dumps({"game": SOLO, "num_envs": 64, "evaluation": {"games": 50}}))
    for steps in 8192, 16384:
        done = town(f"train --resume --set total_timesteps={steps} --out", run, config)
        assert done.status == 0, done.err
    assert read_progress(run)[-1][STEPS] == 16384
    assert town_envs.evaluate(run, games=100).mean > 24
