"""The table's server, without a browser."""

import json
import mimetypes
import re
import socket

import numpy as np
import pytest
from starlette.testclient import TestClient

from tests.support.commands import town
from tests.support.sample_games import random_record
from town_envs.agents import make_agent
from town_envs.api.single.base import ONLY_ROW
from town_envs.arena.balance.recommended import recommended_rulesets
from town_envs.core.game import Game
from town_envs.games import find_game
from town_envs.games.tiles.ui.artwork import SHAPES
from town_envs.pictures import scenes
from town_envs.play import app as game_app
from town_envs.play.frames import frame
from town_envs.play.menu import Menu
from town_envs.play.replay import replay_app
from town_envs.play.running_game import RunningGame
from town_envs.records import Record

ADDRESS = "http://127.0.0.1:8066"
LADDER = ["random", "greedy", "search"]


def ladder_only(name, ruleset):
    if name not in LADDER:
        raise ValueError(f"no {name} here")
    return make_agent(name)


def setup(game="town66-v0", players=2, **changes):
    opponents = ["random"] * (players - 1)
    return {
        "game": game,
        "players": players,
        "seat": 0,
        "opponents": opponents,
        "name": "",
    } | changes


def client_of(menu):
    return TestClient(game_app.GameApp(menu, seed=0).app(), base_url=ADDRESS)


@pytest.fixture
def client():
    with client_of(Menu(ladder_only)) as opened:
        yield opened


def start(client, *arguments, **changes):
    shown = client.post("/api/games", json=setup(*arguments, **changes)).json()
    return f"/api/games/{shown.pop('id')}", shown


def finish(client, game, shown):
    while not shown["result"]:
        turn = {"turn": shown["turn"]}
        if shown["choices"]:
            move = turn | {"move": shown["choices"][0]["move"]}
            shown = client.post(f"{game}/move", json=move).json()
        else:
            shown = client.post(f"{game}/advance", json=turn).json()
    return shown


@pytest.mark.parametrize(
    ("name", "players"), [("town66-v0", 4), ("town66_solo-v0", 1), ("town_builders-v0", 3)]
)
def test_a_game_ends_in_a_record_of_it(client, name, players):
    game, shown = start(client, name, players, seat=players - 1, name="Ada")
    assert "only after the game" in client.get(f"{game}/record").json()["error"]
    shown = finish(client, game, shown)
    record = Record.from_json(client.get(f"{game}/record").content)
    assert record.players == ["random-v0"] * (players - 1) + ["Ada"]
    assert len(record.moves) == shown["turn"] == len(shown["log"])
    assert list(map(str, record.result["scores"])) in dict(shown["result"]["outcome"]).values()


def last_frame(record):
    return frame(record, len(record.moves), None, record.players)


def test_town_builders_points_add_up_and_a_tie_break_is_shown_for_level_seats_only():
    games_with_a_tie = 0
    for seed in range(12):
        bonus = ("all_tied", "max_only")[seed % 2]
        record = random_record("town_builders", seed, num_players=3 + seed % 3, colour_bonus=bonus)
        scores, result = record.result["scores"], last_frame(record)["result"]
        figures = [[int(entry.split()[0]) for entry in entries] for _, entries in result["parts"]]
        assert np.sum(figures, axis=0).tolist() == scores
        assert figures[0] == list(range(len(scores)))
        if len(set(scores)) == len(scores):
            assert result["tie_break"] is None
            continue
        games_with_a_tie += 1
        title, entries = result["tie_break"]
        assert title == "Tie-break: cubes in hand"
        for score, entry, player in zip(
            scores, entries, record.positions[-1]["players"], strict=True
        ):
            assert entry.split()[0] == (str(player["hand"]) if scores.count(score) > 1 else "–")
    assert 0 < games_with_a_tie < 12


@pytest.mark.parametrize("options", [{}, {"start_cubes": 0}, {"start_cubes": 1}], ids=str)
def test_every_step_that_a_turn_skips_is_explained(options):
    skills = {"architect": "extend", "broker": "move", "lobbyist": "swap"}
    skipped = 0
    for seed in range(10):
        record = random_record("town_builders", seed, **options)
        events, turn_began = last_frame(record)["events"], 0
        for number, move in enumerate(record.moves):
            if not move.name.startswith("take"):
                continue
            verbs = {each.name.split()[0] for each in record.moves[turn_began:number]}
            told = str(events[turn_began : number + 1])
            character = record.positions[turn_began]["players"][move.seat]["character"]
            is_skipped = character in skills and skills[character] not in verbs
            assert (f"skipped the {character}" in told) == is_skipped
            assert ("could not invest" in told) == ("invest" not in verbs)
            skipped, turn_began = skipped + is_skipped, number + 1
    assert skipped


@pytest.mark.parametrize(("game", "players"), [("town66-v0", 3), ("town66_solo-v0", 1)])
def test_nothing_that_is_sent_depends_on_what_is_hidden(game, players):
    running = RunningGame(Menu(ladder_only), setup(game, players), np.uint64(1))
    so_far, reshuffled = running._game, 0

    def sent():
        shown = running.shown()
        return shown, shown["choices"] and running.hint(shown["turn"], "greedy")

    while not running.is_over:
        (shown, hint), real = sent(), so_far.states.records.copy()
        so_far.states.resample(ONLY_ROW, np.array([shown["turn"]], np.uint64), ONLY_ROW)
        position, so_far.positions[-1] = so_far.positions[-1], so_far.states.position(0)
        reshuffled += position != so_far.positions[-1]
        assert sent() == (shown, hint)
        so_far.states.records[:], so_far.positions[-1] = real, position
        if hint:
            running.move(shown["turn"], hint["moves"][0])
        else:
            running.advance(shown["turn"])
    assert reshuffled > 10


def test_the_log_tells_only_the_colours_of_another_seats_tiles():
    shapes, verbs = "|".join(shape for shape, *_ in SHAPES.values()), set()
    for seed in range(8):
        record = random_record("town66", seed, num_players=3)
        for before, move, after in zip(
            record.positions, record.moves, record.positions[1:], strict=False
        ):
            verb, *named = move.name.split()
            own, other = (
                scenes.report(record.ruleset, before, move.name, after, seat % 3)
                for seat in (move.seat, move.seat + 1)
            )
            public = named[:1] if verb == "place" else []
            assert re.findall(r"[A-F]\d", str(other)) == public
            assert len(re.findall(shapes, other.words)) == len(public)
            assert all(tile in own.words for tile in named[:1] + move.draws)
            verbs.add(verb)
    assert {"exchange", "discard"} <= verbs


def test_a_stale_or_doubled_click_changes_nothing(client):
    game, shown = start(client, "town66_solo-v0", 1)
    move = {"turn": 0, "move": shown["choices"][0]["move"]}
    after = client.post(f"{game}/move", json=move).json()
    late = {"turn": 0, "move": after["choices"][0]["move"]}
    assert client.post(f"{game}/move", json=move).json() == after
    for request, body in [("move", late), ("advance", {"turn": 1})]:
        assert client.post(f"{game}/{request}", json=body).json() == after | {"stale": True}
    assert client.get(game).json() == after


def test_a_person_cannot_try_moves_for_another_seat(client):
    game, shown = start(client, seat=1)
    for request, body in [("move", {"move": "keep"}), ("hint", {"agent": "greedy"})]:
        answer = client.post(f"{game}/{request}", json={"turn": 0} | body)
        assert answer.json() == shown | {"stale": True}


def test_an_opponent_plays_the_same_deal_once_a_solo_game_is_over(client):
    game, shown = start(client, "town66_solo-v0", 1)
    assert client.post(f"{game}/same_deal", json={"agent": "greedy"}).status_code == 400
    finish(client, game, shown)
    opponent = client.post(f"{game}/same_deal", json={"agent": "greedy"}).json()
    stacks = Record.from_json(client.get(f"{game}/record").content).positions[0]["stacks"]
    for _, words in opponent["log"]:
        if placed := re.match(r"placed .*\((..)\)", words):
            next(stack for stack in stacks if stack[:1] == [placed[1]]).pop(0)
    assert opponent["result"]["headline"] == f"greedy scored {36 - sum(map(len, stacks))}."


@pytest.mark.parametrize(
    "changes",
    [
        {"game": "chess"},
        {"game": ["town66-v0"]},
        {"players": 5},
        {"seat": 2},
        {"name": "x" * 41},
        {"opponents": []},
        *({"opponents": [name]} for name in ("ppo", "search:9", "runs/mine", "my:player", {})),
    ],
    ids=str,
)
def test_only_what_is_on_the_menu_can_be_asked_for(client, changes):
    answer = client.post("/api/games", json=setup() | changes)
    assert answer.status_code == 400
    assert "must" in answer.json()["error"] or "at most" in answer.json()["error"]


def test_bad_requests_are_refused_and_change_nothing(client):
    game, shown = start(client)
    as_json = {"content-type": "application/json"}
    for content, headers, status in [
        (json.dumps({"turn": 0, "move": "keep"}), as_json, 400),
        (json.dumps({"turn": 0}), as_json, 400),
        ("[" * 4000, as_json, 400),
        (" " * 5000, as_json, 413),
        (iter([b" " * 3000] * 2), as_json, 413),
        ("{}", {"content-type": "text/plain"}, 415),
    ]:
        assert client.post(f"{game}/move", content=content, headers=headers).status_code == status
    assert client.get(game).json() == shown


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:8066", "origin": "http://localhost:8066"}, 200),
        ({"host": "elsewhere.invalid:8066"}, 403),
        ({"host": "127.0.0.1.elsewhere.invalid"}, 403),
        ({"origin": "http://elsewhere.invalid"}, 403),
        ({"origin": "http://127.0.0.1:9"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
    ],
    ids=str,
)
def test_only_the_servers_own_page_is_answered(client, headers, status):
    assert client.get("/", headers=headers).status_code == status
    assert client.post("/api/games", json=setup(), headers=headers).status_code == status


def test_another_page_may_link_to_the_game_and_do_no_more(client):
    game, _ = start(client)
    link = {
        "sec-fetch-site": "cross-site",
        "sec-fetch-mode": "navigate",
        "sec-fetch-dest": "document",
    }
    assert client.get("/", headers=link).status_code == 200
    refused = [
        client.get(game, headers=link),
        client.get("/api/menu", headers=link),
        client.post("/api/games", json=setup(), headers=link),
        client.get("/", headers=link | {"sec-fetch-dest": "iframe"}),
        client.get("/", headers=link | {"host": "elsewhere.invalid"}),
    ]
    assert {answer.status_code for answer in refused} == {403}


def test_the_pages_files_have_their_types_whatever_the_system_says(client, monkeypatch):
    mimetypes.init()
    types = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
    for suffix in (*types, ".html"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    page = client.get("/")
    assert page.headers["content-type"].startswith("text/html")
    files = re.findall(r'"(/page/\w+(\.\w+))"', page.text)
    assert {suffix for _, suffix in files} == set(types)
    for path, suffix in files:
        assert client.get(path).headers["content-type"].startswith(types[suffix])
    assert client.get("/page/missing.js").status_code == 404


def test_a_full_server_drops_a_finished_game_and_then_the_longest_idle(client, monkeypatch):
    monkeypatch.setattr(game_app, "MAX_GAMES", 3)
    (oldest, _), (idle, _), (finished, shown) = (start(client) for _ in range(3))
    finish(client, finished, shown)
    start(client)
    assert [client.get(game).status_code for game in (finished, idle, oldest)] == [404, 200, 200]
    client.get(idle), client.get(oldest), start(client), start(client)
    assert [client.get(game).status_code for game in (idle, oldest)] == [404, 200]


def test_checkpoints_are_offered_where_they_fit_and_their_paths_stay_private():
    unusual = find_game("town66_solo").ruleset(flips=5)

    def resolve(name, ruleset):
        if name != "runs/private" or ruleset != unusual:
            return ladder_only(name, ruleset)
        agent = make_agent("greedy")
        agent.name = name
        return agent

    variants = {"five flips": unusual, "usual": find_game("town66").ruleset(num_players=3)}
    client = client_of(Menu(resolve, {"checkpoint 1": "runs/private"}, variants))
    answer = client.get("/api/menu")
    assert {game["title"]: game["agents"] for game in answer.json()} == {
        "TOWN66": dict.fromkeys("234", LADDER),
        "TOWN66 solo": {"1": LADDER},
        "Town Builders": dict.fromkeys("345", LADDER),
        "TOWN66 solo (five flips)": {"1": [*LADDER, "checkpoint 1"]},
    }
    game, shown = start(client, answer.json()[-1]["id"], 1)
    finish(client, game, shown)
    opponent = client.post(f"{game}/same_deal", json={"agent": "checkpoint 1"})
    assert "5 flips" in opponent.text
    assert "private" not in answer.text + opponent.text


def test_the_recommended_rules_may_differ_by_player_count():
    game = find_game("town_builders")
    rules = {
        3: game.ruleset(last_round="finish", start_vp=[0, 2, 5]),
        5: game.ruleset(num_players=5, start_cubes=3),
    }
    client = client_of(Menu(ladder_only, recommended=rules))
    offer = client.get("/api/menu").json()[-1]
    assert offer["title"] == "Town Builders (recommended rules)"
    assert set(offer["changes"]["3"]) == {
        "the last round is played out",
        "the seats start with 0, 2, 5 points",
    }
    assert offer["changes"]["5"] == ["each seat starts with 3 cubes in hand"]
    assert client.post("/api/games", json=setup(offer["id"], 4)).status_code == 400
    game, shown = start(client, offer["id"], 3)
    assert "start with 0, 2, 5 points" in shown["rules"]["The aim"]
    assert "round is then played out" in shown["rules"]["The end"]
    finish(client, game, shown)
    assert Record.from_json(client.get(f"{game}/record").content).ruleset == rules[3]


def test_a_drawing_and_its_wording_need_none_of_their_optional_parts(client, monkeypatch):
    for name in "drawing.draw_narrow", "wording.events", "wording.warning":
        monkeypatch.delattr(f"town_envs.games.town_builders.ui.{name}")
    _, shown = start(client, "town_builders-v0", 3)
    assert shown["narrow"]["picture"] == shown["picture"]
    assert (shown["events"], shown["warning"]) == ([[]], "")


def test_a_game_without_a_drawing_is_not_offered(monkeypatch):
    monkeypatch.setattr(
        Game, "has_module", lambda game, name: (game.name, name) != ("town66", "drawing")
    )
    assert [game["id"] for game in Menu(ladder_only).listing()] == [
        "town66_solo-v0",
        "town_builders-v0",
    ]


def test_a_replay_shows_any_moment_from_any_seat():
    record = random_record("town66")
    client = TestClient(replay_app(record), base_url=ADDRESS)
    path = f"/api/records/{client.get('/api/opening').json()['id']}/frame"
    for seat in None, 0, 1:
        spots = client.post(path, json={"turn": 5, "seat": seat}).json()["spots"]
        hands = record.positions[5]["hands"]
        seen = hands[0] + hands[1] if seat is None else hands[seat]
        assert [name[5:] for name in spots if name.startswith("tile")] == seen
    assert client.post(path, json={"turn": 999, "seat": 0}).status_code == 400


def test_a_port_in_use_gets_a_clear_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, error = town("play --no-browser --port", taken.getsockname()[1])
    assert status == 2
    assert "it is in use. Choose another with --port" in error


def test_every_changed_option_is_told_in_words():
    def told(game, **options):
        return "; ".join(scenes.changes(find_game(game).ruleset(**options)))

    assert scenes.changes(recommended_rulesets()[5]) == ["the banker invests 3 and has no skill"]
    assert told("town66", history=8, num_players=3) == ""
    others = {"max_exchanges": 1, "draw_after_last_tile": False, "reward": "win", "flips": 0}
    others |= {"start_cubes": 3, "row_slots": [1] * 5, "row_vp": [2] * 5, "colours": 4}
    others |= {"colour_bonus": "max_only", "start_vp": [0] * 5, "last_round": "finish"}
    others["characters"] = [{"name": name, "invest": 2, "skill": "same_town"} for name in "abcd"]
    not_rules = {"num_players", "history", "observe_rules"}
    for game in "town66", "town66_solo", "town_builders":
        for name in find_game(game).ruleset().option_values().keys() - not_rules:
            words = told(game, **{name: others[name]})
            assert words and not re.search(r"[_=\[]", words)


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("seats", [3, 4, 5])
def test_a_picture_tells_starting_points_from_earned_ones(seats, narrow):
    record = random_record("town_builders", num_players=seats)
    picture = scenes.picture(record.ruleset, record.positions[0], 0, narrow=narrow).svg()
    for seat in range(1, seats):
        assert f"{seat} start + 0 skills + 0 towns + 0 bonus" in picture
