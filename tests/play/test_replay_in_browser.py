"""`town replay`, used in headless browsers."""

import dataclasses
import re

import pytest
from playwright.sync_api import expect

from tests.support import browsing
from tests.support.browser_agents import menu_with, slow
from tests.support.browsing import MARKUP, at_turn, failing, port_of, serving
from tests.support.sample_games import random_record
from town_envs.play.replay import replay_app

pytestmark = pytest.mark.slow
browser, tabs = browsing.browser, browsing.tabs


@pytest.fixture(scope="module")
def record():
    return dataclasses.replace(random_record("town66"), players=[MARKUP, "other"])


@pytest.fixture(scope="module")
def address(record):
    with serving(replay_app(record, menu=menu_with(mine=slow))) as served:
        yield served


@pytest.fixture
def page(tabs, address):
    page = tabs.new_page()
    page.goto(address)
    at_turn(page, 0)
    return page


def test_a_replay_is_stepped_through(page, record):
    expect(page.locator("#count")).to_have_text(f"Before move 1 of {len(record.moves)}")
    page.click("#forward")
    expect(page.locator("#log")).to_contain_text(record.moves[0].draws[0])
    page.select_option("#viewer", "1")
    expect(page.locator("#log")).not_to_contain_text(record.moves[0].draws[0])
    page.click("#run")
    expect(page.locator("#log li").nth(2)).to_be_attached()
    page.keyboard.press("End")
    expect(page.locator("#result")).to_contain_text(MARKUP)
    assert page.locator("#game img").count() == 0


def test_arrow_keys_only_step_and_a_reload_keeps_the_place(page):
    page.select_option("#viewer", "0")
    for turn, control in enumerate(["#viewer", "#turn", "#reviewer"], 1):
        page.press(control, "ArrowRight")
        at_turn(page, turn)
    page.reload()
    at_turn(page, 3)
    expect(page.locator("#viewer")).to_have_value("0")


def test_failed_presses_are_not_counted_and_the_error_goes(page):
    with failing(page, "records/*/frame"):
        for _ in range(3):
            page.click("#forward")
            expect(page.locator("#turn")).to_have_value("0")
        expect(page.locator("#trouble")).to_contain_text("not answering")
    page.click("#forward")
    at_turn(page, 1)
    expect(page.locator("#trouble")).to_be_hidden()


def test_a_review_survives_a_failure_and_leads_to_the_costly_moves(page, record):
    page.select_option("#reviewer", "mine")
    with failing(page, "records/*/review"):
        page.click("#begin-review")
        expect(page.locator("#trouble")).to_be_visible()
    page.click("#retry")
    worst = page.locator("#costliest button").first
    turn = int(re.search(r"Move (\d+)", worst.inner_text())[1]) - 1
    expect(page.locator("#findings")).to_contain_text("games that greedy played out")
    assert page.locator("#review img").count() == 0
    worst.click()
    at_turn(page, turn)
    expect(page.locator("#count")).to_contain_text(f"move {turn + 1} of")
    expect(page.locator("#viewer")).to_have_value(str(record.moves[turn].seat))
    page.click("#chart", position={"x": 5, "y": 50})
    at_turn(page, 0)
    page.select_option("#reviewer", "greedy")
    expect(page.locator("#findings")).to_be_empty()


def test_a_page_never_steps_through_another_servers_record(tabs, record):
    page, solo = tabs.new_page(), random_record("town66_solo")
    with serving(replay_app(record, menu=menu_with())) as address:
        page.goto(address)
        page.click("#forward")
        at_turn(page, 1)
    with serving(replay_app(record, menu=menu_with()), port_of(address)):
        page.click("#forward")
        at_turn(page, 2)
    with serving(replay_app(solo, menu=menu_with()), port_of(address)):
        page.click("#forward")
        expect(page.locator("#trouble")).to_contain_text("another record")
        expect(page.locator("#retry, #game button:enabled").locator("visible=true")).to_have_count(
            0
        )
        at_turn(page, 2)
        page.reload()
        expect(page.locator("#title")).to_have_text("TOWN66 solo")
        at_turn(page, 0)
        assert "seat" not in page.text_content("#viewer")
