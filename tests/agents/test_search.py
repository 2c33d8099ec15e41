"""The one search: its schedule, its weights, and that it can be interrupted."""

import signal
import time

import numpy as np
import pytest

import town_envs
from tests.support.costs import by_agent
from town_envs.agents import make_agent
from town_envs.agents.search import agents, mcts, sequential_halving, settings
from town_envs.agents.search.settings import SearchSettings
from town_envs.core.rng import derive_keys
from town_envs.games import find_game
from town_envs.shipped import shipped_folder


def midgame(game, count=6):
    games, greedy = town_envs.batch(game, count, seed=2), make_agent("greedy", 0)
    games.reset()
    for _ in range(14):
        games.step(greedy.act_batch(games))
    return games.states, np.arange(count), derive_keys(np.uint64(1), np.arange(count))


@pytest.mark.parametrize(
    ("name", "game"), by_agent(["search:64", "expert:64"], [["town66"], ["town_builders"]])
)
def test_the_weights_are_over_legal_moves_and_favour_the_move_played(name, game):
    (states, rows, keys), agent = midgame(game), make_agent(name)
    actions, weights = agent.action_weights(states, rows, keys)
    assert np.array_equal(actions, agent.step(states, rows, keys))
    assert np.array_equal(weights[rows, actions], weights.max(axis=1))
    np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-5)
    assert not weights[states.observe(rows)[1] == 0].any()
    assert ((weights > 0.01).sum(axis=1) > 1).any()


@pytest.mark.parametrize(
    ("name", "game"), by_agent(["search:200", "expert:200"], [["town_builders"]])
)
def test_a_decision_depends_on_neither_its_batch_nor_its_pauses(name, game, monkeypatch):
    (states, rows, keys), agent = midgame(game), make_agent(name)
    together = agent.action_weights(states, rows, keys)[1]
    monkeypatch.setattr(agents, "_SECONDS_BETWEEN_INTERRUPTS", 0)
    for row in rows[:, None]:
        assert np.array_equal(agent.action_weights(states, row, keys[row])[1], together[row])


def test_each_round_drops_half_and_gets_an_equal_share_of_the_simulations():
    games, agent = town_envs.batch("town_builders", seed=0), make_agent("search:72")
    games.reset()
    plan, priors = agent._plan(games.ruleset), np.zeros((1, 6))
    state = games.states.records, np.arange(1), np.zeros(1, np.uint64)
    games.states.records["phase"] = 1  # Any seat may invest in any of the six towns.
    at, moves, left = (
        np.zeros(1, sequential_halving.PROGRESS),
        np.zeros(6, sequential_halving.MOVE),
        [],
    )
    search = sequential_halving.search(games.ruleset.game, *plan.modules)
    while not search(
        *state, plan.schedule, plan.workspace, at, moves, 1, priors, np.zeros((1, 6), "f4")
    ):
        left.append(at["remaining"][0])
    assert left == [6] * 3 + [3] * 8 + [2] * 12


@pytest.mark.parametrize("game", ["town66_solo", "town66", "town_builders"])
@pytest.mark.parametrize("simulations", [4, 8, 16])
def test_a_small_budget_is_not_spread_over_more_moves_than_it_can_try(game, simulations):
    schedule = settings.version_1(find_game(game).ruleset(), simulations).schedule
    assert 2 <= schedule.candidates <= simulations // 2


def test_in_town66_version_2_is_version_1():
    states, rows, keys = midgame("town66")
    old, new = (
        make_agent(f"expert-v{n}:120").action_weights(states, rows, keys)[1] for n in (1, 2)
    )
    assert np.array_equal(old, new)


@pytest.mark.slow
def test_a_network_of_ones_own_searches_by_the_version_that_is_named():
    def flat(observations, masks):
        return np.zeros(masks.shape), np.sin(observations.sum(axis=1))

    states, rows, keys = midgame("town_builders")
    old, new = (
        make_agent(f"expert-v{n}:100", network=flat).action_weights(states, rows[:4], keys[:4])[1]
        for n in (1, 2)
    )
    assert not np.array_equal(old, new)


@pytest.mark.parametrize(("name", "game"), by_agent(["expert:64"], [["town66"], ["town_builders"]]))
def test_a_full_tree_still_decides_each_position_by_itself(name, game, monkeypatch):
    (states, rows, keys), agent = midgame(game), make_agent(name)
    roomy = agent.action_weights(states, rows, keys)[1]
    monkeypatch.setattr(mcts, "_MAX_NODES", 8)
    cramped = agent.action_weights(states, rows, keys)[1]
    assert np.isfinite(cramped).all() and not np.array_equal(cramped, roomy)
    for row in rows[:, None]:
        assert np.array_equal(agent.action_weights(states, row, keys[row])[1], cramped[row])


def test_town66_worlds_that_look_alike_come_to_the_same_bytes_which_key_the_tree():
    states, rows, keys = midgame("town66")
    movers, sketches = states.records["to_move"].astype(np.int64), set()
    for world in range(4):
        states.resample(rows, keys + np.uint64(world + 1), movers)
        dealt = states.records.tobytes()
        states.resample(rows, keys, movers)
        assert states.records.tobytes() != dealt
        sketches.add(states.records.tobytes())
    assert len(sketches) == 1


def test_two_orders_of_the_same_cubes_come_to_the_same_bytes_which_key_the_tree():
    (states, rows, _), seen, meetings = midgame("town_builders"), {}, 0
    for _ in range(5):
        rows, actions = np.nonzero(states.observe(rows)[1][:40])
        states, rows = states.copies(rows), np.arange(len(rows))
        states.play(rows, actions)
        for row in np.flatnonzero(states.records["invested_count"] == 0):
            position, held = str(states.position(row)), states.records[row].tobytes()
            meetings += position in seen
            assert seen.setdefault(position, held) == held
    assert meetings > 0


def search_tree(states, row, schedule, settings, worlds):
    """The moves on simulation after so many worlds, and the tree's nodes."""
    effort = SearchSettings(schedule, mcts, settings)
    agent = agents.ExpertAgent("expert", make_agent("ppo-v1"), lambda *_: effort)
    plan, rows = agent._plan(states.ruleset), np.array([row])
    priors = agent.prior.policy_and_value(states, rows)[0]
    at, moves = (
        np.zeros(1, sequential_halving.PROGRESS),
        np.zeros(priors.shape[1], sequential_halving.MOVE),
    )
    position = states.records, rows, np.zeros(1, np.uint64)
    search = sequential_halving.search(states.game, *plan.modules)
    search(*position, plan.schedule, plan.workspace, at, moves, worlds, priors, priors.astype("f4"))
    return moves[: at["remaining"][0]], plan.workspace.nodes[: plan.workspace.counts[1]]


def value_against_greedy(states, row, action, depth):
    """The network's value so many of its decisions on, or None if `greedy` has to break a tie."""
    network, greedy, values = make_agent("ppo-v1"), make_agent("greedy"), []
    game, only, seat = states.copies(np.array([row])), np.arange(1), states.to_move[row]
    while len(values) < depth:
        game.play(only, np.array([action]))
        if game.to_move[0] == seat:
            ratings, expected = network.policy_and_value(game, only)
            values.append(expected[0, seat])
        else:
            ratings = greedy.action_scores(game, only, np.zeros(1, np.uint64))
            if (ratings > ratings.max() - 1e-6).sum() > 1:
                return None
        action = ratings.argmax()
    return values[-1]


PLAIN = mcts.MctsSettings(
    3, c_puct=0.7, prior_weight=0.02, prior_visits=0.5, temperature=0.07, value_weight=0.0
)


@pytest.mark.slow
def test_opponents_first_reply_by_the_heuristic_where_that_has_the_highest_prior():
    (states, rows, _), compared = midgame("town_builders"), 0
    for row in rows:
        moves, _ = search_tree(
            states,
            row,
            sequential_halving.Schedule(1000, 4),
            PLAIN._replace(heuristic_log_prior=1.0),
            1,
        )
        for move in moves:
            if value := value_against_greedy(states, row, move["action"], depth=3):
                assert move["total"] == pytest.approx(value, abs=1e-5)
                compared += 1
    assert compared >= 5


@pytest.mark.slow
def test_at_a_high_temperature_opponents_follow_their_priors_and_the_searcher_its_values():
    (states, rows, _), own, opponents = midgame("town_builders"), [], []
    settings = PLAIN._replace(c_puct=0.1, prior_flattening=0.4, opponent_temperature=1000.0)
    for row in rows:
        _, nodes = search_tree(states, row, sequential_halving.Schedule(1000, 2), settings, 200)
        for node in nodes[(nodes["visits"] >= 50) & (nodes["count"] > 1)]:
            tries, odds = (
                node["edge_visits"][: node["count"]],
                np.exp(node["prior"][: node["count"]] / 2),
            )
            distance = np.abs(tries / tries.sum() - odds / odds.sum()).max()
            (own if node["mover"] == states.to_move[row] else opponents).append(distance)
    assert max(opponents) < 0.1 < np.mean(own)


def test_prior_flattening_lifts_low_priors_most_and_keeps_their_order():
    priors = np.array([0, -0.01, -2.5, -200])
    assert [sequential_halving.flattened(prior, 0.0) for prior in priors] == list(priors)
    assert [sequential_halving.flattened(prior, 0.4) for prior in priors] == pytest.approx(
        [0, -0.00998, -2.5 * np.log(2), -2.5 * np.log(81)], abs=1e-5
    )


def test_an_expert_searches_with_any_checkpoints_network():
    folder = shipped_folder("checkpoints") / "town66-v0" / "ppo-v0"
    (states, rows, keys), alone = midgame("town66"), make_agent(f"expert:0@{folder}")
    assert np.array_equal(
        alone.action_scores(states, rows, keys),
        make_agent("ppo-v0").action_scores(states, rows, keys),
    )
    assert make_agent(f"expert:8@{folder}").settings(states.ruleset) == {
        "simulations": 8,
        "weights_sha256": alone.settings(states.ruleset)["weights_sha256"],
    }


@pytest.mark.parametrize("name", ["search", "expert"])
def test_a_signal_is_heard_during_a_very_long_search(name):
    states, rows, keys = midgame("town66")
    make_agent(f"{name}:2").step(states, rows, keys)
    handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
        started = time.thread_time()
        with pytest.raises(KeyboardInterrupt):
            make_agent(f"{name}:10000000").step(states, rows, keys)
    finally:
        signal.signal(signal.SIGVTALRM, handler)
    assert time.thread_time() - started < 1.3
