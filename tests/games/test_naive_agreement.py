"""The environments agree with the naive rules move for move, and their chance is uniform."""

import random
from collections import Counter
from itertools import combinations, permutations
from math import sqrt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.naive import RULES, town66, town_builders
from tests.naive.common import TILES, read_board, write_board
from tests.support.driving import make_driver
from tests.support.strategies import SKILLS, game_options, seeds

# A style lists the kinds of move it prefers, best first, and picks at random within a kind.
UNIFORM = ()
HOARDING = ("keep", "place", "exchange")
EXCHANGING = ("exchange", "keep")
SAVING_FLIPS = ("place", "place-down")


def repeatable(max_examples):
    return settings(max_examples=max_examples, derandomize=True, deadline=None, database=None)


def choose(moves, style, rng):
    for verb in style:
        preferred = [move for move in moves if move.split(" ")[0] == verb]
        if preferred:
            return rng.choice(preferred)
    return rng.choice(moves)


def check_position(table, rules, options):
    position = table.position()
    assert table.legal_moves() == rules.legal_moves(position, options), position
    assert table.is_over() == rules.is_over(position, options), position
    assert table.scores() == rules.scores(position, options), position
    assert table.ranks() == rules.ranks(position, options), position
    if "to_move" in position:
        assert table.to_move() == position["to_move"], position
    for space, observation in zip(table.observation_spaces(), table.observations(), strict=True):
        assert space.contains(observation), position


def check_move(table, move, rules, options):
    before = table.position()
    paid = table.play(move)
    after = table.position()
    assert after == rules.after(before, move, options, outcome=after), (before, move)
    assert paid == pytest.approx(rules.rewards(before, after, options)), (before, move)


def check_same_view(table, other):
    position = table.position()
    assert other.position() == position
    assert other.legal_moves() == table.legal_moves(), position
    for mine, theirs in zip(table.observations(), other.observations(), strict=True):
        if isinstance(mine, dict):
            assert np.array_equal(mine["action_mask"], theirs["action_mask"]), position
            mine, theirs = mine["observation"], theirs["observation"]
        assert np.array_equal(mine, theirs), position


def play_checked_game(game, changes, seed, style=UNIFORM):
    """Play one game, checking every step against the naive rules. Returns its positions."""
    rules = RULES[game]
    options = rules.DEFAULTS | changes
    rng = random.Random(seed)
    table = make_driver(game, **changes).reset(seed=seed)
    reloaded = make_driver(game, **changes).reset(seed=seed)

    positions = [table.position()]
    assert rules.is_possible_deal(positions[0], options), positions[0]
    check_position(table, rules, options)
    while not table.is_over():
        reloaded.reset(position=positions[-1])
        check_same_view(table, reloaded)
        move = choose(table.legal_moves(), style, rng)
        check_move(table, move, rules, options)
        check_move(reloaded, move, rules, options)
        check_position(table, rules, options)
        positions.append(table.position())
    return positions


@pytest.mark.parametrize("num_players", [2, 3, 4])
@repeatable(max_examples=15)
@given(data=st.data(), seed=seeds, style=st.sampled_from([UNIFORM, HOARDING, EXCHANGING]))
def test_town66_agrees(num_players, data, seed, style):
    options = data.draw(game_options("town66", num_players))
    final = play_checked_game("town66", options, seed, style)[-1]
    assert sorted(final["out"]) == list(range(num_players))


@repeatable(max_examples=30)
@given(game_options("town66_solo"), seeds, st.sampled_from([UNIFORM, SAVING_FLIPS]))
def test_solo_agrees(options, seed, style):
    final = play_checked_game("town66_solo", options, seed, style)[-1]
    assert "".join(final["board"]).count("*") <= options["flips"]


@pytest.mark.parametrize("num_players", [3, 4, 5])
@repeatable(max_examples=12)
@given(data=st.data(), seed=seeds)
def test_town_builders_agrees(num_players, data, seed):
    options = data.draw(game_options("town_builders", num_players))
    final = play_checked_game("town_builders", options, seed)[-1]
    assert final["phase"] == "over"


@pytest.mark.parametrize("game", RULES)
def test_default_options_agree(game):
    assert len(play_checked_game(game, {}, seed=0)) > 1


@pytest.mark.parametrize("num_players", [2, 3, 4])
def test_town66_agrees_when_hoarding_empties_the_bag(num_players):
    def has_a_turn_with_an_empty_bag(seed):
        positions = play_checked_game("town66", {"num_players": num_players}, seed, HOARDING)
        return any(each["phase"] == "place" and not town66.bag(each) for each in positions)

    # Two hoarders get there in about one game of fifteen, more of them nearly always.
    assert any(has_a_turn_with_an_empty_bag(seed) for seed in range(150))


@pytest.mark.parametrize("max_exchanges", [1, 2])
def test_town66_agrees_at_the_cap_on_exchanges(max_exchanges):
    def is_stopped_by_the_cap(seed):
        options = {"num_players": 4, "max_exchanges": max_exchanges}
        return any(
            move.startswith("exchange")
            for position in play_checked_game("town66", options, seed, EXCHANGING)
            if position["exchanges"] == max_exchanges
            for move in town66.legal_moves(position, town66.DEFAULTS)
        )

    assert any(is_stopped_by_the_cap(seed) for seed in range(150))


@pytest.mark.parametrize("num_players", [3, 4, 5])
def test_town_builders_agrees_when_towns_fill(num_players):
    options = {"num_players": num_players, "row_slots": [2, 1], "row_vp": [1, 3]}
    final = play_checked_game("town_builders", options, seed=1)[-1]
    assert town_builders.count_full_towns(final, options) >= num_players
    assert all(player["stock"] >= 2 for player in final["players"])


@pytest.mark.parametrize("num_players", [3, 4, 5])
def test_town_builders_agrees_when_a_stock_runs_out(num_players):
    options = {"num_players": num_players, "row_slots": [4] * 8, "row_vp": list(range(1, 9))}
    *_, last_turn, final = play_checked_game("town_builders", options, seed=1)
    assert town_builders.count_full_towns(final, options) < num_players
    assert last_turn["players"][last_turn["to_move"]]["stock"] < 2


@pytest.mark.parametrize("num_players", [3, 4, 5])
@pytest.mark.parametrize("row_slots", [[2, 1], [4] * 8], ids=["towns fill", "a stock runs out"])
def test_town_builders_agrees_when_the_last_round_is_finished(num_players, row_slots):
    rows = {"row_slots": row_slots, "row_vp": [2] * len(row_slots)}
    options = {"num_players": num_players, "last_round": "finish", **rows}
    positions = play_checked_game("town_builders", options, seed=1)
    turns = Counter(each["to_move"] for each in positions if each["phase"] == "take")
    assert len(turns) == num_players
    assert len(set(turns.values())) == 1
    assert positions[-1]["ending"]


def test_town_builders_agrees_up_to_the_most_vp_that_a_deal_can_reach():
    options = {
        "start_cubes": 0,
        "start_vp": [10, 10, 10],
        "last_round": "finish",
        "row_slots": [4] * 8,
        "row_vp": [1] * 8,
        "characters": [{"name": f"c{n}", "invest": 1, "skill": "vp"} for n in range(4)],
    }
    final = play_checked_game("town_builders", options, seed=0)[-1]
    assert [player["vp"] for player in final["players"]] == [21, 21, 21]


@pytest.mark.parametrize("skill", SKILLS)
@pytest.mark.parametrize("row_slots", [[1], [1, 3, 2]], ids=["one slot", "ragged rows"])
def test_town_builders_agrees_when_every_character_has_the_same_skill(skill, row_slots):
    options = {
        "start_cubes": 9,
        "row_slots": row_slots,
        "row_vp": [5, 0, 50][: len(row_slots)],
        "characters": [{"name": f"c{n}", "invest": n, "skill": skill} for n in (1, 3, 5, 6)],
    }
    assert play_checked_game("town_builders", options, seed=2)[-1]["phase"] == "over"


def assert_distributed(samples, weights):
    """Pearson's chi-square test, which a fair source fails about once in 100,000 times."""
    counts = Counter(samples)
    assert set(counts) <= set(weights)
    scale = len(samples) / sum(weights.values())
    statistic = sum(
        (counts[outcome] - weight * scale) ** 2 / (weight * scale)
        for outcome, weight in weights.items()
    )
    # The Wilson-Hilferty approximation of the chi-square quantile.
    freedom = len(weights) - 1
    variance = 2 / (9 * freedom)
    assert statistic < freedom * (1 - variance + 4.27 * sqrt(variance)) ** 3, counts


def assert_uniform(samples, outcomes):
    assert_distributed(samples, dict.fromkeys(outcomes, 1))


def test_the_chi_square_check_notices_a_bias():
    rng = random.Random(0)
    assert_uniform(rng.choices(TILES, k=1500), TILES)
    with pytest.raises(AssertionError):
        assert_uniform(rng.choices(TILES[1:], k=1500) + TILES[1:3] * 30, TILES)


@pytest.fixture(params=["a seed for each game", "one seed for all"])
def reset_seeds(request):
    count = 1000
    return range(count) if request.param == "a seed for each game" else [0] + [None] * (count - 1)


def deals(game, reset_seeds, **options):
    table = make_driver(game, **options)
    return [table.reset(seed=seed).position() for seed in reset_seeds]


def test_town66_deals_are_uniform(reset_seeds):
    dealt = deals("town66", reset_seeds, num_players=4)
    assert_uniform([read_board(deal["board"])[0, 0] for deal in dealt], TILES)
    for seat in range(4):
        assert_uniform([tile for deal in dealt for tile in deal["hands"][seat]], TILES)


def test_solo_deals_are_uniform(reset_seeds):
    orders = [
        [tile for stack in deal["stacks"] for tile in stack]
        for deal in deals("town66_solo", reset_seeds)
    ]
    for place in range(36):
        assert_uniform([order[place] for order in orders], TILES)
    # A shuffle that is off by one never leaves a tile where it began.
    shifts = [(TILES.index(tile) - at) % 36 for order in orders for at, tile in enumerate(order)]
    assert_uniform(shifts, range(36))


@pytest.mark.parametrize("colours", [3, 4])
def test_town_builders_deals_are_uniform(reset_seeds, colours):
    dealt = deals("town_builders", reset_seeds, colours=colours)
    two_cards = Counter(permutations(town_builders.COLOURS[:colours] * 3, 2))
    for a, b in combinations(range(6), 2):
        pairs = [(deal["towns"][a]["colour"], deal["towns"][b]["colour"]) for deal in dealt]
        assert_distributed(pairs, two_cards)

    names = [character["name"] for character in town_builders.DEFAULTS["characters"]]
    held = [[player["character"] for player in deal["players"]] for deal in dealt]
    for a, b in combinations(range(3), 2):
        assert_uniform([(each[a], each[b]) for each in held], permutations(names, 2))


OPENING = {
    "game": "town66",
    "board": write_board({(0, 0): "C4"}),
    "hands": [["A1", "A3", "A5", "E2"], ["B2", "D4", "D6", "F1"]],
    "out": [],
    "to_move": 0,
    "phase": "place",
    "exchanges": 0,
}


@pytest.mark.parametrize(
    ("phase", "moves", "seat", "kept", "returned"),
    [
        ("place", ["place E2 0,1"], 0, ["A1", "A3", "A5"], []),
        ("place", ["exchange A1 A3 A5"], 0, ["E2"], ["A1", "A3", "A5"]),
        ("discard", ["discard E2", "place B2 0,1"], 1, ["D4", "D6", "F1"], ["E2"]),
    ],
    ids=["after placing", "in an exchange", "after a discard"],
)
def test_town66_draws_are_uniform(reset_seeds, phase, moves, seat, kept, returned):
    table = make_driver("town66")
    drawn = []
    for seed in reset_seeds:
        table.reset(seed=seed, position=OPENING | {"phase": phase})
        for move in moves:
            table.play(move)
        drawn += [tile for tile in table.position()["hands"][seat] if tile not in kept]
    bag = town66.bag(OPENING) + returned
    assert set(drawn) == set(bag)
    assert_uniform(drawn, bag)
