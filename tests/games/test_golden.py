import json

import pytest

from tests.golden import one_seat, playthroughs
from tests.golden.playthroughs import PLANS, play, stored


@pytest.mark.parametrize("plan", PLANS, ids=lambda plan: " ".join(map(str, plan[:3])))
def test_a_released_version_plays_as_it_always_has(plan):
    assert play(*plan) == stored()[json.dumps(plan)], playthroughs.__doc__


@pytest.mark.parametrize("plan", one_seat.PLANS, ids=json.dumps)
def test_a_seed_gives_one_seat_the_games_that_it_always_has(plan):
    if plan[0] == "vec_env":
        pytest.importorskip("sb3_contrib")
    assert one_seat.digest(*plan) == one_seat.stored()[json.dumps(plan)]


def test_no_stored_playthrough_has_been_dropped_from_the_plans():
    assert set(stored()) == set(map(json.dumps, PLANS))


def test_the_script_refuses_to_store_a_change(tmp_path, monkeypatch):
    store = tmp_path / "playthroughs.jsonl"
    store.write_text(text := json.dumps({"plan": PLANS[0], "lines": ["deal 000000"]}) + "\n")
    monkeypatch.setattr(playthroughs, "STORE", store)
    with pytest.raises(SystemExit, match="-v1"):
        playthroughs.store_missing()
    assert store.read_text() == text
