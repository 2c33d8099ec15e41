"""A command that starts with SIGINT ignored, as a script's background job does, ignores it."""

import os
import signal

import pytest
from starlette.applications import Starlette

import town_envs
from tests.support.commands import town
from town_envs.parallel.executor import open_executor
from town_envs.play.server import web_server
from town_envs.system.signals import Interrupted


@pytest.fixture(autouse=True)
def in_the_background():
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 0), (signal.SIGTERM, 143)])
def test_a_command_stops_only_on_the_signal_that_is_not_ignored(number, status, monkeypatch):
    def signalling(observations, action_masks):
        os.kill(os.getpid(), number)
        return action_masks.argmax(axis=1)

    monkeypatch.setattr("town_envs.agents.registry._registered", {})
    town_envs.register_agent("signalling", lambda seed: signalling)
    assert town("eval signalling --game town66_solo --games 2").status == status


def test_the_browser_game_goes_on_serving():
    server = web_server(Starlette())
    server.handle_exit(signal.SIGINT, None)
    assert not server.should_exit
    server.handle_exit(signal.SIGTERM, None)
    assert server.should_exit


@pytest.mark.slow
def test_a_chunk_that_was_interrupted_in_its_worker_is_not_silently_left_out():
    def interrupted(chunk):
        raise KeyboardInterrupt

    with pytest.raises(Interrupted), open_executor(2, quiet=True) as executor:
        executor.map(interrupted, range(2))
