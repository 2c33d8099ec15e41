"""The examples that learn on a batch do learn, and are short and on public names."""

import re

import pytest

import town_envs
from tests.project.test_examples import EXAMPLES, run

SHORT_RUNS = {"self_play_ppo.py": ("--steps", "200000"), "tree_search.py": ("--rounds", "20")}


@pytest.mark.parametrize("name", SHORT_RUNS)
def test_an_example_is_short_and_uses_only_public_names(name):
    source = (EXAMPLES / name).read_text(encoding="utf-8")
    assert len(source.splitlines()) < 200
    assert set(re.findall(r"town_envs\.(\w+)", source)) <= set(town_envs.__all__)
    assert not re.search(r"\._[a-z]|\.states\b|\.ruleset\b", source)


@pytest.mark.slow
@pytest.mark.parametrize("name", SHORT_RUNS)
def test_an_example_learns_to_beat_random_play(name):
    pytest.importorskip("torch")
    before, after = (float(share.rstrip("%")) for share in run(name, *SHORT_RUNS[name]).values())
    # Of 1,000 games, a player no better than random wins 50% ± 3.
    assert after > max(55, before + 5)
