"""The threads of a batch."""

import contextlib
import gc
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import town_envs
from tests.support.batches import fresh, run
from tests.support.singles import every_game
from town_envs.games import find_game
from town_envs.jit import kernel
from town_envs.jit.atomic import atomic_add
from town_envs.jit.thread_pool import ThreadPool, _read, next_chunk


@every_game
def test_results_depend_neither_on_threads_nor_on_copy(game):
    expected = run(fresh(game, 401), 60)
    for settings in {"threads": 2}, {"threads": 3, "copy": False}:
        with fresh(game, 401, **settings) as games:
            assert run(games, 60) == expected


@pytest.mark.parametrize("dismiss", [lambda held: held[0].close(), list.clear])
def test_threads_start_and_end_with_their_batch(dismiss):
    before = set(threading.enumerate())
    held = [fresh("town66_solo", 512, threads=3)]
    run(held[0], 3)
    helpers = set(threading.enumerate()) - before
    assert len(helpers) == 2
    dismiss(held)
    gc.collect()
    for helper in helpers:
        helper.join(10)
        assert not helper.is_alive()


def test_two_threads_on_one_batch_take_turns():
    games, alone = fresh("town66", 512, threads=2), fresh("town66", 512)
    halves = np.arange(512) % 2 == 0, np.arange(512) % 2 == 1
    start = games.restore(games.snapshot())

    def play(half):
        step = start
        for _ in range(100):
            step = games.step(step.action_mask.argmax(axis=1), active=half)
            assert step.action_mask.any(axis=1).all()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(play, halves))
    step = start
    for _ in range(100):
        step = alone.step(step.action_mask.argmax(axis=1))
    assert np.array_equal(games.snapshot(), alone.snapshot())


@kernel
def _fussy(game):
    def fussy(job, faulty_thread, done, arrived):
        chunk = next_chunk(job, range(0))
        while chunk.stop:
            if job[2] == faulty_thread:
                atomic_add(arrived, 0, 1)
                raise AssertionError("a fault in the rules")
            while faulty_thread >= 0 and not _read(arrived, 0):
                pass
            for i in chunk:
                done[i] += 1
            chunk = next_chunk(job, chunk)

    return fussy


@pytest.mark.parametrize("faulty_thread", [0, 1, 2])
def test_an_error_in_any_thread_reaches_the_caller_and_the_crew_works_on(faulty_thread):
    pool, fussy = ThreadPool(3, 1000), _fussy(find_game("town66"))

    def job(faulty_thread):
        done = np.zeros(1000, np.int64)
        pool.run(fussy, faulty_thread, done, np.zeros(1, np.int64))
        return done

    assert (job(-1) == 1).all()
    with pytest.raises(AssertionError, match="a fault in the rules"):
        job(faulty_thread)
    assert (job(-1) == 1).all()


@contextlib.contextmanager
def stepped_by_another_thread():
    games, stop = town_envs.batch("town66", 4096, seed=0, threads=2), threading.Event()
    games.reset()

    def step_on():
        while not stop.is_set():
            games.reset(seed=0)
            games.step(games.sample_actions())

    with ThreadPoolExecutor(1) as pool:
        stepping = pool.submit(step_on)
        try:
            yield games
        finally:
            stop.set()
        stepping.result()


def states_between_steps():
    games = town_envs.batch("town66", 4096, seed=0)
    games.reset()
    before = games.state().tobytes()
    games.step(games.sample_actions())
    return {before, games.state().tobytes()}


def test_a_batch_pickled_during_a_step_is_one_that_was():
    real = states_between_steps()
    with stepped_by_another_thread() as games:
        for _ in range(30):
            assert pickle.loads(pickle.dumps(games)).state().tobytes() in real


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_child_forked_during_a_step_plays_on():
    def play_on():
        assert games.state().tobytes() in real
        games.step(games.sample_actions())

    real = states_between_steps()
    with stepped_by_another_thread() as games:
        for _ in range(8):
            child = multiprocessing.get_context("fork").Process(target=play_on, daemon=True)
            child.start()
            child.join(30)
            assert child.exitcode == 0
