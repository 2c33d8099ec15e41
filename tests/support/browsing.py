"""One headless Chromium and one table, for the tests that use the page as a person does."""

import contextlib
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from town_envs.play.server import address_of, listen, web_server

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
PATIENCE = 180_000  # milliseconds: an agent is compiled when first used
DESKTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 720}
MARKUP = "<img src=x onerror=alert(1)>"

IN_A_BROWSER = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="no Chromium on the PATH"),
]


@contextlib.contextmanager
def serving(app):
    server = web_server(app)
    with listen(0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield address_of(listener)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def tabs(browser):
    """A browser context that fails its test on a console error or a request to another host."""
    context = browser.new_context(viewport=DESKTOP, has_touch=True, reduced_motion="reduce")
    faults = []
    context.set_default_timeout(PATIENCE)
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield context
    context.close()
    assert [fault for fault in faults if "net::ERR_FAILED" not in str(fault)] == []


@pytest.fixture
def page(tabs):
    return tabs.new_page()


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


def join_when(page, address, is_wanted, game, players=1, name=""):
    """Play through the server's routes until a frame is wanted, and then open the page there."""
    setup = {"game": game, "players": players, "seat": 0, "name": name}
    setup["opponents"] = ["greedy"] * (players - 1)
    shown = page.request.post(f"{address}api/games", data=setup).json()
    number = shown["id"]
    while not is_wanted(shown):
        assert not shown["result"], "the game ended first"
        request, body = "advance", {"turn": shown["turn"]}
        if choices := shown["choices"]:
            swapper = [choice for choice in choices if choice["move"] == "take lobbyist"]
            request, body["move"] = "move", (swapper or choices)[0]["move"]
        shown = page.request.post(f"{address}api/games/{number}/{request}", data=body).json()
    page.goto(f"{address}#{number}")
    page.wait_for_selector("#picture svg")
    return shown


def at_turn(page, turn):
    expect(page.locator("#game")).to_have_attribute("data-turn", str(turn))
