"""The ladder and the shipped agents: they play legally, fairly, repeatably and well."""

import pickle

import numpy as np
import pytest

import town_envs
from tests.support.costs import by_agent
from tests.support.driving import GAMES, make_driver
from town_envs.agents import make_agent, registry
from town_training import load_agent

LADDER = ["random", "greedy", "search:12"]
EVERYONE = [*LADDER, "ppo-v0", "expert-v0:12", "ppo", "expert:40", "expert:100"]
ODD_OPTIONS = [
    ("town66", {"num_players": 4, "max_exchanges": 0, "draw_after_last_tile": False}),
    ("town66_solo", {"flips": 0}),
    ("town66_solo", {"flips": 6}),
    ("town_builders", {"num_players": 5, "row_slots": [4] * 8, "row_vp": [50] * 8, "colours": 4}),
    ("town_builders", {"start_cubes": 0, "row_slots": [1], "row_vp": [0], "reward": "win"}),
]


@pytest.mark.parametrize(
    ("name", "game", "options"),
    by_agent([*LADDER, "ppo", "expert:4"], ODD_OPTIONS)
    + by_agent(["expert:100"], ODD_OPTIONS[-1:]),
)
def test_each_agent_finishes_games_in_batches_under_any_options(name, game, options):
    games, agent = town_envs.batch(game, 8, seed=1, **options), make_agent(name, seed=1)
    games.reset()
    ended = np.zeros(8, bool)
    for _ in range(200):
        ended |= games.step(agent.act_batch(games)).terminated
    assert ended.all()


@pytest.mark.parametrize(("name", "game"), by_agent(EVERYONE, [["town66"], ["town66_solo"]]))
def test_no_agent_peeks_at_hidden_tiles_or_future_draws(name, game):
    table = make_driver(game, **({"num_players": 3} if game == "town66" else {})).reset(seed=3)
    agent, guide = load_agent(name, table.env, seed=0), make_agent("greedy", seed=0)
    phases, reshuffles = set(), 0
    while not table.is_over():
        clone = table.env.unwrapped.resampled(seed=reshuffles)
        reshuffles += clone.position() != table.position()
        phases.add(table.position().get("phase"))
        preferences = []
        for env in table.env, clone:
            agent.reset(7)
            preferences.append(agent.preferences(env))
        assert preferences[0] == preferences[1]
        table.play(table.env.unwrapped.action_name(guide.act(table.env)))
    assert reshuffles > 10
    assert game == "town66_solo" or phases == {"place", "discard"}


@pytest.mark.parametrize(("name", "game"), by_agent(EVERYONE, [[game] for game in GAMES]))
def test_an_agent_leaves_the_game_alone_and_repeats_itself_when_reseeded(name, game):
    table = make_driver(game).reset(seed=5)
    agent = load_agent(name, table.env, seed=2)
    before = table.env.unwrapped.states.records.tobytes()
    first = [agent.act(table.env) for _ in range(3)]
    agent = pickle.loads(pickle.dumps(agent))
    agent.reset(2)
    assert [agent.act(table.env) for _ in range(3)] == first
    assert table.env.unwrapped.states.records.tobytes() == before


def test_random_plays_each_legal_move_equally_often():
    table, agent = make_driver("town_builders").reset(seed=0), make_agent("random", seed=0)
    counts = np.bincount([agent.act(table.env) for _ in range(1800)])
    legal = np.flatnonzero(table.action_mask())
    assert np.array_equal(np.flatnonzero(counts), legal)
    assert np.abs(counts[legal] * len(legal) / 1800 - 1).max() < 0.25


@pytest.mark.parametrize(
    ("game", "players", "share"),
    [
        ("town66", 2, 0.90),
        ("town66", 3, 0.80),
        ("town66", 4, 0.60),
        ("town_builders", 3, 0.96),
        ("town_builders", 4, 0.88),
        ("town_builders", 5, 0.65),
    ],
)
def test_greedy_beats_random_opponents(game, players, share):
    result = town_envs.evaluate("greedy", game, against="random", games=2000, num_players=players)
    assert result.win_rate_ci95[0] > share


@pytest.mark.parametrize(
    ("game", "players"), [("town66", 3), ("town66", 4), ("town_builders", 3), ("town_builders", 5)]
)
def test_greedy_opponents_beat_a_lone_random_agent(game, players):
    assert town_envs.evaluate("random", game, num_players=players).ci95[1] < -0.4


@pytest.mark.parametrize(
    ("game", "options", "budget"),
    [("town66", {"num_players": 3}, 64), ("town_builders", {"num_players": 4}, 8)],
)
def test_a_small_search_beats_greedy_opponents(game, options, budget):
    assert town_envs.evaluate(f"search:{budget}", game, games=200, **options).ci95[0] > 0


def test_the_solo_ladder_rises():
    scores = [
        town_envs.evaluate(name, "town66_solo", games=200)
        for name in ("random", "greedy", "search:64")
    ]
    assert scores[0].ci95[1] < 25.3 < scores[1].ci95[0] < scores[1].ci95[1] < scores[2].ci95[0]


@pytest.mark.parametrize(
    ("name", "pinned"),
    [
        ("greedy", "greedy-v0"),
        ("search-v0", "search-v0"),
        ("search:50", "search-v0:50"),
        ("ppo", "ppo-v1"),
        ("expert:0", "expert-v2:0"),
    ],
)
def test_names_are_pinned(name, pinned):
    assert make_agent(name).name == make_agent(pinned).name == pinned


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gredy", "did you mean 'greedy'"),
        ("greedy-v9", "unknown agent"),
        ("search:0", "simulations must be"),
        ("search:many", "simulations must be"),
        ("ppo:5", "unknown agent"),
        ("greedy@runs", "unknown agent"),
        ("expert:-1", "simulations must be"),
        ("expert@nowhere", "no checkpoint or run folder"),
        ("mine", "--import"),
        ("os:getcwd", "unknown agent"),
    ],
)
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(ValueError, match=message):
        load_agent(name, "town66")


def test_a_registered_name_works_where_a_built_in_one_does(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    town_envs.register_agent("first", lambda seed: lambda observations, masks: masks.argmax(axis=1))
    assert town_envs.evaluate("random", "town66", against="first", games=4).against == "first"
    assert list(registry.offered())[-1] == "first"
    for name, make in ("ppo-v7", print), ("self", print), ("a:b", print), ("mine", 3):
        with pytest.raises(ValueError, match=r"built in|must be letters|a function"):
            town_envs.register_agent(name, make)


@pytest.mark.parametrize("name", ["random", "greedy", "search:4", "ppo"])
def test_an_agent_passes_over_the_finished_games_of_a_batch(name):
    games, agent = town_envs.batch("town66", 6, seed=0, auto_reset=False), make_agent(name, 0)
    step = games.reset()
    while not step.terminated.all():
        step = games.step(agent.act_batch(games))
    assert not agent.act_batch(games).any()
