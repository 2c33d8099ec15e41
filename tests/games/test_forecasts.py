"""What version 1 of the move features foresees, against trying everything."""

import numpy as np
import pytest

import town_envs
from town_envs.agents import make_agent
from town_envs.games import find_game
from town_envs.games.town66_solo.ai.outlook import SKIP_WEIGHTS, TYPICAL
from town_envs.games.town_builders.ai.features_v1 import OF
from town_envs.jit import kernel
from town_envs.jit.vectors import add, flags, larger, load, log2, root, smaller, store, total


def test_vectors_compute_as_numpy_does():
    @kernel
    def build(game):
        def compute(table):
            a, b = load(table, 0), load(table, 1)
            store(table, 2, 1 - a * b / 3 + (a > b) * flags(0b0110))
            store(table, 3, larger(root(a), smaller(b, 2)))
            add(table, 4, log2(a))
            return total(a)

        return compute

    table = np.ones((5, 8), np.float32)
    a, b = table[:2] = np.random.default_rng(0).lognormal(0, 2, (2, 8))
    assert build(find_game("town66"))(table.ravel()) == pytest.approx(a.sum())
    expected = 1 - a * b / 3 + (a > b) * np.isin(range(8), [1, 2])
    np.testing.assert_allclose(table[2], expected, rtol=1e-5)
    np.testing.assert_allclose(table[3], np.maximum(a**0.5, np.minimum(b, 2)), rtol=1e-5)
    np.testing.assert_allclose(table[4], 1 + np.log2(a), atol=0.002)


def along_games(game, count):
    """After each move of `greedy`: the batch, the game, the move, and its features by name."""
    games = town_envs.batch(game, count, seed=0, auto_reset=False)
    step, agent = games.reset(), make_agent("greedy", 0)
    while not step.terminated.all():
        moves = town_envs.move_features(game, step.observation, version=1)
        actions, playing = agent.act_batch(games), np.flatnonzero(~step.terminated)
        names = {i: games.action_name(i, actions[i]) for i in playing}
        step = games.step(actions)
        for i in playing:
            (row,) = moves.features[i][moves.actions[i] == actions[i]]
            yield games, i, names[i], {name: field.of(row) for name, field in moves.layout.items()}


def town_of(position):
    rows = enumerate(position["board"])
    cells = {(r, c): tile for r, row in rows for c, tile in enumerate(row.split())}
    return {cell: tile for cell, tile in cells.items() if tile != "."}


def cells_for(town, tile, *, now=False):
    def fits(row, column):
        in_line = [other for (r, c), other in town.items() if r == row or c == column]
        touches = any(abs(r - row) + abs(c - column) == 1 for r, c in town)
        clashes = any(other[0] == tile[0] or other[1:] == tile[1] for other in in_line)
        return (row, column) not in town and not clashes and (touches or not now)

    return [(row, column) for row in range(6) for column in range(6) if fits(row, column)]


def weight_of_plans(town, leaving):
    if not leaving:
        return 1
    (tile, left_out), *rest = leaving
    placed = sum(weight_of_plans(town | {cell: tile}, rest) for cell in cells_for(town, tile))
    return placed + left_out * weight_of_plans(town, rest)


@pytest.mark.slow
def test_belief_propagation_nearly_counts_the_ways_to_finish_a_solo_town():
    exact, estimated, tops = [], [], {}
    for games, i, name, features in along_games("town66_solo", 40):
        position = games.position(i)
        town = town_of(position)
        if len(town) == 24 and name.startswith("place"):
            left = [tile for stack in position["stacks"] for tile in stack]
            leaving = [(tile, SKIP_WEIGHTS[tops[i].get(tile, 0)]) for tile in left]
            exact.append(np.log2(weight_of_plans(town, leaving)))
            estimated.append(5 * features["plans"][0] + TYPICAL[24])
        tops[i] = {stack[0]: len(stack) for stack in position["stacks"] if stack}
    assert len(exact) > 25 and np.std(exact) > 3
    assert np.abs(np.subtract(exact, estimated)).mean() < 1


@pytest.mark.slow
def test_town66_knows_how_many_tiles_fit_after_ones_best_next_placement():
    checked = 0
    for games, i, name, features in along_games("town66", 20):
        position = games.position(i)
        if name == "keep" and features["crowded"] and not position["out"]:
            town, hand = town_of(position), position["hands"][1 - position["to_move"]]
            fitting = [
                sum(bool(cells_for(town | {cell: tile}, t, now=True)) for t in {*hand} - {tile})
                for tile in hand
                for cell in cells_for(town, tile, now=True)
            ]
            assert 2 * features["own_next"][0] == max(fitting, default=0)
            checked += 1
    assert checked > 50


@pytest.mark.slow
@pytest.mark.parametrize("seats", [2, 4])
def test_town66_forecasts_the_reward_better_than_a_count_of_tiles_does(seats):
    games = town_envs.batch("town66", 300, seed=0, num_players=seats, auto_reset=False)
    step, agent = games.reset(), make_agent("ppo-v0")
    rewards, seen = np.zeros((300, seats)), []
    while not step.terminated.all():
        moves = town_envs.move_features("town66", step.observation, version=1, num_players=seats)
        actions = agent.act_batch(games)
        for i in np.flatnonzero(~step.terminated):
            (row,) = moves.features[i][moves.actions[i] == actions[i]]
            position = games.position(i)
            held = np.array([len(hand) for hand in position["hands"]])
            if len(town_of(position)) >= 18:
                seat, foreseen = position["to_move"], moves.layout["beating"].of(row)[0] / 2
                seen.append((i, seat, foreseen, held.mean() - held[seat]))
        step = games.step(actions)
        rewards += step.rewards
    game, seat, foreseen, lead = map(np.array, zip(*seen, strict=True))
    final = rewards[game, seat]
    assert np.corrcoef(final, foreseen)[0, 1] > max(0.45, np.corrcoef(final, lead)[0, 1] + 0.2)


def best_bonus_of_the_turn(games, i):
    """Every way to play the turn up to its `take`."""
    trials, seat, best = games.states.copies(np.array([i])), games.position(i)["to_move"], 0
    while len(trials):
        is_done = trials.records["phase"] == 2
        for cubes in trials.records["colour_cubes"][is_done, seat]:
            best = max(best, cubes[cubes == cubes.max()].sum())
        rows, actions = (trials.observe(np.arange(len(trials)))[1] * ~is_done[:, None]).nonzero()
        if not len(rows):
            return best
        trials = trials.copies(rows)
        trials.play(np.arange(len(rows)), actions)


@pytest.mark.slow
def test_town_builders_knows_the_next_seats_best_bonus_near_the_end():
    right = []
    for games, i, name, features in along_games("town_builders", 40):
        foreseen = round(10 * features["seats"][1, OF.next_bonus])
        if name.startswith("take") and foreseen:
            right.append(foreseen == best_bonus_of_the_turn(games, i))
    assert len(right) > 150 and np.mean(right) > 0.95  # A broker may also open or fill a town.
