import hashlib

import numpy as np
import pytest

import town_envs
from benchmarks import solo_beam
from town_envs.arena.benchmark.solo import DEALS, RULESET, summarise
from town_envs.arena.benchmark.suites import SOLO
from town_envs.arena.matches import seeded_deals
from town_envs.core.states import States

PINNED = "9b2f0244d7aefe043923cae1a6c9239363cf834a4d12cc3985360e46dc7e0174"


def test_the_deals_never_change():
    states = States(RULESET, DEALS)
    states.deal(np.arange(DEALS), SOLO.deals(range(DEALS)).keys)
    stacks = (states.position(row)["stacks"] for row in range(DEALS))
    lines = [" ".join(tile for stack in deal for tile in stack) + "\n" for deal in stacks]
    assert len(set(lines)) == 10_000
    assert hashlib.sha256("".join(lines).encode()).hexdigest() == PINNED


def test_the_seed_moves_the_agent_and_not_the_deals():
    first, second = SOLO.deals(range(100), seed=0), SOLO.deals(range(100), seed=1)
    assert (first.keys == second.keys).all()
    assert not np.isin(first.decision_keys, second.decision_keys).any()
    assert not np.isin(first.keys, seeded_deals(0, range(100)).keys).any()


def test_fewer_deals_are_the_first_ones():
    scores = town_envs.benchmark("random", deals=250).scores
    assert len(scores) == 250
    assert town_envs.benchmark("random", deals=130).scores == scores[:130]


def test_the_summary_follows_from_the_scores():
    result = summarise("a", np.array([29, 30, 36, 29]), seconds=2.0)
    assert (result.games, result.mean, result.share_30, result.share_36) == (4, 31, 0.5, 0.25)
    assert result.ci95 == pytest.approx((25.643, 36.357), abs=1e-3)
    assert result.distribution[29:] == [2, 1, 0, 0, 0, 0, 0, 1]
    assert "500.00 ms" in str(result)


@pytest.mark.parametrize("deals", [0, 10_001, 2.5])
def test_there_are_only_so_many_deals(deals):
    with pytest.raises(ValueError, match="deals must be a whole number from 1 to 10000"):
        town_envs.benchmark("random", deals=deals)


def test_the_beam_search_gains_from_width_and_is_no_entry():
    narrow, wide = solo_beam.run(deals=12, width=2), solo_beam.run(deals=12, width=100)
    assert wide.mean > max(narrow.mean + 1, town_envs.benchmark("greedy", deals=12).mean + 3)
    assert "NOT AN ENTRY" in str(wide)
    with pytest.raises(ValueError, match="unknown agent"):
        town_envs.benchmark("beam")
