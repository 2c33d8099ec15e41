import copy
import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.driving import GAMES, make_driver
from tests.support.paths import FIXTURES
from tests.support.sample_games import random_record
from town_envs.records import MAX_BYTES, Record

STORED = FIXTURES / "format1"


def fields_of(game):
    return json.loads(random_record(game).to_json())


@pytest.mark.parametrize("game", GAMES)
def test_a_saved_game_replays_exactly(game, tmp_path):
    table = make_driver(game).reset(seed=3)
    table.play(table.legal_moves()[-1])
    start, actions, positions = copy.deepcopy(table.env), [], [table.position()]
    while not table.is_over():
        move = table.legal_moves()[-1]
        actions.append(table.env.unwrapped.action_id(move))
        table.play(move)
        positions.append(table.position())
    Record.from_env(start, actions).save(tmp_path / "a game.json")
    record = Record.load(tmp_path / "a game.json")
    assert record.positions == positions
    assert record.result == {"scores": table.scores(), "ranks": table.ranks()}
    assert start.unwrapped.position() == positions[0]


def test_options_names_and_an_unfinished_game_are_kept():
    env = make_driver("town_builders", num_players=4, row_slots=[3, 1], row_vp=[0, 9]).reset(1).env
    names = ["Zoë", "<b>", "名前", ""]
    record = Record.from_env(env, list(env.legal_moves())[:1], names)
    assert Record.from_json(record.to_json()) == record
    assert (record.players, record.result, record.ruleset) == (names, None, env.ruleset)


def test_moves_list_what_they_drew():
    record = Record.load(STORED / "town66.json")
    counts = {(move.name.split()[0], len(move.draws)) for move in record.moves}
    assert {("place", 1), ("exchange", 3), ("keep", 0)} <= counts
    for move, after in zip(record.moves, record.positions[1:], strict=True):
        assert set(move.draws) <= set(after["hands"][move.seat])


@pytest.mark.parametrize("game", GAMES)
def test_stored_records_of_format_1_still_open(game):
    path = STORED / f"{game}.json"
    record, stored = Record.load(path), json.loads(path.read_text())
    assert stored["format"] == 1
    assert record.result == stored["result"] is not None
    assert [move.name for move in record.moves] == [move["move"] for move in stored["moves"]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_survives_a_windows_editor(encoding):
    record = random_record("town66")
    assert Record.from_json(record.to_json().replace("\n", "\r\n").encode(encoding)) == record


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"move": "place A1 5,5"}, "move 3 is wrong: move 'place A1 5,5' is illegal for seat 1"),
        ({"seat": 0}, "move 3 is wrong: it is seat 1's turn"),
        ({"draws": ["Z9"]}, "move 3 is wrong: place .* draws"),
        ({"daws": []}, "move 3 is wrong: .* did you mean 'draws'"),
    ],
)
def test_the_first_wrong_move_is_named(change, message):
    fields = fields_of("town66")
    fields["moves"][2] |= change
    fields["moves"][5]["move"] = "nonsense"
    with pytest.raises(ValueError, match=message):
        Record.from_json(json.dumps(fields))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2, "novelty": 1}, "format 2.*upgrade"),
        ({"game": "town66-v7"}, "unknown game"),
        ({"options": {"num_players": 9}}, "num_players"),
        ({"options": [1]}, "options must be a dict"),
        ({"players": ["alone"]}, "players must have 2 entries"),
        ({"players": ["a", "b" * 2000]}, "at most 1000 characters"),
        ({"chance": 5}, "hexadecimal"),
        ({"chance": "0" * 16}, "move 1 is wrong: .* draws"),
        ({"moves": []}, "lead to an unfinished game"),
        ({"result": {"scores": [9, 9], "ranks": [0, 1]}}, "the result is wrong"),
    ],
)
def test_an_impossible_record_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        Record.from_json(json.dumps(fields_of("town66") | change))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "JSON"),
        (b'{"format": 1, "game": "to', "damaged"),
        (b"\x89PNG\r\n\x1a\n", "JSON"),
        (b"[1]", "not a record"),
        (b'{"format": 1, "format": 1}', "'format' is repeated"),
        (b"[" * 500 + b"]" * 500, "not a record"),
        (b"[" * MAX_BYTES, "not JSON"),
        (b" " * (MAX_BYTES + 1), "at most 1,000,000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_file_that_is_no_record_is_refused_quickly_by_name(content, message, tmp_path):
    (path := tmp_path / "odd.json").write_bytes(content)
    started = time.process_time()
    with pytest.raises(ValueError, match=rf"odd\.json: .*{message}"):
        Record.load(path)
    assert time.process_time() - started < 1


def test_the_longest_games_fit_in_a_record():
    exchange = json.dumps({"seat": 0, "move": "exchange A1 A2 A3", "draws": ["A1", "A2", "A3"]})
    turns, moves_in_a_turn = 35 + 4, 100 + 2
    assert turns * moves_in_a_turn * len(f"    {exchange},\n") < MAX_BYTES


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 40)
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from(["A1", "keep", "over", "take", "red", "banker", "flip 0,0", "town66_solo"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=5,
)


def read_or_refuse(content):
    try:
        record = Record.from_json(content)
    except ValueError:
        return
    assert Record.from_json(record.to_json()) == record


@pytest.mark.parametrize("game", GAMES)
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_any_value_anywhere_gives_a_game_or_a_value_error(game, data):
    holder = fields = fields_of(game)
    while True:
        key = data.draw(
            st.sampled_from(list(holder if isinstance(holder, dict) else range(len(holder))))
        )
        if not (
            holder[key] and isinstance(holder[key], dict | list) and data.draw(st.integers(0, 5))
        ):
            break
        holder = holder[key]
    if data.draw(st.integers(0, 5)):
        holder[key] = data.draw(json_values)
    else:
        del holder[key]
    read_or_refuse(json.dumps(fields))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(GAMES), st.integers(0, 2000), st.integers(0, 3), st.binary(max_size=3))
def test_any_damaged_bytes_give_a_game_or_a_value_error(game, place, lost, gained):
    content = random_record(game).to_json().encode()
    read_or_refuse(content[:place] + gained + content[place + lost :])
