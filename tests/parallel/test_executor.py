import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from town_envs.games import find_game
from town_envs.parallel.executor import open_executor
from town_envs.parallel.failures import is_mistake
from town_envs.system import progress


def test_a_script_needs_no_main_guard_and_its_workers_get_one_thread(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, sys, time\n"
        "from town_envs.parallel.executor import open_executor\n"
        "def work(n):\n"
        "    time.sleep(0.2 * (n == 0))\n"
        "    print('noise')\n"
        "    return n, os.environ['OMP_NUM_THREADS'], 'torch' in sys.modules\n"
        "with open_executor(2) as executor:\n"
        "    print(executor.map(work, range(3)), os.environ['OMP_NUM_THREADS'])\n"
    )
    environment = os.environ | {"OMP_NUM_THREADS": "4"}
    printed = subprocess.check_output([sys.executable, script], env=environment, text=True)
    assert printed == f"{[(n, '1', False) for n in range(3)]} 4\n"


def test_an_error_ends_the_run_at_once_and_leaves_no_worker(tmp_path):
    def work(chunk):
        (tmp_path / str(os.getpid())).touch()
        if chunk == 0:
            raise ValueError("a bad chunk")
        time.sleep(600)

    began = time.monotonic()
    with pytest.raises(ValueError, match="a bad chunk"), open_executor(2) as executor:
        executor.map(work, range(4))
    assert time.monotonic() - began < 120
    assert not any(psutil.pid_exists(int(path.name)) for path in tmp_path.iterdir())


def test_what_goes_wrong_in_a_worker_comes_back_as_what_it_was():
    class OddError(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def odd(chunk):
        raise OddError(1, 2)

    with open_executor(2) as executor:
        with pytest.raises(RuntimeError, match="OddError: 1 and 2") as raised:
            executor.map(odd, [0])
        assert "in odd" in str(raised.value.__cause__)
        with pytest.raises(RuntimeError, match="SystemExit: 0"):
            executor.map(sys.exit, [0])
        for function, is_refusal in (int, False), (find_game, True):
            with pytest.raises(ValueError, match="chess") as raised:
                executor.map(function, ["chess"])
            assert is_mistake(raised.value) == is_refusal
        with pytest.raises(OSError, match="worker process died"):
            executor.map(os._exit, [1])


def test_what_cannot_be_pickled_runs_here_and_is_refused_for_workers():
    lock = threading.Lock()
    with open_executor() as executor:
        assert executor.map(lambda chunk: lock.locked(), [0]) == [False]
    with pytest.raises(ValueError, match="cannot be sent"), open_executor(2) as executor:
        executor.map(lambda chunk: lock.locked(), [0])


@pytest.mark.parametrize("quiet", [False, True])
def test_long_runs_show_an_estimate_on_standard_error_unless_quiet(quiet, monkeypatch, capsys):
    monkeypatch.setattr(progress, "FIRST_LINE_AFTER", 0)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    with open_executor(quiet=quiet) as executor:
        executor.map(abs, range(4), label="[red]a")
    out, err = capsys.readouterr()
    assert out == ""
    lines = ["[red]a: 25% after 0:00:00", "[red]a: 50% after 0:00:00, about 0:00:00 left"]
    assert err.splitlines()[:2] == ([] if quiet else lines)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cluster": "127.0.0.1"}, "tcp://HOST:PORT"),
        ({"cluster": "tcp://127.0.0.1:99999"}, "tcp://HOST:PORT"),
        ({"cluster": ""}, "tcp://HOST:PORT"),
        ({"cluster": "", "workers": 2}, "not both"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message), open_executor(**settings):
        pass


GRACEFUL = """
import pathlib, signal, sys, time
from town_envs.parallel.executor import open_executor
from town_envs.parallel.processes import Interrupted

def work(chunk):
    if chunk == 0:
        return "at once"
    requests = []
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda number, _: requests.append(number))
    pathlib.Path(f"begun-{chunk}").touch()
    while not requests:
        time.sleep(0.01)
    time.sleep(0.3)
    return f"saved after {requests.count(signal.SIGINT)}"

try:
    with open_executor(2, graceful=True, quiet=True) as executor:
        for finished in executor.as_finished(work, range(6)):
            print(*finished, flush=True)
except Interrupted as stop:
    sys.exit(stop.signal_number)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("send", "number"), [("killpg", signal.SIGINT), ("kill", signal.SIGTERM)])
def test_graceful_workers_are_asked_once_to_stop_and_are_waited_for(send, number, tmp_path):
    settings = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", GRACEFUL], cwd=tmp_path, **settings) as run:
        assert run.stdout.readline() == "0 at once\n"
        while len(list(tmp_path.glob("begun-*"))) < 2 and run.poll() is None:
            time.sleep(0.02)
        getattr(os, send)(run.pid, number)
        assert sorted(run.stdout) == ["1 saved after 1\n", "2 saved after 1\n"]
    assert run.returncode == number


@pytest.mark.slow
def test_a_worker_that_grows_is_not_replaced():
    def grow(chunk):
        if chunk == 1:
            sys.ballast = b"x" * 400_000_000  # loky's own limit is 300 MB.
        time.sleep(0.6 * (chunk < 8))  # It looks once a second.
        return os.getpid()

    with open_executor(2, quiet=True) as executor:
        executor.map(lambda _: time.sleep(0.2), range(4))
        assert len(set(executor.map(grow, range(16)))) <= 2
