"""The worked cases hold for the environments and for the naive rules."""

import json

import pytest

from tests.naive import RULES
from tests.support.driving import make_driver
from tests.support.paths import ROOT

CASES = [
    pytest.param(game, case, id=f"{game}: {case['name']}")
    for game in RULES
    for line in (ROOT / "tests" / "cases" / f"{game}.jsonl").read_text().splitlines()
    for case in [json.loads(line)]
]


@pytest.mark.parametrize(("game", "case"), CASES)
def test_environment_follows_case(game, case):
    table = make_driver(game, **case["options"]).reset(seed=0, position=case["position"])
    assert table.position() == case["position"]
    assert table.legal_moves() == case["legal"]
    if "move" in case:
        assert table.play(case["move"]) == pytest.approx(case["rewards"])
        assert table.position() == case["after"]
        assert table.legal_moves() == case["legal_after"]
        assert table.is_over() == case["over"]
        assert table.scores() == case["scores"]


@pytest.mark.parametrize(("game", "case"), CASES)
def test_naive_rules_follow_case(game, case):
    rules = RULES[game]
    options = rules.DEFAULTS | case["options"]
    assert rules.legal_moves(case["position"], options) == case["legal"]
    if "move" in case:
        after = rules.after(case["position"], case["move"], options)
        assert after == case["after"]
        assert rules.rewards(case["position"], after, options) == pytest.approx(case["rewards"])
        assert rules.legal_moves(after, options) == case["legal_after"]
        assert rules.is_over(after, options) == case["over"]
        assert rules.scores(after, options) == case["scores"]
