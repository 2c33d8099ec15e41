"""Headless Chromium and Firefox, for the tests that use the page as a person does."""

import contextlib
import shutil
import threading
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser_agents import menu_with
from town_envs.arena.balance.recommended import recommended_rulesets
from town_envs.play.app import GameApp
from town_envs.play.server import address_of, listen, web_server
from town_envs.records import Record

PROGRAMS = {
    "chromium": ["chromium", "chromium-browser", "google-chrome"],
    "firefox": ["firefox-esr", "firefox"],
}
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--force-prefers-reduced-motion",
]
# Whatever Firefox would fetch for itself goes to a closed port. It never proxies 127.0.0.1.
FIREFOX = {
    "network.proxy.type": 1,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks_port": 9,
}
FIREFOX |= {"network.proxy.failover_direct": False, "ui.prefersReducedMotion": 1}
SETTINGS = {
    "chromium": {"args": QUIET},
    "firefox": {"channel": "moz-firefox", "firefox_user_prefs": FIREFOX},  # a stock one, by BiDi
}
PATIENCE = 180_000  # milliseconds: an agent is compiled when first used
DESKTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 720}
TOWN66, SOLO, BUILDERS = "town66-v0", "town66_solo-v0", "town_builders-v0"
MARKUP = "<img src=x onerror=alert(1)>"


@contextlib.contextmanager
def serving(app, port=0):
    server = web_server(app)
    with listen(port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield address_of(listener)
        finally:
            server.should_exit = True
            thread.join()


def port_of(address):
    return urlsplit(address).port


def is_over(shown):
    return shown["result"]


def offering(verb, at_least=1):
    return lambda shown: sum(verb in choice["move"] for choice in shown["choices"]) >= at_least


@pytest.fixture(scope="module")
def table():
    table = GameApp(menu_with(recommended_rulesets()), seed=0)
    with serving(table.app()) as address:
        yield table, address


@pytest.fixture
def address(table):
    table[0]._dealt = 0  # A test's deals do not depend on which tests ran before it.
    return table[1]


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request, tmp_path_factory):
    program = next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)
    if not program:
        pytest.skip(f"no {request.param} on the PATH")
    expect.set_options(timeout=PATIENCE)
    downloads = tmp_path_factory.mktemp("downloads")
    with sync_playwright() as playwright:
        launched = getattr(playwright, request.param).launch(
            executable_path=program, downloads_path=downloads, **SETTINGS[request.param]
        )
        launched.downloads = downloads
        yield launched


@pytest.fixture
def tabs(browser):
    """A browser context that fails its test on a console error or a request to another host."""
    context = browser.new_context(viewport=DESKTOP)
    faults = []
    context.set_default_timeout(PATIENCE)
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield context
    context.close()
    expected = "net::ERR_FAILED", "status of 404"  # when a test stops or restarts the server
    assert [fault for fault in faults if not any(one in str(fault) for one in expected)] == []


@pytest.fixture
def page(tabs):
    return tabs.new_page()


def keep_intercepting(page):
    """Call this before a page loads, if a key press will follow a new route at once.

    Chromium needs a moment to begin intercepting, and the key's request could escape the route.
    """
    if page.context.browser.browser_type.name == "chromium":
        page.context.route("**/no-such-path", lambda route: route.abort())


@contextlib.contextmanager
def failing(page, path):
    """Requests for `path` get no answer, as when the server has stopped."""
    page.route(f"**/api/{path}", lambda route: route.abort())
    yield
    page.unroute(f"**/api/{path}")


@contextlib.contextmanager
def held_up(page, path):
    """Requests for `path` wait until the block is over."""
    waiting = []
    page.route(f"**/api/{path}", lambda route: waiting.append(route))
    yield
    for route in waiting:
        route.continue_()
    page.unroute(f"**/api/{path}")


def sit_down(page, address, game, players=1, seat=0, name=""):
    page.goto(address)
    page.select_option("#pace", "0")
    page.check(f"[value={game}]")
    if players > 1:
        page.select_option("#players", str(players))
        page.select_option("#seat", str(seat))
    page.fill("#name", name)
    page.click("#start")
    page.wait_for_selector(".next")


def join_when(page, address, is_wanted, game, players=1, name="", against="greedy", keeps=False):
    """Play through the server's routes until a frame is wanted, and then open the page there.

    The person's seat takes the lobbyist if it can, keeps its hand if `keeps`, and otherwise makes
    its first legal move.
    """
    setup = {"game": game, "players": players, "seat": 0, "name": name}
    setup["opponents"] = [against] * (players - 1)
    shown = page.request.post(f"{address}api/games", data=setup).json()
    number = shown["id"]
    while not is_wanted(shown):
        assert not shown["result"], "the game ended first"
        request, body = "advance", {"turn": shown["turn"]}
        if choices := shown["choices"]:
            favourite = "keep" if keeps else "take lobbyist"
            preferred = [choice for choice in choices if choice["move"] == favourite]
            request, body["move"] = "move", (preferred or choices)[0]["move"]
        shown = page.request.post(f"{address}api/games/{number}/{request}", data=body).json()
    page.goto(f"{address}#{number}")
    page.wait_for_selector("#picture svg")
    return shown


def at_turn(page, turn):
    expect(page.locator("#game")).to_have_attribute("data-turn", str(turn))


def saved_record(page):
    """Firefox saves the file, but does not tell Playwright of a download from a blob."""
    folder = page.context.browser.downloads
    before, deadline = set(folder.iterdir()), time.monotonic() + PATIENCE / 1000
    page.click("#save")
    while time.monotonic() < deadline:
        for file in set(folder.iterdir()) - before:
            with contextlib.suppress(OSError, ValueError):  # It is still being written.
                return Record.load(file)
        page.wait_for_timeout(50)
    pytest.fail("no record was saved")


def double_click(target, milliseconds=100, second=None):
    """Two clicks, which the page takes to be `milliseconds` apart.

    The second lands on the selector `second` once that is shown, or else where the first did.
    Playwright's own reaches Firefox as two single clicks, and a busy machine would slow it down.
    """
    page, box = target.page, target.bounding_box()
    page.evaluate("addEventListener('click', (event) => (window.lastClick = event), true)")
    target.click()
    if second:
        box = page.wait_for_selector(second).bounding_box()
    page.evaluate(
        """([x, y, gap]) => {
            const second = new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true});
            Object.defineProperty(second, "timeStamp", {value: lastClick.timeStamp + gap});
            document.elementFromPoint(x, y).dispatchEvent(second);
        }""",
        [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, milliseconds],
    )


def resize(page, screen):
    page.set_viewport_size(dict(zip(("width", "height"), screen, strict=True)))
    page.wait_for_function("width => innerWidth === width", arg=screen[0])
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
