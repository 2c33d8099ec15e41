"""The table on small screens, and with many seats."""

import pytest
from playwright.sync_api import expect

from tests.support import browsing
from tests.support.browsing import BUILDERS, SOLO, TOWN66, is_over, join_when, offering, sit_down

pytestmark = pytest.mark.slow
browser, tabs, page = browsing.browser, browsing.tabs, browsing.page
table, address = browsing.table, browsing.address

SCREENS = [(390, 720), (375, 553), (360, 640), (844, 390)]
LONG_NAME = "Wilhelmina Featherstonehaugh-Cholmondely"

# The elements that are cut off, off the screen or under another, by four points inside each.
OBSCURED = """elements => elements.filter((element) => {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    const points = [left + 5, right - 5].flatMap((x) => [[x, top + 4], [x, bottom - 4]]);
    return element.scrollHeight > element.clientHeight + 2
        || points.some((point) => !element.contains(document.elementFromPoint(...point)));
}).map((element) => element.outerHTML)"""


def obscured(page, selector):
    assert page.locator(selector).count()
    return page.locator(selector).evaluate_all(OBSCURED)


def tap(page, selector):
    """Where it is now: Playwright's own click may scroll a sticky element's page."""
    box = page.locator(selector).first.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def resize(page, screen):
    page.set_viewport_size(dict(zip(("width", "height"), screen, strict=True)))
    page.wait_for_function("width => innerWidth === width", arg=screen[0])
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")


@pytest.mark.parametrize(("game", "players"), [(TOWN66, 4), (SOLO, 1), (BUILDERS, 5)])
def test_on_a_phone_nothing_to_tap_or_read_is_covered_even_by_a_hint(page, address, game, players):
    for screen in SCREENS:
        resize(page, screen)
        sit_down(page, address, game, players)
        assert page.evaluate("scrollY === 0 && document.documentElement.scrollWidth <= innerWidth")
        page.select_option("#adviser", "greedy")
        board = page.locator("#board").bounding_box()
        for _ in range(4):
            page.wait_for_selector(".next")
            if not page.locator(".chosen").count():
                tap(page, "#hint")
                page.wait_for_selector("#hints button")
                assert not obscured(page, "#targets .next, #prompt, #close-hints")
                tap(page, "#close-hints")
                expect(page.locator("#hints li, [data-hint]")).to_have_count(0)
            assert not obscured(page, "#targets .next, #prompt, #hint")
            assert page.locator("#board").bounding_box() == board
            tap(page, "#targets .next")


@pytest.mark.parametrize(("game", "players"), [(TOWN66, 4), (SOLO, 1), (BUILDERS, 5)])
def test_no_prompt_is_so_long_that_it_moves_the_board(page, address, game, players):
    resize(page, min(SCREENS))
    sit_down(page, address, game, players)
    board = page.locator("#board").bounding_box()
    for click in range(30):
        page.wait_for_selector(".next, #game.over")
        if page.locator("#game.over").count():
            break
        assert page.locator("#board").bounding_box() == board, page.inner_text("#prompt")
        page.locator(".next").evaluate_all("(all, at) => all[at % all.length].click()", 7 * click)


def test_cubes_to_swap_are_large_enough_for_a_finger(page, table, address):
    for screen in *SCREENS, (1280, 800):
        least = 43 if screen[1] > 400 else 36  # The close-up is no taller than the board.
        resize(page, screen)
        table[0]._dealt = 0
        join_when(page, address, offering("swap", 3), BUILDERS, 5)
        page.locator("#targets .next").first.click()
        for _ in range(2):
            cubes = page.locator(".next[data-spot^=slot]")
            assert min(min(box["width"], box["height"]) for box in _boxes(cubes)) >= least
            assert not obscured(page, "#targets .next")
            cubes.first.click()
        expect(page.locator("#log li").first).to_contain_text("You swapped")
        expect(page.locator("#lens")).to_be_hidden()


def _boxes(locator):
    return [each.bounding_box() for each in locator.all()]


def test_five_seats_fit_a_laptop(page, address):
    resize(page, (1280, 800))
    shown = join_when(page, address, lambda at: at["turn"] > 40 and at["choices"], BUILDERS, 5)
    takes = [number for number, (_, words) in enumerate(shown["log"], 1) if "took the" in words]
    a_round_ago = page.locator(f"#log .number:text-is('{takes[-6] + 1}.')")
    expect(a_round_ago).to_be_in_viewport(ratio=1)

    join_when(page, address, is_over, BUILDERS, 5, LONG_NAME)
    page.select_option("#reviewer", "greedy")
    for _ in range(2):
        expect(page.locator("#result th[scope]").nth(0)).to_have_text("Place")
        expect(page.locator("#result th[scope]").nth(1)).to_have_text("Total")
        assert not obscured(page, "#result tr:nth-child(-n+3) > *, #log li:nth-child(-n+3), #save")
        page.click("#begin-review")
        page.wait_for_selector("#costliest", state="attached")
