"""An agent's review of a game."""

import dataclasses
import re

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from starlette.testclient import TestClient

from tests.play.test_app import ADDRESS, client_of, finish, start
from tests.support.browser_agents import Plain, Watcher, first_legal, menu_with, slow, with_context
from tests.support.sample_games import random_game, random_record
from town_envs.api.single.base import ONLY_ROW
from town_envs.core.states import States
from town_envs.games import find_game
from town_envs.play import review, win_probability
from town_envs.play.chart import chart
from town_envs.play.replay import replay_app
from town_envs.records import GameSoFar, Record


@pytest.fixture(autouse=True)
def few_playouts(monkeypatch):
    monkeypatch.setattr(review, "PLAYOUTS", 16)
    monkeypatch.setattr(review, "PLAYOUTS_TO_CONFIRM", 128)


def reviewed(record, agent="greedy", seat=None, **guests):
    reviews = review.Reviews(menu_with(**guests), record)
    while (found := reviews.advance(agent, seat))["done"] < found["total"]:
        pass
    return found


def from_here(states, actions):
    game = GameSoFar.starting_at(states)
    for action in actions:
        game.play(game.states.action_name(0, action))
    return game.record(["someone"] * states.ruleset.num_players)


@pytest.mark.parametrize("agent", ["greedy", "mine"])
@pytest.mark.parametrize(("game", "options"), [("town66", {"num_players": 3}), ("town66_solo", {})])
def test_a_move_is_judged_only_on_what_its_seat_could_see(game, options, agent):
    reshuffled = costly = others_noticed = 0
    for turn, (states, action) in enumerate(random_game(game, 2, **options)):
        if turn % 2 or turn > 20:
            continue
        seat, clone = int(states.to_move[0]), states.copies(ONLY_ROW)
        clone.resample(ONLY_ROW, np.array([turn], np.uint64))
        real, other = (
            reviewed(from_here(world, [action]), agent, mine=Plain()) for world in (states, clone)
        )
        assert (real["costliest"], real["agreed"]) == (other["costliest"], other["agreed"])
        assert real["values"][0][seat] == other["values"][0][seat]
        reshuffled += states.position(0) != clone.position(0)
        costly += len(real["costliest"])
        others_noticed += real["values"][0] != other["values"][0]
    assert reshuffled > 3
    assert costly or agent == "mine"
    assert others_noticed or game == "town66_solo"


def test_a_blunder_that_throws_away_a_certain_win_costs_all_of_it():
    states = States(find_game("town66").ruleset(), 1)
    position = {
        "game": "town66",
        "board": ["C4 . . . . .", *[". . . . . ."] * 5],
        "hands": [["C1", "C2"], ["A2"]],
        "out": [1],
        "to_move": 0,
        "phase": "discard",
        "exchanges": 0,
    }
    states.load(0, position, np.uint64(0))
    player = menu_with().loaded_agent("greedy", states.ruleset)
    keep, discard = (states.action_id(0, move) for move in ("keep", "discard C1"))
    # No green tile fits beside C4, so the seat retires next: with one tile it wins, with two not.
    assert win_probability.cost(states, keep, discard, player, 32, "test") == (1, 0)
    assert win_probability.cost(states, discard, keep, player, 32, "test") == (-1, 0)


@pytest.mark.parametrize("game", ["town66", "town66_solo", "town_builders"])
def test_a_review_charts_every_move_up_to_the_result_and_lists_the_costliest(game):
    record = random_record(game, 1)
    found, first = reviewed(record), np.array(record.result["ranks"]) == 0
    outcome = record.result["scores"] if game == "town66_solo" else first / first.sum()
    assert len(found["values"]) == len(record.positions)
    assert found["values"][-1] == pytest.approx(outcome)
    assert "?" not in found["chart"]
    costs = [move["cost"] for move in found["costliest"]]
    assert 0 < len(costs) <= review.MAX_REPORTED
    assert costs == sorted(costs, reverse=True)
    for move in found["costliest"]:
        assert move["played"]["move"] == record.moves[move["turn"]].name != move["advised"]["move"]
        assert move["cost"] > move["margin"]
    assert {move["seat"] for move in reviewed(record, seat=0)["costliest"]} <= {0}


def test_an_agent_finds_no_fault_with_its_own_game():
    game = GameSoFar(find_game("town66").ruleset(), random_record("town66").positions[0], 0)
    while game.to_move is not None:
        game.play(min(game.states.legal_moves(0).items())[1])
    found = reviewed(game.record(["a", "b"]), "mine", mine=first_legal)
    assert found["agreed"] == found["choices"] > 5
    assert found["costliest"] == []


@pytest.mark.parametrize(
    ("guest", "plays_out"),
    [(first_legal, True), *((each, False) for each in (slow, with_context, Plain(), Watcher()))],
)
def test_any_agent_reviews_and_one_too_slow_to_play_games_out_has_a_stand_in(guest, plays_out):
    found = reviewed(random_record("town66"), "mine", mine=guest)
    assert found["played_out_by"] == ("mine" if plays_out else "greedy")
    assert found["agreed"] < found["choices"]


def test_each_request_is_short_and_shows_progress(monkeypatch):
    monkeypatch.setattr(review, "SECONDS_A_REQUEST", 0)
    record = random_record("town66")
    unfinished = dataclasses.replace(
        record, moves=record.moves[:6], positions=record.positions[:7], result=None
    )
    client = TestClient(replay_app(unfinished, menu=menu_with()), base_url=ADDRESS)
    path = f"/api/records/{client.get('/api/opening').json()['id']}/review"
    wanted = {"agent": "greedy", "seat": None}
    done = [client.post(path, json=wanted).json()["done"] for _ in range(15)]
    assert done[:6] == [1, 2, 3, 4, 5, 6]
    assert done == sorted(done)
    assert done[-1] == 7 + review.MAX_CANDIDATES
    for wrong in {"agent": "runs/mine"}, {"agent": []}, {"seat": 2}:
        assert client.post(path, json=wanted | wrong).status_code == 400


def test_in_the_browser_a_review_waits_for_the_end_of_the_game():
    client = client_of(menu_with())
    game, shown = start(client)
    requests = {"review": {"agent": "greedy", "seat": 0}, "frame": {"turn": 0, "seat": 1}}
    for name, body in requests.items():
        assert "only after the game" in client.post(f"{game}/{name}", json=body).json()["error"]
    finish(client, game, shown)
    for name, body in requests.items():
        assert client.post(f"{game}/{name}", json=body).status_code == 200


def test_a_review_agrees_with_the_reviewers_own_hints():
    client = client_of(menu_with())
    game, shown = start(client, "town66_solo-v0", 1)
    while not shown["result"]:
        turn = {"turn": shown["turn"]}
        best = client.post(f"{game}/hint", json=turn | {"agent": "random"}).json()["moves"][0]
        shown = client.post(f"{game}/move", json=turn | {"move": best}).json()
    found = reviewed(Record.from_json(client.get(f"{game}/record").content), "random")
    assert found["agreed"] == found["choices"] > 5


def test_a_charts_markers_never_cover_one_another():
    drawn = chart([[0.5, 0.5]] * 101, 100, [(turn, 0) for turn in range(40, 45)], is_solo=False)
    centres = np.array(re.findall(r'<circle cx="(.+?)" cy="(.+?)"', drawn.svg()), float)
    assert len(centres) == 5 and pdist(centres).min() >= 16
