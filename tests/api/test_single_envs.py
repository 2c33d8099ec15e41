"""Rewards, copies, arrays and seeds in the single environments."""

import copy
import json
import pickle
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from tests.naive import RULES
from tests.naive.common import final_rewards
from tests.support.paths import ROOT
from tests.support.singles import (
    KINDS,
    advanced,
    every_kind,
    every_lineup,
    future,
    legal_actions,
    make,
    multiplayer_games,
    started,
    walk,
)
from town_envs import AECGame

every_way_to_copy = pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))],
    ids=["deepcopy", "pickle"],
)


@every_lineup
@pytest.mark.parametrize("reward", ["rank", "win"])
def test_each_seats_total_from_last_is_its_result(game, num_players, reward):
    env = make(game, num_players=num_players, reward=reward)
    for seed in range(5):
        env.reset(seed=seed)
        totals = dict.fromkeys(env.possible_agents, 0.0)
        for agent in env.agent_iter():
            observation, paid, terminated, truncated, _ = env.last()
            assert not truncated
            assert terminated or env.agents == env.possible_agents
            totals[agent] += paid
            env.action_space(agent).seed(seed)
            mask = observation["action_mask"]
            env.step(None if terminated else env.action_space(agent).sample(mask))
        ranks = RULES[game].ranks(env.position(), env.options)
        assert list(totals.values()) == pytest.approx(final_rewards(ranks, reward))
        assert env.agents == []


@every_kind
@every_way_to_copy
def test_a_copy_has_the_same_future_and_is_independent(kind, duplicate):
    env = advanced(started(kind, seed=4), 3)
    position, clone = env.position(), duplicate(env)
    expected = future(clone)
    assert env.position() == position
    assert future(env) == expected


@multiplayer_games
@every_way_to_copy
def test_a_copy_of_a_finished_game_keeps_its_rewards(game, duplicate):
    *_, env = walk(started(game, num_players=3))
    expected = list(env.rewards.values())
    assert any(expected)
    env.step(None)
    clone, paid = duplicate(env), []
    for _ in clone.agent_iter():
        paid.append(clone.last()[1])
        clone.step(None)
    assert paid == expected[1:]


def arrays_given_out(env):
    arrays = [env.observation(), env.action_masks(), env.state()]
    if hasattr(env, "agents"):
        for agent in env.agents:
            arrays += env.observe(agent).values()
        return [*arrays, *env.last()[0].values()]
    observation, *_, info = env.step(legal_actions(env)[0])
    return [*arrays, observation, info["action_mask"]]


@every_kind
def test_arrays_that_were_given_out_never_change(kind):
    env = make(kind)
    first = env.reset(seed=1)
    kept = arrays_given_out(env) + ([first[0], first[1]["action_mask"]] if first else [])
    values = copy.deepcopy(kept)
    future(env)
    assert all(map(np.array_equal, kept, values))


@every_kind
def test_writing_into_what_was_given_out_does_not_change_the_game(kind):
    env, untouched = started(kind), started(kind)
    arrays_given_out(untouched)
    for array in arrays_given_out(env):
        array[:] = 1
    for part in env.position().values():
        if isinstance(part, list):
            part.clear()
    assert future(env) == future(untouched)


def positions_of_seeded_games():
    return [
        [each.position() for each in walk(started(kind, seed=2**63 + 5))][-3:] for kind in KINDS
    ]


def test_a_seed_gives_the_same_games_in_a_fresh_process():
    code = f"import json, {__name__} as t; print(json.dumps(t.positions_of_seeded_games()))"
    root = ROOT
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True)
    assert json.loads(printed) == positions_of_seeded_games()


@every_kind
def test_seeding_again_repeats_the_games_and_keeps_the_options(kind):
    options = {"flips": 5} if "solo" in kind else {"num_players": 4, "reward": "win"}
    env = started(kind, seed=9, **options)
    first = future(env), future(env)
    env.reset(seed=9)
    assert (future(env), future(env)) == first
    assert first[0] != first[1]
    assert options.items() <= env.options.items()


@every_kind
def test_neighbouring_seeds_share_no_deals(kind):
    env, deals = make(kind), []
    for seed in range(4):
        for number in range(10):
            env.reset(seed=None if number else seed)
            deals.append(json.dumps(env.position()))
    assert len(set(deals)) == len(deals)


@every_kind
def test_unseeded_games_differ(kind):
    assert len({str(started(kind, seed=None).position()) for _ in range(3)}) > 1


@every_kind
@pytest.mark.parametrize("convert", [np.uint8, np.int32, np.int64, np.uint64, np.array])
def test_numpy_integers_are_actions(kind, convert):
    env, plain = started(kind), started(kind)
    action = legal_actions(env)[0]
    assert env.action_name(convert(action)) == plain.action_name(action)
    env.step(convert(action))
    plain.step(action)
    assert env.position() == plain.position()


@every_kind
def test_all_64_bits_of_a_seed_count(kind):
    def deal(seed):
        return started(kind, seed=seed).position()

    assert deal(np.uint64(2**64 - 1)) == deal(2**64 - 1)
    assert deal(np.int32(5)) == deal(5)
    assert all(deal(a) != deal(b) for a, b in pairwise([5, 2**32 + 5, 2**63 + 5]))


@every_kind
def test_move_names_and_actions_translate_both_ways(kind):
    for env in walk(started(kind)):
        moves = env.legal_moves()
        assert list(moves) == legal_actions(env)
        for action in list(moves)[::7]:
            assert env.action_name(action) == moves[action]
            assert env.action_id(moves[action]) == action


@every_kind
def test_a_position_survives_json_and_unknown_reset_options_are_ignored(kind):
    position = advanced(started(kind), 3).position()
    env = make(kind)
    env.reset(options={"position": json.loads(json.dumps(position)), "anything": 1})
    assert env.position() == position


def test_the_seed_sets_the_chance_that_follows_a_position():
    position = started("town66").position()
    first, again, other = (future(started("town66", seed, position)) for seed in (1, 1, 2))
    assert first == again
    assert first[:-1] != other[:-1]


@multiplayer_games
def test_only_the_seat_to_move_has_a_mask(game):
    for env in walk(started(game, num_players=4)):
        with_moves = [agent for agent in env.agents if env.observe(agent)["action_mask"].any()]
        over = env.terminations[env.agent_selection]
        assert with_moves == ([] if over else [env.agent_selection])
        assert np.array_equal(env.observation(), env.last()[0]["observation"])


@multiplayer_games
def test_a_reset_between_finished_seats_starts_a_whole_game(game):
    *_, env = walk(started(game))
    env.step(None)
    env.reset(seed=0)
    assert future(env) == future(started(game))


@every_kind
def test_with_copy_false_arrays_are_reused_and_the_game_is_the_same(kind):
    def arrays(env):
        action = legal_actions(env)[0]
        if isinstance(env, AECGame):
            env.step(action)
            return list(env.last()[0].values())
        observation, *_, info = env.step(action)
        return [observation, info["action_mask"]]

    copying, reusing = started(kind), started(kind, copy=False)
    first = arrays(reusing)
    assert all(map(np.array_equal, first, arrays(copying)))
    clone = copy.deepcopy(reusing)
    assert all(map(np.shares_memory, first, arrays(reusing)))
    assert all(map(np.array_equal, first, arrays(copying)))
    assert not any(map(np.shares_memory, first, arrays(clone)))
    assert future(clone) == future(reusing) == future(copying)


@multiplayer_games
def test_finished_seats_leave_as_pettingzoo_has_them_leave(game):
    *_, ours = walk(started(game, num_players=3))
    stock = copy.deepcopy(ours)
    names = "agents agent_selection rewards _cumulative_rewards terminations truncations infos"
    while stock.agents:
        ours.step(None)
        stock._was_dead_step(None)
        for name in names.split():
            assert getattr(ours, name) == getattr(stock, name)
