import json
import random

import numpy as np
import pytest

import town_envs
from town_envs.agents import make_agent
from town_envs.agents.evaluators import ArrayEvaluator
from town_envs.agents.networks import NetworkAgent
from town_envs.arena.matches import Played, chunks_of, play_deals, seeded_deals
from town_envs.core.rng import derive_keys, seed_key
from town_envs.games import find_game
from town_envs.network.checkpoints import TrainedOn
from town_envs.records import Record


def first_legal(observations, masks):
    return masks.argmax(axis=1)


def sampling(observations, masks):
    return (np.random.random(masks.shape) * masks).argmax(axis=1)


class Diarist:
    """Notes every position that it is shown, game by game."""

    def __init__(self):
        self.games = {}

    def reset(self, seed):
        self.current = self.games.setdefault(seed, [])

    def act(self, env):
        self.current.append(env.unwrapped.position())
        return int(env.unwrapped.action_masks().argmax())


def test_figures_are_those_of_the_recorded_games(tmp_path):
    result = town_envs.evaluate(
        first_legal, "town_builders", against="random", games=10, num_players=3, record=tmp_path
    )
    records = [Record.load(path) for path in sorted(tmp_path.iterdir())]
    assert (result.games, result.deals, len(records)) == (12, 4, 12)
    rewards, wins = np.zeros((2, 4, 3))
    for number, record in enumerate(records):
        deal, seat = divmod(number, 3)
        assert record.players.index("first_legal") == seat
        assert record.positions[0] == records[3 * deal].positions[0]
        ranks = np.array(record.result["ranks"])
        rewards[deal, seat] = np.sign(ranks - ranks[seat]).sum() / 2
        wins[deal, seat] = (ranks[seat] == 0) / (ranks == 0).sum()
    assert records[0].positions[0] != records[3].positions[0]
    assert result.per_deal == pytest.approx(rewards.mean(axis=1))
    assert (result.mean, result.win_rate) == pytest.approx((rewards.mean(), wins.mean()))
    assert [seat.mean for seat in result.by_seat] == pytest.approx(rewards.mean(axis=0))
    assert [seat.win_rate for seat in result.by_seat] == pytest.approx(wins.mean(axis=0))


def test_opponents_follow_the_agent_in_the_order_listed(tmp_path):
    def last_legal(observations, masks):
        return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)

    table = {"num_players": 3, "games": 3, "record": tmp_path}
    result = town_envs.evaluate("random", "town66", against=[first_legal, last_legal], **table)
    assert result.against == ["first_legal", "last_legal"]
    for seat, record in enumerate(map(Record.load, sorted(tmp_path.iterdir()))):
        assert record.players[seat:] + record.players[:seat] == ["random-v0", *result.against]
        env = town_envs.AECGame("town66", num_players=3)
        for position, move in zip(record.positions, record.moves, strict=False):
            env.reset(options={"position": position})
            legal = list(env.legal_moves().values())
            meant = {"first_legal": legal[0], "last_legal": legal[-1]}
            assert move.name == meant.get(record.players[move.seat], move.name)


def test_a_list_of_one_opponent_is_that_opponent():
    table = {"game": "town66", "num_players": 3, "games": 30}
    alone = town_envs.evaluate("greedy", against="random", **table)
    assert town_envs.evaluate("greedy", against=["random"], **table) == alone
    assert town_envs.evaluate("greedy", against=["random"] * 2, **table).per_deal == alone.per_deal


def test_a_tournament_never_repeats_a_games_number():
    begun = []

    def counting(observations, masks, context):
        begun.extend(context.game[context.first].tolist())
        return masks.argmax(axis=1)

    town_envs.tournament([counting, "random", "greedy"], "town66", games=4)
    assert len(set(begun)) == len(begun) == 8


def test_intervals_from_real_games_cover_an_even_match(monkeypatch):
    monkeypatch.setattr("town_envs.arena.matches.GAMES_PER_CHUNK", 300)  # The same games, sooner.
    results = [
        town_envs.evaluate(
            "random", "town66", against="random", games=300, num_players=3, seed=seed
        )
        for seed in range(400)
    ]
    assert 0.92 < np.mean([one.ci95[0] <= 0 <= one.ci95[1] for one in results]) < 0.98
    low, high = np.transpose([one.win_rate_ci95 for one in results])
    assert 0.92 < np.mean((low <= 1 / 3) & (high >= 1 / 3)) < 0.98


def test_seats_that_tie_share_a_win():
    played = Played(None, np.array([[0, 0, 2], [1, 0, 1]]), None, None, None)
    assert played.wins.tolist() == [[0.5, 0.5, 0], [0, 1, 0]]


def test_a_game_does_not_depend_on_the_others_in_its_chunk():
    ruleset, agents = find_game("town66").ruleset(), [make_agent("random")] * 2
    together = play_deals(ruleset, agents, seeded_deals(5, range(20), 2))
    alone = play_deals(ruleset, agents, seeded_deals(5, range(13, 14), 2))
    assert alone.states.position(1) == together.states.position(27)
    assert alone.states.position(0) != alone.states.position(1)


def test_deals_decisions_seeds_and_training_share_no_keys():
    first, second = seeded_deals(0, range(500)), seeded_deals(1, range(500))
    training = derive_keys(seed_key(0, "deals"), np.arange(500))
    keys = [first.keys, first.decision_keys, second.keys, second.decision_keys, training]
    assert len(np.unique(keys)) == 2500


@pytest.mark.parametrize("seats", range(1, 6))
def test_two_hundred_games_make_two_chunks(seats):
    first, second = chunks_of(-(-200 // seats), seats)
    assert len(first) * seats >= 100
    assert first.stop == second.start


def test_workers_change_no_figure_even_for_a_closure_that_samples():
    bias = np.linspace(1, 2, find_game("town66").ruleset().action_count)
    settings = {"against": "random", "games": 300, "seed": 2**63}
    policy = lambda observations, masks: sampling(observations, masks * bias)  # noqa: E731
    here = town_envs.evaluate(policy, "town66", **settings)
    assert town_envs.evaluate(policy, "town66", workers=2, **settings) == here
    assert town_envs.evaluate(policy, "town66", **settings | {"seed": 1}).per_deal != here.per_deal


def test_the_callers_global_generators_are_left_as_they_were():
    def draws(between):
        random.seed(1)
        np.random.seed(1)
        between()
        return random.random(), np.random.random()

    assert draws(lambda: town_envs.evaluate(sampling, "town66_solo", games=3)) == draws(list)


def test_an_object_plays_one_game_at_a_time_and_sees_only_resampled_copies(tmp_path):
    diarist = Diarist()
    result = town_envs.evaluate(diarist, "town66_solo", games=4, record=tmp_path)
    assert result.per_deal == town_envs.evaluate(first_legal, "town66_solo", games=4).per_deal
    for seen, path in zip(diarist.games.values(), sorted(tmp_path.iterdir()), strict=True):
        real = Record.load(path).positions[:-1]
        assert [one["board"] for one in seen] == [one["board"] for one in real]
        assert seen[0]["stacks"] != real[0]["stacks"]


def test_an_illegal_move_is_reported_with_its_game_and_move():
    def slips(observations, masks):
        return masks.argmin(axis=1) if len(masks) == 7 and masks.sum() == 21 else masks.argmax(1)

    message = r"slips, playing town66_solo-v0: game 0, move 1: action 1 is illegal.*place"
    with pytest.raises(ValueError, match=message):
        town_envs.evaluate(slips, "town66_solo", games=7)
    ruleset, agent = find_game("town66_solo").ruleset(), town_envs.agents.as_agent(slips)
    with pytest.raises(ValueError, match="game 300, move 1"):
        play_deals(ruleset, [agent], seeded_deals(0, range(300, 307)))


@pytest.mark.parametrize(
    ("player", "settings", "message"),
    [
        (lambda observations, masks: masks, {}, r"town66-v0.*shape"),
        (lambda observations, masks: masks.argmax(1) / 1, {}, "integers"),
        ("gredy", {}, "did you mean 'greedy'"),
        (3, {}, "an agent must be"),
        ("random", {"against": []}, "the list has 0 opponents"),
        ("random", {"record": 3}, "record must be a path"),
        ("random", {"games": 0}, "games must be"),
        ("random", {"seed": None}, "seed must be"),
        ("random", {"workers": 0}, "workers must be"),
        ("random", {"flips": 1}, "no option 'flips'"),
    ],
)
def test_mistakes_are_named(player, settings, message):
    with pytest.raises(ValueError, match=message):
        town_envs.evaluate(player, "town66", **{"against": "random", "games": 4} | settings)


def test_one_solo_game_gives_strict_json():
    fields = town_envs.evaluate("random", "town66_solo", games=1).to_dict()
    assert json.loads(json.dumps(fields, allow_nan=False))["ci95"] == [None, None]
    assert "win_rate" not in fields


@pytest.mark.parametrize("seats", [2, 3])
def test_a_tournament_ranks_agents_and_its_pairings_are_evaluations(seats):
    settings = {"games": 120, "num_players": seats}
    result = town_envs.tournament(["random", "greedy", "random"], "town66", **settings)
    best, *others = result.ratings
    assert best.agent == "greedy-v0"
    assert {rating.agent for rating in others} == {"random-v0", "random-v0 #2"}
    assert all(rating.ci95[1] < best.ci95[0] for rating in others)
    assert sum(rating.elo for rating in result.ratings) == pytest.approx(0, abs=1e-6)
    pairings = {(pairing.agent, pairing.against): pairing for pairing in result.pairings}
    assert len(pairings) == 6
    alone = town_envs.evaluate("random", "town66", against="greedy", **settings)
    assert pairings["random-v0", "greedy-v0"].ci95 == alone.ci95
    assert pairings["greedy-v0", "random-v0"].mean > 0.5


def test_two_ratings_differ_by_the_odds_of_winning():
    result = town_envs.tournament({"a": first_legal, "b": "random"}, "town66", games=200)
    wins = 100 * result.pairings[0].win_rate
    lead = result.ratings[0].elo - result.ratings[1].elo
    assert lead == pytest.approx(400 * np.log10((wins + 0.5) / (100.5 - wins)))


@pytest.mark.parametrize(
    ("players", "game", "message"),
    [
        (["random"], "town66", "at least two"),
        ("random", "town66", "must be a list"),
        (["random", "greedy"], "town66_solo", "played alone"),
    ],
)
def test_tournaments_that_cannot_be_are_refused(players, game, message):
    with pytest.raises(ValueError, match=message):
        town_envs.tournament(players, game)


def test_against_means_follow_the_order_of_against():
    def lowest(observations, masks):
        return masks.argmax(axis=1)

    settings = {"num_players": 3, "games": 60}
    first, second, third = (
        town_envs.evaluate(player, "town_builders", against=against, **settings)
        for player, against in (
            (lowest, ["ppo-v0", lowest]),
            ("ppo-v0", [lowest, lowest]),
            ("random", "greedy"),
        )
    )
    assert first.against_means[0] == pytest.approx(second.mean) and second.mean > 0.5
    assert first.against_means[1] == pytest.approx(second.against_means[0])
    assert len(third.against_means) == 2 and sum(third.against_means) == pytest.approx(-third.mean)
    assert town_envs.evaluate("random", "town66_solo", games=2).against_means == []


def test_a_tournaments_matrix_has_the_agents_in_the_order_given():
    players, settings = ["random", "greedy", "ppo-v0"], {"num_players": 3, "games": 30}
    expected = [
        [
            town_envs.evaluate(one, "town66", against=other, **settings).mean * (one != other)
            for other in players
        ]
        for one in players
    ]
    assert town_envs.tournament(players, "town66", **settings).matrix == expected


def test_the_history_is_long_enough_for_every_network_in_any_order():
    def reading(history):
        def forward(ruleset, observations, masks):
            assert observations.shape[1] == origin.observation_size
            return np.zeros(masks.shape), np.zeros(len(masks))

        origin = TrainedOn.all_of(find_game("town66").ruleset(history=history))
        return NetworkAgent(ArrayEvaluator(f"history {history}", forward, origin))

    players = [reading(0), reading(5), reading(2)]
    assert town_envs.tournament(players, games=2).options["history"] == 5
    assert town_envs.evaluate(players[0], against=players[2], games=2).options["history"] == 2
    with pytest.raises(ValueError, match="trained with history=5, not 2"):
        town_envs.tournament(players, games=2, history=2)
