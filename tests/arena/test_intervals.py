import numpy as np
import pytest

from town_envs.arena.evaluation.comparison import Sample
from town_envs.arena.evaluation.ratings import elo_intervals, elo_ratings
from town_envs.arena.evaluation.rotation import Outcomes
from town_envs.arena.intervals import bounded_interval, mean_interval

TRIALS = 2000


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


def games_on_lucky_deals(chance, win_rate, deals, seats=4):
    """Most of a game's result is its deal's, so a deal's games mostly go the same way."""
    of_the_deal = chance.random((deals, 1)) < win_rate
    of_the_game = chance.random((deals, seats)) < win_rate
    wins = np.where(chance.random((deals, seats)) < 0.85, of_the_deal, of_the_game).astype(float)
    return Outcomes(2 * wins - 1, wins, wins)


@pytest.mark.parametrize(("win_rate", "deals"), [(0.5, 30), (0.25, 250), (0.9, 100)])
def test_intervals_over_deals_cover_the_truth_95_times_in_100(win_rate, deals):
    chance = np.random.default_rng(0)
    runs = [games_on_lucky_deals(chance, win_rate, deals) for _ in range(TRIALS)]
    figures = [run.figures() for run in runs]
    assert 0.935 < coverage([one.win_rate_ci95 for one in figures], win_rate) < 0.97
    assert 0.935 < coverage([one.ci95 for one in figures], 2 * win_rate - 1) < 0.97
    as_if_independent = [bounded_interval(run.wins.ravel()) for run in runs]
    assert coverage(as_if_independent, win_rate) < 0.85


@pytest.mark.parametrize("win_rate", [0.002, 0.01, 0.97, 0.995])
def test_win_rate_intervals_hold_near_the_ends(win_rate):
    chance = np.random.default_rng(1)
    runs = [games_on_lucky_deals(chance, win_rate, 100) for _ in range(TRIALS)]
    intervals = np.array([bounded_interval(run.wins.mean(axis=1)) for run in runs])
    assert coverage(intervals, win_rate) > 0.93
    assert intervals.min() >= 0
    assert intervals.max() <= 1
    assert np.diff(intervals).mean() < 0.08


def test_score_intervals_cover_the_truth_for_skewed_scores():
    scores = 36 - np.random.default_rng(2).poisson(4, (TRIALS, 50))
    assert 0.935 < coverage(map(mean_interval, scores), 32) < 0.965


def test_a_clean_sweep_gets_about_the_exact_binomial_interval():
    assert bounded_interval(np.ones(100)) == pytest.approx((0.9638, 1), abs=2e-3)
    assert bounded_interval(np.zeros(100)) == pytest.approx((0, 0.0362), abs=2e-3)


def round_robin(chance, elo, deals):
    expected = 1 / (1 + 10 ** ((elo[None, :] - elo[:, None]) / 400))
    won = np.triu(chance.random((deals, 1, 1)) < expected, 1)  # One luck for all of a deal's pairs.
    return won + np.tril(1 - won.swapaxes(1, 2), -1).astype(float)


def test_ratings_recover_known_strengths():
    elo = np.array([300.0, 100, -400])
    ahead = round_robin(np.random.default_rng(3), elo, 50_000)
    assert elo_ratings(ahead) == pytest.approx(elo, abs=6)


def test_rating_intervals_cover_the_truth(monkeypatch):
    monkeypatch.setattr("town_envs.arena.evaluation.ratings.BOOTSTRAP_SAMPLES", 200)
    chance, elo = np.random.default_rng(4), np.array([150.0, 0, -150])
    intervals = np.array([elo_intervals(round_robin(chance, elo, 80), key) for key in range(300)])
    assert 0.92 < np.mean((intervals[..., 0] <= elo) & (elo <= intervals[..., 1])) < 0.98


def test_ratings_stay_finite_when_every_pairing_is_a_clean_sweep():
    ahead = np.tile(np.triu(np.ones((5, 5)), 1), (500, 1, 1))
    elo, (low, high) = elo_ratings(ahead), elo_intervals(ahead, 0).T
    assert np.isfinite([low, high]).all()
    assert (np.diff(elo) < -400).all()
    assert ((low < elo) & (elo < high)).all()


@pytest.mark.parametrize(("seeds", "luck_of_a_seed"), [((3, 3), 1), ((3, 6), 1), ((4, None), 0.1)])
def test_differences_cover_the_truth_through_seeds_and_deals(seeds, luck_of_a_seed):
    chance = np.random.default_rng(5)

    def sample(count, mean):
        of_seeds = chance.normal(0, luck_of_a_seed, (count, 1, 1)) if count else np.zeros((1, 1, 1))
        returns = mean + of_seeds + chance.normal(0, 1, (50, 1))
        return Sample([Outcomes(one, one, one) for one in returns], "seed" if count else "deal")

    differences = [sample(seeds[0], 1).minus(sample(seeds[1], 0)) for _ in range(1000)]
    assert 0.925 < coverage([interval for _, interval, _ in differences], 1) < 0.98


@pytest.mark.parametrize("chance_of_a_loss", [(0.01, 0.03), (0.005, 0.06), (0.0, 0.1)])
def test_a_difference_between_two_near_sweeps_has_width_and_covers_the_truth(chance_of_a_loss):
    chance, truth = np.random.default_rng(0), 2 * (chance_of_a_loss[0] - chance_of_a_loss[1])

    def sample(loss):
        returns = np.where(chance.random((25, 2)) < loss, -1.0, 1.0)
        return Sample([Outcomes(returns, returns, returns)], "deal")

    ends = np.array(
        [sample(chance_of_a_loss[1]).minus(sample(chance_of_a_loss[0]))[1] for _ in range(600)]
    )
    assert (ends[:, 0] < ends[:, 1]).all()
    assert ((ends[:, 0] <= truth) & (truth <= ends[:, 1])).mean() > 0.93


def test_equal_scores_do_not_prove_their_mean():
    scores = np.full((3, 1), 28.0)
    low, high = Outcomes(scores, scores, scores).figures().ci95
    assert low < 27.5 and high > 28.5
