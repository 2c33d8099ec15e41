"""An interrupted benchmark continues, and ends with the entry that it would have written."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest

import town_envs
from tests.support.commands import town
from town_envs.agents import registry
from town_envs.arena.benchmark import unfinished


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Line:
    """Counts the calls of a player, and fails on the one that is named."""

    def __init__(self, fails_at=None):
        self.calls, self.fails_at = 0, fails_at

    def __call__(self):
        self.calls += 1
        if self.calls == self.fails_at:
            raise ConnectionError("the line is down")

    def __deepcopy__(self, memo):
        return self


def text(line):
    def complete(prompt):
        line()
        legal = prompt.partition("Your legal moves:\n")[2].splitlines()
        return f"Answer: {legal[0]}" if len(prompt) % 5 else "I pass."

    return town_envs.text_player(complete, retries=0, threads=1)


def sampling(line):
    def function(observations, action_masks):
        line()
        return (np.random.random(action_masks.shape) * action_masks).argmax(axis=1)

    return function


class Counting:
    """Its moves depend on how many it has made in this game."""

    def __init__(self, line):
        self.line = line

    def reset(self, seed):
        self.made = 0

    def act(self, env):
        self.line()
        self.made, legal = self.made + 1, list(env.legal_moves())
        return legal[self.made % len(legal)]


class Watching(Counting):
    def watch(self, seat, move):
        self.made += len(move)


def entry_of(player, game, deals, file, **settings):
    town_envs.benchmark(player, game, deals=deals, entry=file, **settings)
    return json.loads(Path(file).read_text()) | {"seconds_per_game": None}


@pytest.mark.parametrize(
    ("make", "game", "deals", "share_asked_again"),
    [
        (text, "town66_solo", 6, 0.04),
        (text, "town66", 2, 0.1),
        (Counting, "town66_solo", 30, 0.25),
        (Watching, "town66_solo", 60, 0.9),
        (sampling, "town66_solo", 600, 0.4),
        (sampling, "town66", 100, 0.4),
    ],
)
def test_an_error_on_the_last_call_loses_little(make, game, deals, share_asked_again):
    whole, again = Line(), Line()
    expected = entry_of(make(whole), game, deals, "whole.json")
    with pytest.raises(ConnectionError):
        entry_of(make(Line(fails_at=whole.calls)), game, deals, "e.json")
    assert entry_of(make(again), game, deals, "e.json") == expected
    assert again.calls <= share_asked_again * whole.calls
    assert sorted(os.listdir()) == ["e.json", "whole.json"]


def test_a_language_model_that_fails_again_and_again_gets_there():
    expected, failures = entry_of(text(Line()), "town66_solo", 4, "whole.json"), 0
    while not Path("e.json").exists():
        try:
            found = entry_of(text(Line(fails_at=20)), "town66_solo", 4, "e.json")
        except ConnectionError:
            failures += 1
            assert failures < 10
    assert failures > 2 and found == expected and expected["forced_moves"] > 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_continues_after_a_signal(number, monkeypatch):
    def signalling():
        line()
        if line.calls == 50:
            os.kill(os.getpid(), number)

    line = Line()
    monkeypatch.setattr(registry, "_registered", {"model": lambda seed: text(signalling)})
    assert town("benchmark model --deals 3 --entry e.json").status == 128 + number
    finished = town("benchmark model --deals 3 --entry e.json")
    assert finished.status == 0 and "continuing from the 48 moves" in finished.err
    assert line.calls == 2 + sum(map(len, json.loads(Path("e.json").read_text())["moves"]))


def test_moves_are_on_disk_before_any_error_so_that_a_kill_loses_few(monkeypatch):
    monkeypatch.setattr(unfinished, "SECONDS_BETWEEN_SAVES", 0)
    on_disk = []

    def looking():
        files = Path().glob("e.json.unfinished-*/*.json")
        on_disk.append(sum(len(json.loads(file.read_text())["moves"][0]) for file in files))

    entry_of(text(looking), "town66_solo", 1, "e.json")
    assert on_disk == list(range(len(on_disk)))


def test_games_are_never_mixed_with_those_of_other_code_or_another_seed(capsys):
    def mine(observations, action_masks):
        line()
        return (action_masks * weights).argmax(axis=1)

    line, weights = Line(fails_at=60), np.arange(1, 253)
    with pytest.raises(ConnectionError):
        entry_of(mine, "town66_solo", 300, "e.json")
    (kept,) = Path().glob("e.json.unfinished-*")
    assert entry_of(mine, "town66_solo", 300, "e.json", seed=1)["seed"] == 1 and kept.exists()
    weights = weights[::-1]
    assert entry_of(mine, "town66_solo", 300, "e.json") == entry_of(mine, "town66_solo", 300, "a")
    assert "plays other moves now" in capsys.readouterr().err and Path(f"{kept}.old").exists()


@pytest.mark.slow
def test_workers_keep_their_games_too():
    expected = entry_of(text(Line()), "town66_solo", 3, "whole.json")
    with pytest.raises(ConnectionError):
        entry_of(text(Line(fails_at=50)), "town66_solo", 3, "e.json", workers=2)
    again = Line()
    assert entry_of(text(again), "town66_solo", 3, "e.json") == expected
    assert again.calls == sum(map(len, expected["moves"])) - 48
