"""The table after a double click, a lost answer, a restart, or a server that has gone silent."""

import pytest
from playwright.sync_api import expect

from tests.support import browsing
from tests.support.browser_agents import first_legal, menu_with
from tests.support.browsing import (
    BUILDERS,
    TOWN66,
    at_turn,
    double_click,
    held_up,
    is_over,
    join_when,
    offering,
    port_of,
    resize,
    serving,
)
from town_envs.play.app import GameApp

pytestmark = pytest.mark.slow
browser, tabs, page = browsing.browser, browsing.tabs, browsing.page
table, address = browsing.table, browsing.address


def new_server(**guests):
    return GameApp(menu_with(**guests), seed=0).app()


def test_a_double_click_on_the_last_move_does_not_start_another_game(page, address):
    resize(page, (768, 1024))
    shown = join_when(page, address, offering("retire"), TOWN66, 2, against="random", keeps=True)
    assert any("retired" in words or "went out" in words for _, words in shown["log"])
    with held_up(page, "games"):
        double_click(page.get_by_role("button", name="Retire"), 400, "#again")
        assert page.inner_text("#again") == "Play again"


@pytest.mark.parametrize(("milliseconds", "is_meant"), [(120, False), (350, True)])
def test_the_architect_may_click_one_town_twice_but_a_double_click_is_one(
    page, address, milliseconds, is_meant
):
    for _ in range(40):
        shown = join_when(page, address, lambda _: True, BUILDERS, 3)
        if offering("extend")(shown):
            break
    town = "[data-click='town 2']"
    double_click(page.locator(town), milliseconds, f"#game[data-turn='1'] {town}")
    if not is_meant:
        page.click("[data-click='town 4']")
    expect(page.locator("#log")).to_contain_text(f"You invested in town {2 if is_meant else 4}")


def test_a_quick_tap_on_a_hint_counts_and_the_page_needs_no_site_data(page, address):
    page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw 0; }})")
    join_when(page, address, lambda shown: len(shown["choices"]) > 1, TOWN66, 2)
    second = "#hints li:nth-child(2) label"
    double_click(page.locator("#hint"), 150, second)
    expect(page.locator(f"{second} input")).to_be_checked()


@pytest.mark.parametrize("retried", ["Keep my hand", "a discard"])
def test_a_move_whose_answer_was_lost_is_not_said_to_have_failed(page, address, retried):
    shown = join_when(page, address, offering("keep"), TOWN66, 2)

    def lose_the_answer(route):
        page.request.post(route.request.url, data={"turn": shown["turn"], "move": "keep"})
        route.abort()

    page.route("**/move", lose_the_answer)
    page.click("text=Keep my hand")
    expect(page.locator("#trouble")).to_be_visible()
    page.unroute("**/move")
    page.click("#targets .next" if retried == "a discard" else f"text={retried}")
    expect(page.locator("#log")).to_contain_text("You kept")
    notice = page.text_content("#notice")
    assert "had reached the server" in notice if retried == "a discard" else notice == ""


@pytest.mark.parametrize("control", ["#hint", "text=Keep my hand", "#back"])
def test_a_game_that_the_server_has_lost_invites_no_more_clicks(page, control):
    is_finished = control == "#back"
    with serving(new_server()) as address:
        last = join_when(page, address, is_over if is_finished else offering("keep"), TOWN66, 2)
        if is_finished:
            page.click("#back")
            at_turn(page, last["turn"] - 1)
    with serving(new_server(), port_of(address)):
        page.click(control)
        expect(page.locator("#prompt")).to_have_text("This game is no longer open.")
        at_turn(page, last["turn"])
        left = ["Save the record"] * is_finished + ["Play again"]
        expect(page.locator("button:visible")).to_have_text(left)
        page.click("#again")
        page.wait_for_selector(".next")
        expect(page.locator("#trouble")).to_be_hidden()


def test_the_menu_follows_a_restart(page):
    agents = page.locator("#agents dt")
    with serving(new_server(old=first_legal)) as address:
        page.goto(address)
        page.check(f"[value={BUILDERS}]")
        page.select_option("#opponent-1", "old")
    with serving(new_server(new=first_legal), port_of(address)):
        with page.expect_response("**/menu"):
            page.click("#start")
        expect(agents.last).to_have_text("new")
        expect(page.locator("#notice")).to_contain_text("Check your choices")
        page.click("#start")
        expect(page.locator("#title")).to_have_text("Town Builders")
    with serving(new_server(newest=first_legal), port_of(address)):
        page.click("text=New game")
        expect(agents.last).to_have_text("newest")


def test_a_slow_opponent_may_think_on_but_a_silent_server_is_reported(page, address):
    page.clock.install()
    page.goto(address)
    page.select_option("#seat", "1")
    with held_up(page, "games/*/advance"):
        page.click("#start")
        expect(page.locator("#prompt")).to_contain_text("is thinking")
        for _ in range(8):
            with page.expect_response("**/status"):
                page.clock.run_for(2000)
        assert page.is_hidden("#trouble")
        with held_up(page, "status"):
            page.clock.run_for(12_000)
            expect(page.locator("#trouble")).to_contain_text("not answering")
            expect(page.locator("#prompt")).to_contain_text("has not moved")
    page.wait_for_selector(".next")
    expect(page.locator("#trouble")).to_be_hidden()
