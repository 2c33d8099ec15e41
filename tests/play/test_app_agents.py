"""Any player at the table: as an opponent, as an adviser, and named on the command line."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.testclient import TestClient

from tests.play.test_app import ADDRESS, client_of, finish, start
from tests.support import browser_agents
from tests.support.browser_agents import Plain, Watcher, first_legal, menu_with, with_context
from tests.support.commands import town
from tests.support.paths import FIXTURES
from tests.support.sample_games import random_record
from town_envs.agents import registry
from town_envs.play import server, warming
from town_envs.records import Record

CHECKPOINT = FIXTURES / "format1" / "checkpoint"


@pytest.mark.parametrize("guest", [first_legal, with_context, Plain(), Watcher()])
def test_any_agent_opposes_advises_and_plays_the_same_deal(guest):
    client = client_of(menu_with(mine=guest))
    game, shown = start(client, opponents=["mine"])
    hint = client.post(f"{game}/hint", json={"turn": 0, "agent": "mine"}).json()
    assert hint["moves"][0] in [choice["move"] for choice in shown["choices"]]
    assert finish(client, game, shown)["result"]
    game, shown = start(client, "town66_solo-v0", 1)
    finish(client, game, shown)
    assert "mine scored" in client.post(f"{game}/same_deal", json={"agent": "mine"}).text


def test_a_watcher_in_each_seat_hears_what_that_seat_may_see_and_the_result():
    client = client_of(menu_with(mine=Watcher(diaries := [])))
    game, shown = start(client, players=3, opponents=["mine", "mine"])
    finish(client, game, shown)
    record = Record.from_json(client.get(f"{game}/record").content)
    public = record.ruleset.game.notation.move_seen_by_others
    assert any(public(move.name) != move.name for move in record.moves)
    for seat, (*diary, rewards) in zip((1, 2), diaries, strict=True):
        expected = [
            entry
            for mover, name, _ in record.moves
            for entry in (["act", (mover, name)] if mover == seat else [(mover, public(name))])
        ]
        assert diary == expected
        assert rewards == [1.0 - rank for rank in record.result["ranks"]]


def test_a_function_is_told_which_game_and_seat_it_decides_for():
    contexts = []

    def mine(observations, masks, context):
        contexts.append([values.item() for values in context])
        return masks.argmax(axis=1)

    client = client_of(menu_with(mine=mine))
    for seat in 0, 1:
        finish(client, *start(client, seat=seat, opponents=["mine"]))
    firsts = [(number, seat) for number, seat, is_first in contexts if is_first]
    assert [seat for _, seat in firsts] == [1, 0]
    assert len({number for number, _ in firsts}) == 2
    assert {(number, seat) for number, seat, _ in contexts} == set(firsts)


@pytest.mark.parametrize("fault", ["illegal", RuntimeError("secret"), SystemExit(0)], ids=repr)
def test_an_agent_that_fails_gives_nothing_away_and_can_be_asked_again(fault, caplog):
    faults = [fault]

    def mine(observations, masks):
        if not faults:
            return masks.argmax(axis=1)
        if faults.pop() == "illegal":
            return masks.argmin(axis=1)
        raise fault

    client = client_of(menu_with(mine=mine))
    game, _ = start(client, seat=1, opponents=["mine"])
    failed = client.post(f"{game}/advance", json={"turn": 0})
    assert failed.status_code == 500
    assert failed.json() == {"error": "mine failed, and the terminal says why"}
    assert "Traceback" in caplog.text
    assert client.post(f"{game}/advance", json={"turn": 0}).json()["turn"] == 1


def test_the_game_does_not_wait_for_an_agent_that_is_thinking():
    thinking, may_answer = threading.Semaphore(0), threading.Semaphore(0)

    def mine(observations, masks):
        thinking.release()
        assert may_answer.acquire(timeout=60)
        return masks.argmax(axis=1)

    with client_of(menu_with(mine=mine)) as client, ThreadPoolExecutor() as threads:
        game, shown = start(client)
        hint = threads.submit(client.post, f"{game}/hint", json={"turn": 0, "agent": "mine"})
        thinking.acquire()
        move = {"turn": 0, "move": shown["choices"][0]["move"]}
        assert client.post(f"{game}/move", json=move).json()["turn"] == 1
        may_answer.release()
        assert hint.result().status_code == 200

        game, shown = start(client, seat=1, opponents=["mine"])
        twice = [threads.submit(client.post, f"{game}/advance", json={"turn": 0}) for _ in "ab"]
        thinking.acquire()
        assert client.get(game).json() == shown
        may_answer.release()
        assert sorted("stale" in each.result().json() for each in twice) == [False, True]


def test_warming_up_asks_the_built_in_agents_and_not_a_users(monkeypatch):
    asked = []
    monkeypatch.setattr(
        warming.SeatedAgent, "top_k_actions", lambda it, _: asked.append(it.loaded_agent)
    )
    menu = menu_with(search=lambda *_: pytest.fail("a user's player was asked"))
    warming.warm_up(menu, menu.rulesets())
    assert [loaded_agent.label for loaded_agent in asked] == ["random"] * 3 + ["greedy"] * 3


@pytest.fixture
def served(monkeypatch):
    """Runs a command up to the point of serving, and gives its output and a client of its page."""
    apps = []
    monkeypatch.setattr(server, "serve", lambda app, *_, **__: apps.append(app))
    monkeypatch.setattr(warming, "warm_up_in_background", lambda *_: None)

    def run(*arguments):
        status, out, error = town(*arguments, "--port", 0)
        assert status == 0, error
        return out, TestClient(apps.pop(), base_url=ADDRESS)

    return run


def test_town_play_offers_agents_by_every_spelling(served, tmp_path):
    private = shutil.copytree(CHECKPOINT, tmp_path / "private")
    mine = f"{browser_agents.__name__}:Watcher"
    out, client = served("play", private, "search:9", f"expert:9@{private}", mine)
    answer = client.get("/api/menu")
    assert f"checkpoint 1: {private}" in out
    assert "private" not in answer.text
    games = {game["id"]: game for game in answer.json()}
    offered = {
        name for game in games.values() for names in game["agents"].values() for name in names
    }
    assert offered >= {"ppo", "expert", "checkpoint 1", "search:9", "expert:9@checkpoint 2", mine}
    assert all(games["town66-v0"]["about"][name] for name in offered)
    assert list(games["town_builders-v0-recommended"]["agents"]) == ["3", "4", "5"]
    game, shown = start(client, opponents=[mine])
    finish(client, game, shown)
    assert client.get(f"{game}/record").json()["players"] == ["human", mine]


def test_town_replay_offers_the_agents_named_as_reviewers(served, tmp_path):
    random_record("town66").save(tmp_path / "game.json")
    _, client = served(
        "replay", tmp_path / "game.json", mine := "tests.support.browser_agents:first_legal"
    )
    assert client.get("/api/opening").json()["agents"][-1] == mine


def test_a_registered_agent_that_cannot_be_made_is_named_with_the_cause(
    served, monkeypatch, tmp_path
):
    monkeypatch.setattr(registry, "_registered", {"mine": lambda _: (tmp_path / "lost").open()})
    random_record("town66").save(tmp_path / "game.json")
    out, client = served("replay", tmp_path / "game.json")
    assert "mine is not on the menu" in out and "lost" in out
    assert "mine" not in client.get("/api/opening").json()["agents"]


@pytest.mark.parametrize(
    "name", ["gredy", "runs/none", "tests.support.browser_agents:nobody", "search:0"]
)
def test_an_agent_that_cannot_be_had_stops_the_command_before_it_serves(name):
    status, out, error = town("play --no-browser --port 0", name)
    assert (status, out) == (2, "")
    assert error.startswith("error: ")
