"""A resampled copy keeps what the seat sees, and owes nothing to what it does not."""

import copy
from itertools import combinations, permutations

import numpy as np
import pytest

from tests.games.test_naive_agreement import assert_uniform
from tests.games.test_observations import visible
from tests.naive.common import TILES
from tests.support.singles import advanced, every_kind, future, legal_actions, started, walk
from town_envs.agents import make_agent

games_with_hidden_information = pytest.mark.parametrize(
    "kind", ["aec town66", "gymnasium town66", "gymnasium town66_solo"]
)


def viewer(env):
    return env.possible_agents.index(env.agent_selection) if hasattr(env, "agents") else env.seat


def shown_by(env):
    return (
        visible(env.position(), viewer(env)),
        env.observation().tolist(),
        env.legal_moves(),
        env.render(),
        getattr(env, "infos", None),
    )


@games_with_hidden_information
def test_nothing_hidden_shows_in_any_phase(kind):
    changed = []
    for env in walk(started(kind, seed=2, render_mode="ansi")):
        clone = env.resampled(1)
        changed.append(clone.position() != env.position())
        assert shown_by(clone) == shown_by(env)
        if legal_actions(env):
            # A copy reuses its original's observation; a loaded position computes its own.
            loaded = started(kind, position=clone.position(), render_mode="ansi")
            assert shown_by(loaded) == shown_by(env)
            assert make_agent("random", 3).act(clone) == make_agent("random", 3).act(env)
    assert np.mean(changed) > 0.5


@games_with_hidden_information
def test_a_spectator_sees_what_is_hidden(kind):
    env = started(kind, render_mode="ansi", spectator=True)
    assert env.resampled(1).render() != env.render()


@every_kind
def test_a_copy_depends_on_its_seed_and_not_on_hidden_tiles_or_chance(kind):
    env = advanced(started(kind, seed=3), 3)
    other_hidden_features = env.resampled(100)
    expected = future(env.resampled(7))
    assert future(other_hidden_features.resampled(7)) == expected
    assert future(env.resampled(8)) != expected


@every_kind
def test_playing_in_a_copy_leaves_the_original_alone(kind):
    env = advanced(started(kind), 3)
    untouched = copy.deepcopy(env)
    future(env.resampled(0))
    assert future(env) == future(untouched)


@every_kind
def test_a_copy_samples_actions_from_its_own_seed(kind):
    def space_of(env):
        return env.action_space("player_0") if hasattr(env, "agents") else env.action_space

    def samples(env):
        return [space_of(env).sample() for _ in range(8)]

    env = started(kind)
    space_of(env).seed(0)
    untouched = copy.deepcopy(env)
    assert samples(env.resampled(1)) == samples(env.resampled(1)) != samples(env.resampled(2))
    assert samples(env) == samples(untouched)


def test_a_copy_opens_no_window():
    env = started("town66")
    env.render_mode = "human"
    assert env.resampled(0).render_mode is None


def test_a_copy_does_not_know_the_seed_of_the_deal():
    assert started("town66_solo", seed=12345).resampled(0).np_random_seed != 12345


def test_other_hands_are_dealt_uniformly_within_their_colours():
    position = started("town66", num_players=3).position() | {
        "board": ["A1 . . . . .", *[". . . . . ."] * 5],
        "hands": [["A2", "B1"], ["A3", "A4"], ["A5", "B2"]],
    }
    env = started("town66", position=position, num_players=3)
    hands = [env.resampled(seed).position()["hands"] for seed in range(1200)]
    reds, blues = ["A3", "A4", "A5", "A6"], TILES[7:12]
    possible = [
        (*pair, red, blue)
        for pair in combinations(reds, 2)
        for red in set(reds) - set(pair)
        for blue in blues
    ]
    assert_uniform([(*second, *third) for _, second, third in hands], possible)


def test_tiles_below_the_tops_are_shuffled_uniformly_across_the_stacks():
    env = started("town66_solo")
    stacks = env.position()["stacks"]
    hidden = sorted(tile for stack in stacks for tile in stack[1:])
    copies = [env.resampled(seed).position()["stacks"] for seed in range(1000)]
    for stack, depth in (0, 1), (1, 6), (2, 11):
        assert_uniform([each[stack][depth] for each in copies], hidden)
    orders = [
        tuple(np.argsort([each[0][1], each[0][2], each[2][11], each[1][5]])) for each in copies
    ]
    assert_uniform(orders, permutations(range(4)))


def test_the_next_draw_is_dealt_again():
    env = started("town66")
    place = legal_actions(env)[0]
    before, drawn = env.position(), []
    for seed in range(400):
        clone = env.resampled(seed)
        clone.step(place)
        drawn += set(clone.position()["hands"][0]) - set(before["hands"][0])
    assert set(drawn) == set(TILES) - {before["board"][0][:2], *before["hands"][0]}
