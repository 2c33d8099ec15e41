"""A study's figures against the same games counted one by one, and its intervals against chance."""

from collections import Counter

import numpy as np
import pytest

from town_envs.agents import make_agent
from town_envs.agents.replaying import NO_MOVE
from town_envs.arena.balance.estimates import difference, figures_of
from town_envs.arena.balance.matchups import Chunk, Matchup
from town_envs.arena.balance.measuring import measured
from town_envs.core.measures import Measure
from town_envs.games import find_game

ROW = np.array([0])


def values(measures, key):
    return {label: figure.estimate.value for label, figure in figures_of(measures[key]).items()}


def study_of(game, agent, chunk, **options):
    matchup = Matchup(
        find_game(game).ruleset(**options), make_agent(agent), make_agent("random"), 1
    )
    moves = matchup.play(chunk)
    return measured(matchup, {chunk: moves}), list(walks(matchup.dealt(chunk), moves))


def walks(dealt, moves):
    """Each game as its positions with their moves' names, its last position, and its results."""
    for row, actions in enumerate(moves):
        game, steps = dealt.copies(np.array([row])), []
        for action in actions[actions != NO_MOVE]:
            steps.append((game.position(0), game.action_name(0, action)))
            game.play(ROW, np.array([action]))
        scores, ranks, _ = game.results(ROW)
        yield steps, game.position(0), scores[0], (ranks[0] == 0) / (ranks[0] == 0).sum()


@pytest.fixture(scope="module")
def builders():
    options = {"num_players": 4, "row_slots": [2, 2, 2, 2, 1]}
    return study_of("town_builders", "random", Chunk(range(30), False), **options)


def test_seats_length_and_margin(builders):
    measures, games = builders
    wins = np.mean([wins for *_, wins in games], axis=0)
    assert list(values(measures, "win_by_seat").values()) == pytest.approx(wins)
    assert values(measures, "length")["moves"] == np.mean([len(game[0]) for game in games])
    margins = [sorted(scores)[-1] - sorted(scores)[-2] for _, _, scores, _ in games]
    assert values(measures, "margin")["margin"] == pytest.approx(np.mean(margins))


def test_wins_by_the_character_dealt(builders):
    measures, games = builders
    for key, seats in ("win_by_character", range(4)), ("opener_win_by_character", [0]):
        won = {}
        for steps, _, _, wins in games:
            for seat in seats:
                won.setdefault(steps[0][0]["players"][seat]["character"], []).append(wins[seat])
        assert values(measures, key) == pytest.approx({name: np.mean(won[name]) for name in won})


@pytest.mark.parametrize(("key", "turns"), [("first_picks", 4), ("picks", None)])
def test_picks(builders, key, turns):
    measures, games = builders
    offered, taken = Counter(), Counter()
    for steps, *_ in games:
        for position, move in [step for step in steps if step[0]["phase"] == "take"][:turns]:
            held = {player["character"] for player in position["players"]}
            offered.update(set(measures[key].labels) - held)
            taken[move.removeprefix("take ")] += 1
    assert values(measures, key) == pytest.approx({n: taken[n] / offered[n] for n in offered})


def test_endings_and_turns(builders):
    measures, games = builders
    lasts = [(steps[-1][0], end) for steps, end, *_ in games]
    refilled = [
        end["players"][last["to_move"]]["hand"] > last["players"][last["to_move"]]["hand"]
        for last, end in lasts
    ]
    assert 0 < np.mean(refilled) < 1
    assert values(measures, "ending")["towns full"] == pytest.approx(np.mean(refilled))
    turns = [sum(move.startswith("take") for _, move in steps) for steps, *_ in games]
    assert values(measures, "turns")["turns"] == pytest.approx(np.mean(turns))
    takers = Counter(at["to_move"] for steps, *_ in games for at, move in steps if "take" in move)
    by_seat = {f"seat {seat}": count / len(games) for seat, count in takers.items()}
    assert values(measures, "turns_by_seat") == pytest.approx(by_seat)


def test_points_colours_and_scoring_without_the_starting_points(builders):
    measures, games = builders
    points, lead, cubes, level, unaided = np.zeros(3), np.zeros(3), np.zeros(3), np.zeros(3), 0
    for _, end, scores, wins in games:
        for seat, player in enumerate(end["players"]):
            held = Counter(red=0, blue=0, green=0)
            for town in end["towns"]:
                held[town["colour"]] += (town["cubes"] + town["extension"]).count(seat)
            counts = sorted(held.values(), reverse=True)
            bonus = counts[0] * counts.count(counts[0])
            split = np.array([scores[seat] - bonus - player["vp"], bonus, player["vp"]])
            points += split
            lead += split * (wins[seat] - (1 - wins[seat]) / 3)
            cubes += wins[seat] * np.array(counts)
            level[counts.count(counts[0]) - 1] += wins[seat]
        standings = [(scores[s] - s, player["hand"]) for s, player in enumerate(end["players"])]
        best = max(standings)
        unaided += np.array([standing == best for standing in standings]) / standings.count(best)
    expected = {
        "points": points / points.sum(),
        "winner_lead": lead / 30,
        "winner_cubes": cubes / 30,
        "winner_spread": level / 30,
        "win_by_seat_without_start": unaided / 30,
    }
    for key, figures in expected.items():
        assert list(values(measures, key).values()) == pytest.approx(figures), key


def test_how_town66_was_won():
    measures, games = study_of("town66", "random", Chunk(range(40), False), num_players=3)
    hands = [sorted(map(len, end["hands"])) for _, end, *_ in games]
    assert values(measures, "how_won") == {
        "with an empty hand": np.mean([fewest == 0 for fewest, *_ in hands]),
        "on the tie-break": np.mean([fewest == second for fewest, second, _ in hands]),
    }


def test_skill_follows_the_agent_through_every_seat_of_a_deal():
    measures, games = study_of("town66", "greedy", Chunk(range(10), True), num_players=3)
    assert games[0][0][0][0] == games[2][0][0][0] != games[3][0][0][0]
    share = np.mean([wins[number % 3] for number, (*_, wins) in enumerate(games)])
    assert values(measures, "skill")["win share"] == pytest.approx(share)
    assert share > 0.5


def share(totals, counts=1):
    return figures_of(Measure("", "", "share", ["it"], totals.reshape(-1, 1), counts))["it"]


def test_intervals_cover_the_truth_though_the_events_of_a_deal_go_together():
    random = np.random.default_rng(0)
    covered = []
    for _ in range(1000):
        counts, luck = random.integers(0, 9, (200, 1)), random.random((200, 1))
        first, second = (share(counts * (luck < chance), counts) for chance in (0.4, 0.25))
        low, high = first.estimate.interval
        below, above = difference(first, second).interval
        covered.append((low < 0.4 < high, below < 0.15 < above))
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.02)


def test_shared_luck_narrows_a_difference():
    luck = np.random.default_rng(0).random(1000)
    paired = difference(share(luck < 0.52), share(luck < 0.5)).interval
    unpaired = difference(share(luck < 0.52), share(luck[::-1] < 0.5)).interval
    assert unpaired[0] < 0 < paired[0]


def test_scant_evidence_is_not_shown_as_certainty():
    assert share(np.zeros(10)).estimate.interval[1] > 0.25
    assert share(np.ones(1)).estimate.interval is None
    assert difference(share(np.ones(1)), share(np.zeros(1))) == (1, None)
