"""`town play` and `town replay`, used by clicking in headless Chromium."""

import contextlib
import dataclasses
import json
import random
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.sample_games import random_record
from town_envs.pictures.scenes import view_of
from town_envs.records import Record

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
MARKUP = "<img src=x onerror=alert(1)>"

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="no Chromium on the PATH")]


@contextlib.contextmanager
def town(*arguments):
    """Run a command that serves a page, and give its address."""
    command = [sys.executable, "-c", "from town_training.cli import main; main()", *arguments]
    with subprocess.Popen(
        [*command, "--port", "0", "--no-browser"], stdout=subprocess.PIPE
    ) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline().decode())[0]
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def address():
    with town("play", "--seed", "0") as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def tabs(browser):
    """A browser context that fails its test on a console error or a request to another host."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 768}), []
    context.set_default_timeout(PATIENCE)
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield context
    context.close()
    assert faults == []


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


def tiles_in(text):
    return set(re.findall(r"\b[A-F][1-6]\b", text))


@pytest.mark.parametrize(
    ("game", "players", "seat"),
    [("town66-v0", 3, 1), ("town66_solo-v0", 1, 0), ("town_builders-v0", 3, 2)],
)
def test_a_game_is_played_to_its_end_by_clicking(tabs, address, game, players, seat):
    page, chance, responses = tabs.new_page(), random.Random(0), []
    page.on("response", lambda response: responses.append(response))
    sit_down(page, address, game, players, seat, MARKUP)
    page.select_option("#adviser", "greedy")
    page.click("#hint")
    expect(page.locator(".next[data-hint^='1']").first).to_be_visible()
    while page.wait_for_selector(".next, #again:visible") and not page.is_visible("#again"):
        choices = page.locator(".next")
        choices.nth(chance.randrange(choices.count())).click()
    with page.expect_download() as download:
        page.click("#save")
    record = Record.load(download.value.path())
    assert record.players[seat] == MARKUP
    expect(page.locator("#log li")).to_have_count(len(record.moves))
    expect(page.locator("#result")).to_contain_text(MARKUP)
    assert page.locator("#game img").count() == 0
    if players == 1:
        expect(page.locator("#rival")).to_contain_text(re.compile(r"same deal, \w+ scored \d+"))

    seen = [tiles_in(str(view_of(record.ruleset, at, seat))) for at in record.positions]
    in_play = [r for r in responses if re.search(r"/games(/\w+(/move|/advance|/hint)?)?$", r.url)]
    assert len(in_play) > len(record.moves)
    turn = 0
    for answer in (response.json() for response in in_play):
        turn = answer.get("turn", turn)
        lettering = re.findall('aria-label="(.*?)"', answer.pop("picture", ""))
        assert tiles_in(json.dumps([answer, lettering])) <= set().union(*seen[: turn + 1])

    finished = page.url
    page.click("#again")
    page.wait_for_selector(".next")
    assert page.url != finished


def test_reloads_tabs_and_double_clicks(tabs, address):
    first, second, twin = tabs.new_page(), tabs.new_page(), tabs.new_page()
    for page in first, second:
        sit_down(page, address, "town66_solo-v0")
    twin.goto(first.url)
    twin.locator(".next").last.click()
    first.locator(".next").first.dblclick()
    first.dblclick("[data-click='cell 0,0']")
    expect(first.locator("#log li")).to_have_count(1)
    log = first.inner_text("#log")
    twin.click("[data-click='cell 0,0']")
    first.reload()
    second.reload()
    for page in first, twin:
        expect(page.locator("#log")).to_have_text(log, use_inner_text=True)
    expect(second.locator("#game")).to_have_attribute("data-turn", "0")


def test_a_replay_is_stepped_through(tabs, tmp_path):
    record = dataclasses.replace(random_record("town66"), players=[MARKUP, "other"])
    record.save(tmp_path / "game.json")
    with town("replay", str(tmp_path / "game.json")) as address:
        page = tabs.new_page()
        page.goto(address)
        expect(page.locator("#count")).to_have_text(f"Move 0 of {len(record.moves)}")
        page.click("#forward")
        expect(page.locator("#log")).to_contain_text(record.moves[0].draws[0])
        page.select_option("#viewer", "1")
        expect(page.locator("#log")).not_to_contain_text(record.moves[0].draws[0])
        page.click("#run")
        expect(page.locator("#log li").nth(2)).to_be_attached()
        page.keyboard.press("End")
        expect(page.locator("#result")).to_contain_text(MARKUP)
        assert page.locator("#game img").count() == 0
