import json

import pytest

from tests.golden import playthroughs
from tests.golden.playthroughs import PLANS, play, stored


@pytest.mark.parametrize("plan", PLANS, ids=lambda plan: " ".join(map(str, plan[:3])))
def test_a_released_version_plays_as_it_always_has(plan):
    assert play(*plan) == stored()[json.dumps(plan)], playthroughs.__doc__


def test_no_stored_playthrough_has_been_dropped_from_the_plans():
    assert set(stored()) == set(map(json.dumps, PLANS))


def test_the_script_refuses_to_store_a_change(tmp_path, monkeypatch):
    store = tmp_path / "playthroughs.jsonl"
    store.write_text(text := json.dumps({"plan": PLANS[0], "lines": ["deal 000000"]}) + "\n")
    monkeypatch.setattr(playthroughs, "STORE", store)
    with pytest.raises(SystemExit, match="-v1"):
        playthroughs.store_missing()
    assert store.read_text() == text
