"""What the table says about a game of Town Builders: its score, its events and its end."""

import re

import pytest

from tests.support.sample_games import random_record
from town_envs.games.town_builders.ui import ending, wording
from town_envs.pictures import scenes

RULES = [
    {},
    {"num_players": 5, "start_vp": (3, 0, 0, 7, 1)},
    {"num_players": 4, "last_round": "finish"},
    {"row_slots": (2, 2), "row_vp": (1, 2)},
    {"row_slots": (2, 2), "row_vp": (1, 2), "last_round": "finish", "start_cubes": 3},
]


@pytest.fixture(params=RULES, ids=str)
def records(request):
    return [random_record("town_builders", seed, **request.param) for seed in range(5)]


def events_of(record):
    steps = zip([None, *record.positions], record.positions, strict=False)
    return [event for step in steps for event in scenes.events_between(record.ruleset, *step, None)]


def test_the_log_accounts_for_every_point_and_cube_that_a_skill_gave(records):
    for record in records:
        options, events, end = record.ruleset.options, events_of(record), record.positions[-1]
        for seat, player in enumerate(end["players"]):
            told = " ".join(words for whose, words in events if whose == seat)
            assert options.start_vp[seat] + told.count("gained 1 point") == player["vp"]
            refills = sum(
                move.seat == seat and "take" in move.name and at["players"][seat]["stock"] >= 2
                for move, at in zip(record.moves, record.positions, strict=False)
            )
            taken = sum(map(int, re.findall(r"took (\d) cube", told)))
            assert 20 - options.start_cubes - 2 * refills - taken == player["stock"]


def test_the_count_of_turns_left_is_never_too_low_and_an_empty_stock_is_foretold(records):
    for record in records:
        options = record.ruleset.options
        (reason,) = (words for whose, words in events_of(record) if whose is None)
        assert re.match(r"Seat \d's stock cannot give 2|\d towns are full", reason)
        for turn, position in enumerate(record.positions[:-1]):
            left = sum(move.name.startswith("take") for move in record.moves[turn:])
            assert left <= ending.max_turns_left(position, options)
            warning = wording.warning(position, options)
            if position.get("ending"):
                assert left == ending.max_turns_left(position, options)
                assert warning.startswith("Last round")
            if left == 1 and (position["phase"] == "take" or "stock" in reason):
                assert "the game ends after this turn" in warning
            elif left <= options.num_players and "stock" in reason and not options.finishes_round:
                assert warning or position["to_move"] == record.moves[-1].seat


@pytest.mark.parametrize("rules", RULES, ids=str)
def test_every_warning_comes_true(rules):
    for seed in range(25):
        record = random_record("town_builders", seed, **rules)
        options, seats = record.ruleset.options, record.ruleset.num_players
        for turn, position in enumerate(record.positions[:-1]):
            left = sum(move.name.startswith("take") for move in record.moves[turn:])
            warning, mover = wording.warning(position, options), position["to_move"]
            if said := re.search(r"after (?:this|seat (\d)'s) turn( at the latest)?", warning):
                turns = (int(said[1] or mover) - mover) % seats + 1
                assert left <= turns if said[2] else left % seats == turns % seats
            missing = seats - ending.full_towns(position, options)
            if said := re.search(r"(\d) more full", warning):
                assert int(said[1]) == missing
            elif missing == 1 and not position.get("ending"):
                assert "after this turn" in warning


def test_the_reason_names_the_ending_that_came_about():
    def reason(**options):
        record = random_record("town_builders", 0, **options)
        return record, next(words for whose, words in events_of(record) if whose is None)

    record, words = reason(row_slots=(4,) * 8, row_vp=(1,) * 8)
    assert words.startswith(f"Seat {record.moves[-1].seat}'s stock")
    assert "towns are full" in reason(row_slots=(1,), row_vp=(1,))[1]


def test_the_colour_bonus_shows_its_colours_and_its_sum():
    assert wording._bonus(14, [7, 7, 2]) == "14 (7 × 2: farming 7, industry 7, arts 2)"
    assert wording._bonus(7, [7, 7, 2, 0]) == "7 (farming 7, industry 7, arts 2, yellow 0)"
    assert wording._bonus(0, [0, 0, 0]) == "0 (farming 0, industry 0, arts 0)"
