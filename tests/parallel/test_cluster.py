"""A real Dask scheduler and two worker processes, all on 127.0.0.1."""

import json
import os
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import town_envs
import town_training
from tests.project.test_examples import EXAMPLES
from tests.support.clusters import local_cluster
from tests.support.commands import town_process
from town_envs.parallel.executor import open_executor
from town_training.exploiting import sizes

pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


@pytest.fixture
def cluster():
    with local_cluster(threads_per_worker=1) as started:
        yield started


def test_a_cluster_gives_the_local_results(cluster, tmp_path):
    address = cluster.scheduler_address
    for run in (
        lambda **where: town_envs.evaluate("greedy", "town66", games=400, num_players=3, **where),
        lambda **where: town_envs.tournament(["random", "greedy"], "town66", games=300, **where),
        lambda **where: town_envs.benchmark("search:4", deals=300, **where),
    ):
        assert run(cluster=address) == run()

    with pytest.raises(ValueError, match=r"game \d+, move 1: action \d+ is illegal"):
        town_envs.benchmark(lambda _, masks: masks.argmin(axis=1), deals=200, cluster=address)

    # The workers cannot import from this folder, so its modules must travel to them.
    (tmp_path / "weights.py").write_text("def best(masks): return masks.argmax(axis=1)")
    (tmp_path / "mine.py").write_text("import weights\npolicy = lambda _, m: weights.best(m)")
    arguments = "eval", "mine:policy", "--game", "town66", "--games", "200", "--json"
    remote = town_process(*arguments, "--cluster", address, "--record", "games", cwd=tmp_path)
    assert remote.status == 0, remote.err
    assert json.loads(remote.out) == json.loads(town_process(*arguments, cwd=tmp_path).out)
    assert len(list((tmp_path / "games").iterdir())) == 200


def test_a_cluster_exploits_an_agent_as_this_machine_does(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("town_training.exploiting.attempts._QUICK_AGENTS", ("greedy",))
    monkeypatch.setattr("town_training.exploiting.attempts._SEARCHING_AGENTS", ())
    monkeypatch.setattr(sizes, "FAST_TARGET", sizes.SLOW_TARGET)
    far, near = (
        town_training.exploit(
            "random", "town66", steps=0, games=6, out=tmp_path / name, cluster=address
        )
        for name, address in (("far", cluster.scheduler_address), ("near", None))
    )
    assert (far.mean, far.attempts) == (near.mean, near.attempts)
    assert [one.method for one in far.attempts] == ["greedy", "search"]


def test_imported_modules_travel_and_are_never_stale(cluster, tmp_path):
    shutil.copytree(EXAMPLES / "nim", tmp_path / "nim")
    command = "eval mine --import my_code --game nim --against random --games 200 --json"
    away = f"{command} --cluster {cluster.scheduler_address}"
    results = []
    for choice in "masks.argmax(1)", "masks.cumsum(1).argmax(1)":
        (tmp_path / "my_code.py").write_text(
            "import nim, town_envs\n"
            f"def policy(observations, masks): return {choice}\n"
            "town_envs.register_agent('mine', lambda seed: policy)\n"
        )
        results.append(town_process(away, cwd=tmp_path))
        assert results[-1].status == 0, results[-1].err
    assert results[0].out != results[1].out == town_process(command, cwd=tmp_path).out

    with (tmp_path / "nim" / "rules.py").open("a") as rules:
        rules.write("# edited\n")
    status, _, err = town_process(away, cwd=tmp_path)
    assert status == 2 and "nim has changed" in err


def test_a_registered_algorithm_trains_on_a_cluster_as_it_does_here(cluster, tmp_path):
    from tests.support.short_runs import stored

    for name in "dqn.py", "dqn.yaml":
        shutil.copy(EXAMPLES / "algorithms" / name, tmp_path)
    brief = "--set total_timesteps=100 --set dqn.buffer_size=1e3 --set evaluation.games=2"
    for where in f"--out far --cluster {cluster.scheduler_address}", "--out near":
        done = town_process(f"train dqn.yaml --import dqn --seeds 0 {brief} {where}", cwd=tmp_path)
        assert done.status == 0, done.err
    assert stored(tmp_path / "far/seed_0") == stored(tmp_path / "near/seed_0")


def test_seeds_trained_on_a_cluster_come_back_as_the_local_runs(cluster, tmp_path):
    from tests.support.short_runs import TINY, short_run, stored

    short_run(tmp_path / "start", "town66_solo")
    config = TINY | {"game": "town66_solo", "start_from": "start"}  # The workers are elsewhere.
    (tmp_path / "tiny.yaml").write_text(json.dumps(config))
    for out, where in (
        ("away", ["--cluster", cluster.scheduler_address]),
        ("here", ["--workers", "2"]),
    ):
        finished = town_process(
            "train", "tiny", "--seeds", "1,2", "--out", out, *where, cwd=tmp_path
        )
        assert finished.status == 0, finished.err
    for seed in "seed_1", "seed_2":
        assert stored(tmp_path / "away" / seed) == stored(tmp_path / "here" / seed)


def test_a_checkpoint_travels_to_workers_that_cannot_read_it(cluster, tmp_path):
    pytest.importorskip("sb3_contrib")
    config = {"game": "town66_solo", "total_timesteps": 512, "num_envs": 32}
    run = town_training.train(config, out=tmp_path / "run", quiet=True)
    agent = town_training.load_agent(run, sample=True)
    shutil.rmtree(run)
    remote = town_envs.benchmark(agent, deals=200, cluster=cluster.scheduler_address)
    assert remote == town_envs.benchmark(agent, deals=200)


def test_killing_a_worker_halfway_changes_nothing(cluster, tmp_path):
    chunks, stuck = 12, tmp_path / "stuck"

    def first_legal(observations, masks):
        return masks.argmax(axis=1)

    def hangs_once_halfway(observations, masks):
        if masks.sum() == 3 * len(masks) == 300:  # A chunk's first move
            (tmp_path / f"begun-{os.getpid()}-{time.monotonic_ns()}").touch()
            if len(list(tmp_path.glob("begun-*"))) > chunks // 2:
                try:
                    stuck.symlink_to(str(os.getpid()))
                    time.sleep(120)
                except FileExistsError:
                    pass
        return first_legal(observations, masks)

    settings = {"deals": 100 * chunks, "quiet": True}
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(
            town_envs.benchmark, hangs_once_halfway, cluster=cluster.scheduler_address, **settings
        )
        while not stuck.is_symlink() and not running.done():
            time.sleep(0.05)
        victim = int(os.readlink(stuck))
        assert victim in [nanny.pid for nanny in cluster.workers.values()]
        psutil.Process(victim).kill()
        scores = running.result(timeout=100).scores
    assert scores == town_envs.benchmark(first_legal, **settings).scores
    assert len(list(tmp_path.glob("begun-*"))) > chunks


def test_a_scheduler_that_goes_away_is_reported(cluster, tmp_path):
    def waits(observations, masks):
        (tmp_path / "begun").touch()
        time.sleep(3)
        return masks.argmax(axis=1)

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(town_envs.benchmark, waits, cluster=cluster.scheduler_address)
        while not (tmp_path / "begun").exists() and not running.done():
            time.sleep(0.05)
        cluster.close()
        with pytest.raises(ConnectionError, match="went away"):
            running.result(timeout=60)


def test_an_unreachable_scheduler_gets_a_clear_error_within_seconds():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        began = time.monotonic()
        with pytest.raises(ConnectionError, match=f"no Dask scheduler answered at {address}"):
            town_envs.benchmark("random", cluster=address)
        assert time.monotonic() - began < 15
        finished = town_process("benchmark", "random", "--cluster", address)
    assert finished.status == 2
    assert finished.err == f"error: no Dask scheduler answered at {address} within 5 seconds\n"


def test_a_few_chunks_are_shared_among_the_workers(cluster):
    ballast = os.urandom(5_000_000)

    def work(_):
        time.sleep(0.3)
        return os.getpid(), len(ballast)

    with open_executor(cluster=cluster.scheduler_address, quiet=True) as executor:
        assert len(set(executor.map(work, range(2)))) == 2


def test_tls_without_certificates_is_explained():
    status, _, err = town_process("eval random --game town66 --cluster tls://127.0.0.1:9")
    assert status == 2 and "distributed.comm.tls" in err
