"""The table on screens of every size, and with many seats."""

import pytest
from playwright.sync_api import expect

from tests.support import browsing
from tests.support.browsing import (
    BUILDERS,
    SOLO,
    TOWN66,
    at_turn,
    failing,
    is_over,
    join_when,
    keep_intercepting,
    offering,
    resize,
    sit_down,
)

pytestmark = pytest.mark.slow
browser, tabs, page = browsing.browser, browsing.tabs, browsing.page
table, address = browsing.table, browsing.address

SCREENS = [(390, 720), (375, 553), (360, 640), (844, 390)]
EVERY_SCREEN = [*SCREENS, (768, 1024), (1280, 800), (1366, 657)]
LONG_NAME = "Wilhelmina Featherstonehaugh-Cholmondely"

# The elements that are cut off, off the screen or under another, by four points inside each.
OBSCURED = """elements => elements.filter((element) => {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    const points = [left + 5, right - 5].flatMap((x) => [[x, top + 4], [x, bottom - 4]]);
    return element.scrollHeight > element.clientHeight + 2
        || points.some((point) => !element.contains(document.elementFromPoint(...point)));
}).map((element) => element.outerHTML)"""

CLIPPED = """elements => elements
    .filter((element) => element.scrollHeight > element.clientHeight + 1).map(({id}) => id)"""

# Playwright cannot read the body of a request from Firefox.
NOTE_AND_REFUSE_MOVES = """() => {
    const send = fetch;
    window.sentMoves = [];
    window.fetch = async (path, request) => {
        if (!path.endsWith("/move")) return send(path, request);
        sentMoves.push(JSON.parse(request.body).move);
        throw new TypeError("refused");
    };
}"""

# The focused control's name, and what is wrong with it. Notices let clicks through, and yet cover.
FOCUS = """() => {
    const control = document.activeElement;
    const name = control.dataset.click ?? (control.id || control.innerText || control.ariaLabel);
    if (control === document.body) return ["the focus", "lost"];
    const notices = document.getElementById("trouble").style;
    notices.pointerEvents = "auto";
    const { left, top, right, bottom } = control.getBoundingClientRect();
    const [x, y] = [(left + right) / 2, (top + bottom) / 2];
    const points = [[x, top + 2], [x, bottom - 2], [left + 2, y], [right - 2, y]];
    const found = points.map((point) => document.elementFromPoint(...point));
    notices.pointerEvents = "";
    const own = control.closest("label") ?? control;
    const cover = found.findIndex((element) => !own.contains(element));
    return [name, cover < 0 ? "" : `under ${found[cover]?.outerHTML.slice(0, 60) ?? "the edge"}`];
}"""


def obscured(page, selector):
    assert page.locator(selector).count()
    return page.locator(selector).evaluate_all(OBSCURED)


def tap(page, selector):
    """Where it is now: Playwright's own click may scroll a sticky element's page."""
    box = page.locator(selector).first.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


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
                page.wait_for_selector("#hints input")
                assert not obscured(page, "#targets .next, #prompt, #close-hints, #play-hint")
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
    expect(page.locator("#outcome th")).to_have_text(["Place", "Total"])
    expect(page.locator("#parts th").last).to_have_text("Colour bonus")
    assert not obscured(page, "#result tr > *, #save")


@pytest.mark.parametrize(("game", "players"), [(SOLO, 1), (BUILDERS, 5)])
def test_at_every_size_results_are_whole_and_the_reviews_lists_are_legible(
    page, address, game, players
):
    join_when(page, address, is_over, game, players)
    page.select_option("#reviewer", "greedy")
    if game == SOLO:
        resize(page, (1366, 657))
        expect(page.locator("#same-deal svg")).to_be_in_viewport(ratio=1)
        page.click("#begin-review")
        expect(page.locator("#costliest button").nth(2)).to_be_in_viewport(ratio=1)
    for screen in EVERY_SCREEN:
        resize(page, screen)
        assert not page.locator("aside, aside > :not(#moves)").evaluate_all(CLIPPED), screen
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), screen
        assert min(box["width"] for box in _boxes(page.locator("#review select:visible"))) > 90
        if game == SOLO:
            page.locator("#costliest button").last.click()
            expect(page.locator("#caption")).to_be_in_viewport(ratio=0.99)
            expect(page.locator("#marks .played").last).to_be_in_viewport(ratio=0.99)
            page.keyboard.press("End")


@pytest.mark.parametrize(
    ("game", "players", "verb"), [(TOWN66, 4, "place"), (SOLO, 1, "flip"), (BUILDERS, 5, "swap")]
)
def test_at_every_size_the_visible_play_button_makes_the_outlined_move(
    page, address, game, players, verb
):
    shown = join_when(page, address, offering(verb, 1 if game == SOLO else 3), game, players)
    page.select_option("#adviser", "greedy")
    page.evaluate(NOTE_AND_REFUSE_MOVES)  # One position then serves for every screen.
    for number, screen in enumerate(EVERY_SCREEN):
        resize(page, screen)
        page.evaluate("scrollTo(0, scrollY + 200)")
        page.click("#hint")
        page.wait_for_selector("#hints input")
        tap(page, f"#hints li:nth-child({(number + 1) % 3 + 1}) input")
        assert not obscured(page, "[data-hint], #play-hint"), screen
        expect(page.get_by_role("button", name="Play")).to_have_count(1)
        outlined = page.locator("[data-hint], .advised").evaluate_all(
            "all => all.map(({dataset}) => dataset.click ?? dataset.spot)"
        )
        words = page.inner_text("#hints :checked ~ span")
        tap(page, "#play-hint")
        expect(page.locator("#trouble")).to_be_visible()
        sent = page.evaluate("sentMoves")[number]
        made = next(each for each in shown["choices"] if each["move"] == sent)
        assert made["label"] == words, screen
        assert outlined == [
            click for at, click in enumerate(made["ways"][0]) if not at or click in shown["spots"]
        ]


def test_play_does_nothing_while_no_move_is_outlined(page, address):
    shown = join_when(page, address, offering("place", 3), TOWN66, 2)
    page.select_option("#adviser", "greedy")
    page.click("#hint")
    page.wait_for_selector("[data-hint]")
    page.click("#targets .next:not([data-hint])")
    tap(page, "#play-hint")
    expect(page.locator("#play-hint")).to_be_disabled()
    page.click("#hints input")
    page.click("#play-hint")
    at_turn(page, shown["turn"] + 1)


def press(page, key):
    """Press a key, check that the focus is on the page and in sight, and say where it is."""
    page.keyboard.press(key)
    name, fault = page.evaluate(FOCUS)
    assert not fault, f"after {key}, {name} is {fault} at {page.viewport_size}"
    return name


def tab_to(page, wanted, key="Tab"):
    assert any(press(page, key).startswith(wanted) for _ in range(50))


@pytest.mark.parametrize(("game", "players", "verb"), [(TOWN66, 4, "place"), (BUILDERS, 5, "swap")])
def test_at_every_size_the_focused_control_is_never_covered_or_lost(
    page, address, game, players, verb
):
    keep_intercepting(page)
    join_when(page, address, offering(verb, 3), game, players)
    page.select_option("#adviser", "greedy")
    for screen in EVERY_SCREEN:
        resize(page, screen)
        page.focus("#prompt")
        tab_to(page, "Rules")
        tab_to(page, ("tile", "town"), "Shift+Tab")
        start = press(page, "Shift")
        assert press(page, "Enter").startswith(("cell", "slot"))
        tab_to(page, "hint")
        tab_to(page, ("cell", "slot"), "Shift+Tab")
        assert press(page, "Escape") == start
        tab_to(page, "hint")
        press(page, "Enter")
        expect(page.locator("#hints input").first).to_be_focused()
        press(page, "ArrowDown")
        assert press(page, "Tab") == "play-hint"
        assert press(page, "Escape") == "hint"
        with failing(page, "games/*/hint"):
            press(page, "Enter")
            expect(page.locator("#trouble")).to_be_visible()
        tab_to(page, "retry", "Shift+Tab")
        press(page, "Enter")
        page.wait_for_selector("#hints input")
        press(page, "Escape")


def test_at_every_size_the_focus_stays_in_sight_after_a_game(page, address):
    join_when(page, address, is_over, TOWN66, 2)
    page.select_option("#reviewer", "greedy")
    page.click("#begin-review")
    page.wait_for_selector("#costliest button")
    for screen in EVERY_SCREEN:
        resize(page, screen)
        page.focus("#prompt")
        tab_to(page, "Rules")
        tab_to(page, "pace", "Shift+Tab")


def test_a_skipped_skill_is_explained_without_moving_the_board(page, address):
    resize(page, min(SCREENS))
    for _ in range(40):
        shown = join_when(page, address, lambda _: True, BUILDERS, 3)
        if "skipped the broker's" in str(shown["events"]):
            break
    expect(page.locator("#prompt")).to_contain_text("skipped: no cube can be moved")
    board = page.locator("#board").bounding_box()
    tap(page, "#targets .next")
    at_turn(page, 1)
    assert page.locator("#board").bounding_box() == board
