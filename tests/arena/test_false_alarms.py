"""How often `town verify` fails an honest entry on fresh deals, measured by resampling."""

import functools

import numpy as np
import pytest

import town_envs
from tests.support.paths import ROOT
from town_envs.arena.benchmark.entries import read_entry
from town_envs.arena.benchmark.suites import SOLO, SUITES
from town_envs.arena.benchmark.verifying import is_clearly_worse

TABLE, TRIALS = SUITES["town66-2p-benchmark-v0"], 5000


@functools.cache
def scores_of(player, suite):
    """`[deals, games of a deal]`."""
    if suite is SOLO:
        scores = read_entry(ROOT / f"benchmarks/entries/{player}.json.gz").scores
    else:
        scores = town_envs.benchmark(player, suite.ruleset, quiet=True).scores
    return np.reshape(scores, (-1, suite.games_a_deal))


def alarms(suite, claimed, deals, fresh, games, trials):
    generator, means = np.random.default_rng(0), claimed.mean(axis=1)
    return sum(
        is_clearly_worse(
            suite, generator.choice(fresh.ravel(), games), generator.choice(means, deals)
        )
        for _ in range(trials)
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("player", "suite"),
    [("greedy-v0", SOLO), ("expert-v2", SOLO), ("random", TABLE), ("greedy", TABLE)],
    ids=lambda value: getattr(value, "name", value),
)
def test_an_honest_entry_fails_at_most_once_in_a_thousand(player, suite):
    scores, usual = scores_of(player, suite), 300 if suite is SOLO else 900
    sizes = [(2, usual), (10, usual), (30, usual), (1800, 6), (1800, 30), (1800, usual)]
    counts = [alarms(suite, scores, deals, scores, games, TRIALS) for deals, games in sizes]
    # At a true rate of 1 in 1,000, each size has 5 alarms on average, and seldom more than 12.
    assert max(counts) <= 12 and sum(counts) <= len(sizes) * TRIALS / 1000, counts


def test_an_agent_that_is_a_tile_worse_than_its_entry_is_nearly_always_caught():
    claimed, true = scores_of("expert-v2", SOLO), scores_of("ppo-v1", SOLO)
    assert alarms(SOLO, claimed, 2000, true, 300, trials=200) >= 195
