"""The speed benchmark's bookkeeping. No test here depends on how fast anything runs."""

import pytest

from benchmarks.speed import ours, report
from benchmarks.speed.__main__ import PAGE, PARTS
from benchmarks.speed.shared_loops import aec_loop
from benchmarks.speed.worker import Timing, Worker
from town_envs import town66_v0


def test_publishing_changes_only_the_text_between_its_markers(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("a\n<!-- one -->old<!-- /one -->\nb\n<!-- two -->kept<!-- /two -->")
    for text in "first", "second":
        report.publish(page, "one", text)
    expected = "a\n<!-- one -->\n\nsecond\n\n<!-- /one -->\nb\n<!-- two -->kept<!-- /two -->"
    assert page.read_text() == expected
    with pytest.raises(ValueError, match="lacks the markers"):
        report.publish(page, "three", "lost")
    assert page.read_text() == expected


def test_the_page_has_a_place_for_every_part(tmp_path):
    page = tmp_path / "page.md"
    page.write_bytes(PAGE.read_bytes())
    for part in ("machine", *PARTS):
        report.publish(page, part, "a new table")
    assert page.read_text(encoding="utf-8").count("a new table") == len(PARTS) + 1


def test_the_steps_of_finished_seats_are_not_counted():
    env, actions = town66_v0.env(num_players=3), []
    step = env.step
    env.step = lambda action: (actions.append(action), step(action))
    assert aec_loop(env)() == len(actions) - 3
    assert actions.count(None) == 3


def test_the_vector_environments_resets_are_not_counted():
    play = ours.gymnasium_vector(1)
    assert {play() for _ in range(100)} == {0, 1}


def test_a_worker_reports_timings_and_failures():
    with Worker() as worker:
        loop = "ours:batch", "town66_solo", 8, 1, "float32"
        timing = Timing(*worker.call("worker:time_loop", 0.01, *loop))
        assert timing.steps > 0 and timing.steps % 8 == 0 and timing.seconds >= 0.01
        with pytest.raises(ChildProcessError, match="no_such_game"):
            worker.call("footprint:leak", "no_such_game", 1)
