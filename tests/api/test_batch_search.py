"""The calls that make a batch a base for search, and uint8 observations."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from scipy.stats import chisquare

import town_envs
from tests.api.test_batch import fresh, positions, run, until_a_game_ends
from tests.games.test_observations import observations
from tests.support.singles import every_game, multiplayer_games, started
from town_envs.core import kernels
from town_envs.core.observing import UINT8
from town_envs.games import find_game


def same(first, second):
    return all(map(np.array_equal, first, second))


def played_out(games):
    while not (step := games.step(games.sample_actions())).terminated.all():
        pass
    return step


@every_game
def test_restored_games_play_on_alike_in_another_batch(game):
    games = fresh(game, 5)
    run(games, 3)
    step = games.step(games.sample_actions())
    picked = np.array([4, 0, 0, 2] * 75)
    with town_envs.batch(game, 300, seed=9, threads=2) as other:
        shown = other.restore(games.snapshot()[picked])
        assert same(shown[:3], (field[picked] for field in step[:3]))
        assert not shown.rewards.any()
        for _ in range(60):
            actions = games.sample_actions()
            expected = [field[picked] for field in games.step(actions)]
            assert same(other.step(actions[picked]), expected)


@pytest.mark.parametrize("rows", [[3, 1], np.array([3, 1], np.uint8), range(3, 0, -2)], ids=type)
def test_rows_choose_the_games_that_are_saved_and_restored(rows):
    games = fresh("town66", 4)
    before = positions(games)
    saved = games.snapshot(rows)
    assert saved.dtype == np.uint8
    assert np.array_equal(saved, games.snapshot()[[3, 1]])
    games.restore(saved, rows=[True, False, True, False])
    assert positions(games) == [before[3], before[1], before[1], before[3]]
    games.restore(np.frombuffer(b"." + saved[0].tobytes(), np.uint8, offset=1), rows=1)
    games.restore(games.snapshot([]), rows=[])
    assert positions(games) == [before[3], before[3], before[1], before[3]]


@every_game
def test_any_altered_bit_or_moved_word_is_refused_and_nothing_changes(game):
    games = fresh(game, 2)
    saved = games.snapshot()
    run(games, 2)
    before = games.snapshot()
    altered = [np.zeros_like(saved[1]), np.roll(saved[1], 8), np.roll(saved[1], 16)]
    altered.append(np.concatenate([saved[0, :40], saved[1, 40:]]))
    for byte in range(saved.shape[1]):
        altered.append(saved[1].copy())
        altered[-1][byte] ^= 1 << byte % 8
    for row in altered:
        with pytest.raises(ValueError, match="row 1 was altered"):
            games.restore([saved[0], row])
    assert np.array_equal(games.snapshot(), before)


def test_snapshots_of_other_rules_and_misshapen_arguments_are_refused():
    games = fresh("town66", 2)
    saved = games.snapshot()
    for wrong, rows, message in [
        (fresh("town66", 2, num_players=3).snapshot(), None, "not a snapshot of town66 with these"),
        (fresh("town66", 2, reward="win").snapshot(), None, "not a snapshot"),
        (fresh("town66_solo", 2).snapshot(), None, "not a snapshot"),
        (saved[:, :-1], None, "not a snapshot"),
        (saved.astype(np.int64), None, "uint8"),
        (saved[None], None, "a row for each game"),
        (None, None, "uint8"),
        (saved[:1], None, "each of 2 games, not 1"),
        (saved, [1, 1], "game 1 more than once"),
        (saved, [0, 2], "from 0 to 1"),
        (saved, [0, -1], "from 0 to 1"),
        (saved, [0.0, 1.0], "rows must be integers"),
        (saved, [[0, 1]], "rows of shape"),
        (saved, [True], "rows must be a bool for each of 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            games.restore(wrong, rows)
    assert np.array_equal(games.snapshot(), saved)
    with pytest.raises(ValueError, match=r"call reset\(\) first"):
        town_envs.batch("town66", 2).restore(saved[:1], [0])


@every_game
def test_without_auto_reset_a_finished_game_stays_finished(game):
    games, restarting = fresh(game, auto_reset=False), fresh(game)
    first, expected = until_a_game_ends(games), until_a_game_ends(restarting)
    assert same(first[3:], expected[3:])
    ended = first.terminated.argmax()
    last = played_out(games)
    after = games.step([-1, 10**6, 0, 1, 2, 3, 4, 5])
    assert after.terminated.all() and (after.to_move == -1).all()
    assert not (after.action_mask.any() or after.rewards.any() or after.illegal.any())
    assert np.array_equal(after.observation, last.observation)
    assert np.array_equal(after.observation, games.observe(after.to_move))
    assert games.position(ended) == games.final_position(ended) == restarting.final_position(ended)
    assert np.array_equal(games.final_observation(ended), restarting.final_observation(ended))
    assert not games.reset().terminated.any()


def test_a_finished_game_is_restored_as_finished_or_else_restarted():
    games = fresh("town66", auto_reset=False)
    played_out(games)
    finished = games.step(games.sample_actions())
    games.resample(0)
    for auto_reset in False, True:
        other = fresh("town66", auto_reset=auto_reset)
        step = other.restore(games.snapshot())
        assert same(step[3:], finished[3:])
        assert step.action_mask.any(axis=1).tolist() == [auto_reset] * 8
        for i in range(8):
            assert np.array_equal(other.final_observation(i), games.final_observation(i))


@every_game
def test_inactive_games_stay_as_they_are(game):
    games = town_envs.batch(game, 4, seed=0)
    before, saved, everyone = games.reset(), games.snapshot(), copy.deepcopy(games)
    actions, active = games.sample_actions(), np.array([True, False, False, True])
    expected = everyone.step(actions)
    actions[1] = -2
    step = games.step(actions, active=active)
    assert same((field[active] for field in step), (field[active] for field in expected))
    assert same((field[~active] for field in step), (field[~active] for field in before))
    assert np.array_equal(games.snapshot(~active), saved[~active])
    with pytest.raises(ValueError, match="game 1: action -2 is outside"):
        games.step(actions, active=~active)
    for wrong in [1, 0, 0, 1], active[:3], True:
        with pytest.raises(ValueError, match="active must be a bool for each of 4"):
            games.step(actions, active=wrong)


@pytest.mark.parametrize("game", ["town66", "town66_solo"])
def test_resampling_keeps_what_is_seen_and_forgets_what_is_hidden(game):
    games = fresh(game, 1)
    run(games, 4)
    copies = town_envs.batch(game, 6)
    seen = copies.restore(games.snapshot([0] * 6))
    copies.resample(1, rows=range(5))
    assert positions(copies)[5] == games.position(0)
    assert len({str(position) for position in positions(copies)}) >= 5
    assert same(copies.restore(copies.snapshot()), seen)

    def guesses(seed, source):
        copies.restore(source.repeat(6, axis=0))
        copies.resample(seed)
        return positions(copies), copies.states.records["rng_key"].tolist()

    other_hidden_features = copies.snapshot([0])
    assert (
        guesses(2, games.snapshot())
        == guesses(2, other_hidden_features)
        != guesses(3, other_hidden_features)
    )


def test_resampling_puts_each_solo_tile_in_each_hidden_place_equally_often():
    games, copies = fresh("town66_solo", 1), town_envs.batch("town66_solo", 30_000)
    run(games, 3)
    copies.restore(games.snapshot([0] * 30_000))
    copies.resample(0)
    stacks, heights = copies.states.records["stacks"], copies.states.records["heights"][0]
    hidden = np.hstack([stacks[:, stack, : height - 1] for stack, height in enumerate(heights)])
    ranks = np.searchsorted(np.sort(hidden[0]), hidden)
    assert (np.sort(hidden) == np.sort(hidden[0])).all()
    places = [np.bincount(column) for column in ranks.T]
    neighbours = [np.bincount((a - b) % len(places))[1:] for a, b in itertools.pairwise(ranks.T)]
    assert min(chisquare(np.ravel(counts)).pvalue for counts in (places, neighbours)) > 1e-3


@multiplayer_games
def test_observe_shows_any_seat(game):
    games = fresh(game, 3, num_players=3)
    run(games, 5)
    views = [observations(started(game, position=each, num_players=3)) for each in positions(games)]
    assert same(games.observe(1), (view[1] for view in views))
    assert same(games.observe([2, 0, 1]), [views[0][2], views[1][0], views[2][1]])
    for wrong in 3, -1, 0.0, True, None, [0, 1], [0, 1, 3], [0, 1, -1], [0.0, 1.0, 2.0]:
        with pytest.raises(ValueError, match="seat"):
            games.observe(wrong)


@every_game
def test_uint8_is_the_rounded_float(game):
    exact, small = fresh(game, 20), fresh(game, 20, dtype=np.uint8)
    for _ in range(60):
        actions = exact.sample_actions()
        expected, step = exact.step(actions), small.step(actions)
        assert step.observation.dtype == np.uint8
        assert np.array_equal(step.observation, np.round(255 * expected.observation))
        assert same(step[1:], expected[1:])


def test_uint8_reaches_every_call_that_observes_and_any_game(monkeypatch):
    game = find_game("town66")
    exact, small = fresh(game), fresh(game, dtype="uint8")
    ended = until_a_game_ends(exact).terminated.argmax()
    until_a_game_ends(small)
    expected = np.round(255 * exact.observe(1))
    assert np.array_equal(small.observe(1), expected)
    assert np.array_equal(
        small.final_observation(ended), np.round(255 * exact.final_observation(ended))
    )
    monkeypatch.delattr(game.observation, "WRITE_ONLY")
    monkeypatch.setattr(
        kernels, "observe", lambda *_, f=kernels.observe.__wrapped__: f(game, UINT8)
    )
    assert np.array_equal(small.observe(1), expected)


def test_a_batch_too_large_for_the_processors_cache_gives_the_same_steps(monkeypatch):
    expected = run(fresh("town66", 601), 20)
    monkeypatch.setattr("town_envs.api.batch.batch.LARGEST_CACHED", 0)
    with fresh("town66", 601, threads=2) as games:
        assert run(games, 10) == expected[:10]
        with pickle.loads(pickle.dumps(games)) as clone:
            assert run(clone, 10) == expected[10:]


def test_memory_is_reused_only_when_no_view_of_it_is_left():
    games = fresh("town66", 1000)
    step = games.step(games.sample_actions())
    views = [step.observation[5:9, ::2].T, memoryview(step.action_mask)]
    values = [np.array(view) for view in views]
    del step
    addresses = {games.step(games.sample_actions()).observation.ctypes.data for _ in range(9)}
    assert same(views, values)
    assert len(addresses) == 1
