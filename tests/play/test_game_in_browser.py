"""`town play`, used by mouse, keyboard and touch in headless browsers."""

import json
import random
import re

import pytest
from playwright.sync_api import expect

from tests.support import browsing
from tests.support.browsing import (
    BUILDERS,
    MARKUP,
    SOLO,
    TOWN66,
    at_turn,
    double_click,
    failing,
    held_up,
    is_over,
    join_when,
    offering,
    saved_record,
    sit_down,
)
from tests.support.commands import start_town
from town_envs.pictures.scenes import view_of
from town_envs.play import server

pytestmark = pytest.mark.slow
browser, tabs, page = browsing.browser, browsing.tabs, browsing.page

table, address = browsing.table, browsing.address


def tiles_in(text):
    return set(re.findall(r"\b[A-F][1-6]\b", text))


@pytest.mark.parametrize(
    ("game", "players", "seat"),
    [("town66-v0", 3, 1), ("town66_solo-v0", 1, 0), ("town_builders-v0", 3, 2)],
)
def test_a_game_is_played_to_its_end_by_clicking(page, address, game, players, seat):
    chance, responses = random.Random(0), []
    page.on("response", lambda response: responses.append(response))
    sit_down(page, address, game, players, seat, MARKUP)
    page.select_option("#adviser", "greedy")
    page.click("#hint")
    expect(page.locator(".next[data-hint^='1']").first).to_be_visible()
    while page.wait_for_selector(".next, #again:visible") and not page.is_visible("#again"):
        choices = page.locator(".next")
        choices.nth(chance.randrange(choices.count())).click()
    record = saved_record(page)
    assert record.players[seat] == MARKUP
    expect(page.locator("#log p:not(.faint, .alarm)")).to_have_count(len(record.moves))
    expect(page.locator("#result")).to_contain_text(MARKUP)
    assert page.locator("#game img").count() == 0
    if players == 1:
        expect(page.locator("#same-deal")).to_contain_text(re.compile(r"same deal, \w+ scored \d+"))

    seen = [tiles_in(str(view_of(record.ruleset, at, seat))) for at in record.positions]
    in_play = [r for r in responses if re.search(r"/games(/\w+(/move|/advance|/hint)?)?$", r.url)]
    assert len(in_play) > len(record.moves)
    turn = 0
    for answer in (response.json() for response in in_play):
        turn = answer.get("turn", turn)
        pictures = answer.pop("picture", "") + answer.get("narrow", {}).pop("picture", "")
        lettering = re.findall("<text[^>]*>(.*?)</text>", pictures)
        assert tiles_in(json.dumps([answer, lettering])) <= set().union(*seen[: turn + 1])

    finished = page.url
    page.click("#again")
    page.wait_for_selector(".next")
    assert page.url != finished
    expect(page.locator("#rules")).to_be_visible()


def test_reloads_tabs_and_double_clicks(tabs, address):
    first, second, clone = tabs.new_page(), tabs.new_page(), tabs.new_page()
    for page in first, second:
        sit_down(page, address, "town66_solo-v0")
    clone.goto(first.url)
    clone.locator(".next").last.click()
    double_click(first.locator(".next").first)
    double_click(first.locator("[data-click='cell 0,0']"))
    expect(first.locator("#log li")).to_have_count(1)
    log = first.inner_text("#log")
    clone.click("[data-click='cell 0,0']")
    expect(clone.locator("#notice")).to_contain_text("just chose was not made")
    first.reload()
    second.reload()
    for page in first, clone:
        expect(page.locator("#log")).to_have_text(log, use_inner_text=True)
    expect(second.locator("#game")).to_have_attribute("data-turn", "0")


def test_the_command_serves_a_game_that_another_page_can_link_to(page, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import town_envs\n"
        "town_envs.register_agent('mine', lambda seed: lambda _, masks: masks.argmax(axis=1))"
    )
    with start_town("play --import mine --port 0 --no-browser", cwd=tmp_path) as command:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", command.stdout.readline())[0]
            page.set_content(f"<a href='{address}'>the table</a>")
            with page.expect_request(address) as opening:
                page.click("a")
            assert opening.value.header_value("sec-fetch-site") == "cross-site"
            agents = ["random", "greedy", "search", "ppo", "expert", "mine"]
            expect(page.locator("#agents dt")).to_have_text(agents)
            expect(page.locator("#agents dd")).to_have_text([re.compile(r"\w+ \w+")] * 6)
            page.check("[value=town_builders-v0-recommended]")
            expect(page.locator("#changes")).to_contain_text(
                "the banker invests 3 and has no skill"
            )
            page.select_option("#opponent-1", "mine")
            page.select_option("#seat", "2")
            page.select_option("#pace", "0")
            page.click("#start")
            expect(page.locator("#log")).to_contain_text("mine took the")
            expect(page).to_have_title("Town Builders (recommended rules) · Town Envs")
            expect(page.locator("h1")).to_contain_text("the banker invests 3")
        finally:
            command.terminate()


def test_every_wait_says_who_is_at_work(page, address, monkeypatch):
    page.goto(address)
    page.select_option("#seat", "1")
    with held_up(page, "games/*/advance"):
        with held_up(page, "games"):
            page.click("#start")
            expect(page.locator("#start")).to_have_text("Dealing…")
            monkeypatch.setattr(server, "is_compiling", lambda: True)
            expect(page.locator("#compiling")).to_be_visible()
        expect(page.locator("#prompt")).to_have_text("greedy (seat 0) is thinking…")
    page.wait_for_selector(".next")
    expect(page.locator("#compiling")).to_be_hidden()


def test_a_move_overtakes_a_hint(page, address):
    join_when(page, address, offering("invest"), BUILDERS, 3)
    with held_up(page, "games/*/hint"):
        page.click("#hint")
        expect(page.locator("#hints")).to_have_text("search is thinking…")
        page.locator(".next").first.click()
        expect(page.locator("#log")).to_contain_text("You invested")
    page.wait_for_selector(".next")
    expect(page.locator("#hints li, [data-hint]")).to_have_count(0)
    expect(page.locator("#trouble")).to_be_hidden()


def test_a_late_hint_leaves_the_selection_and_the_focus_alone(page, address):
    join_when(page, address, offering("place", 3), TOWN66, 2)
    with held_up(page, "games/*/hint"):
        page.click("#hint")
        page.locator("#targets .next").first.press("Enter")
        chosen = page.locator(".chosen").get_attribute("data-click")
        focused = page.evaluate_handle("document.activeElement")
    expect(page.locator("#play-hint")).to_be_visible()
    expect(page.locator(".chosen")).to_have_attribute("data-click", chosen)
    assert page.evaluate("element => element === document.activeElement", focused)


def test_an_opponents_failed_request_is_tried_again(page, address):
    page.clock.install()
    page.goto(address)
    page.select_option("#pace", "0")
    page.select_option("#seat", "1")
    with failing(page, "games/*/advance"):
        page.click("#start")
        expect(page.locator("#prompt")).to_contain_text("Trying again")
    page.wait_for_selector(".next")
    expect(page.locator("#trouble")).to_be_hidden()
    with failing(page, "games/*/advance"):
        while not page.is_visible("#retry"):
            page.clock.run_for(4000)
            if page.locator(".next").count():
                page.locator(".next").first.click()
    page.click("#retry")
    page.wait_for_selector(".next")


def test_a_failed_move_can_be_made_again(page, address):
    join_when(page, address, offering("keep"), TOWN66, 2)
    with failing(page, "**"):
        page.click("text=Keep my hand")
        expect(page.locator("#trouble")).to_contain_text("not answering")
    page.click("text=Keep my hand")
    expect(page.locator("#log")).to_contain_text("You kept")


def test_saving_the_record_never_loses_the_result(page, address):
    with failing(page, "games/*/record"):
        shown = join_when(page, address, is_over, TOWN66, 2)
        page.click("#save")
        expect(page.locator("#trouble")).to_contain_text("not answering")
    expect(page.locator("#result")).to_be_visible()
    with page.expect_request_finished(lambda request: request.url.endswith("record")):
        page.reload()
    with failing(page, "**"):
        assert len(saved_record(page).moves) == shown["turn"]


def test_enter_never_spends_a_flip(page, address):
    join_when(page, address, offering("place-down"), SOLO)
    for turn in 2, 3:
        while not page.evaluate("document.activeElement.matches('[data-spot^=tile]')"):
            page.keyboard.press("Tab")
        for _ in range(3):
            page.keyboard.press("Enter")
        at_turn(page, turn)
    expect(page.locator("#picture text", has_text="2 flips left")).to_be_attached()


def test_after_a_move_the_first_tab_keeps_the_hand(page, address):
    join_when(page, address, offering("place"), TOWN66, 2)
    page.locator("#targets .next").first.press("Enter")
    page.keyboard.press("Enter")
    at_turn(page, 1)
    expect(page.locator("#prompt")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Keep my hand")).to_be_focused()


def test_hints_cover_nothing_and_are_played_only_by_the_play_button(page, address):
    shown = join_when(page, address, offering("swap", 4), BUILDERS, 3)
    page.select_option("#pace", "1200")
    page.select_option("#adviser", "greedy")
    page.click("#hint")
    lines = page.locator("#hints label")
    expect(lines).to_have_count(3)
    assert len({line[1:] for line in lines.all_inner_texts()}) == 3
    lines.nth(1).click()
    expect(page.locator("[data-hint='2']")).to_have_count(1)
    at_turn(page, shown["turn"])
    page.select_option("#adviser", "random")
    expect(page.locator("#hints li, [data-hint], .advised")).to_have_count(0)

    upright = next(each for each in shown["choices"] if re.match(r"swap . 0 2", each["move"]))
    page.route("**/hint", lambda route: route.fulfill(json={"moves": [upright["move"]]}))
    page.click("#hint")
    page.wait_for_selector("[data-hint]")
    tags = "all => all.map((outline) => getComputedStyle(outline, '::after').content)"
    assert page.locator(".advised").evaluate_all(tags) in (['"0"', '"2"'], ["attr(data-tag)"] * 2)
    assert [each.get_attribute("data-tag") for each in page.locator(".advised").all()] == ["0", "2"]
    for spot in upright["ways"][1]:
        box = page.locator(f"button[data-spot='{spot}']").bounding_box()
        page.mouse.click(box["x"] + box["width"] - 4, box["y"] + box["height"] - 4)
    expect(page.locator("#log")).to_contain_text(upright["label"].removeprefix("Swap"))
    page.unroute("**/hint")
    page.click("#hint")
    page.click("#play-hint")
    at_turn(page, shown["turn"] + 2)


def test_town_builders_warns_of_its_end_and_says_why_it_came(page, address):
    join_when(page, address, lambda shown: shown["warning"] and shown["choices"], BUILDERS, 5)
    expect(page.locator("#note")).to_contain_text(re.compile("game ends after|will end the game"))
    expect(page.locator("#picture text", has_text="left at most")).to_be_attached()
    expect(page.locator("#picture [aria-label^='seat 4 in ']")).to_have_count(3)
    expect(page.locator("#log")).to_contain_text("gained 1 point as the patron")
    expect(page.locator("#log")).to_contain_text("from stock as the banker")
    log = page.locator("#moves")
    log.evaluate("log => log.scrollTop = 500")
    page.select_option("#pace", "0")
    while page.wait_for_selector(".next, #again:visible") and not page.is_visible("#again"):
        page.locator(".next").first.click()
    assert log.evaluate("log => log.scrollTop") == 0
    for told in "#note", "#result", "#log":
        expect(page.locator(told)).to_contain_text("which ends the game")
    expect(page.locator("#result")).to_contain_text(re.compile(r"farming \d+, industry \d+, arts"))


def test_the_picture_tells_names_new_tiles_and_flipped_ones(page, address):
    join_when(page, address, offering("keep"), TOWN66, 2, name="Zoë 山田")
    expect(page.locator("#picture text", has_text="Zoë 山田")).to_have_count(1)
    drawn = page.locator(".next[aria-label$=', new']").bounding_box()
    mark = page.locator("#picture circle").first.bounding_box()
    assert drawn["x"] < mark["x"] < mark["x"] + mark["width"] < drawn["x"] + drawn["width"]
    assert drawn["y"] < mark["y"] < mark["y"] + mark["height"] < drawn["y"] + drawn["height"]
    join_when(page, address, offering("flip"), SOLO)
    page.click("text=Flip a tile in the town")
    with page.expect_response("**/move") as flipped:
        page.click("[data-click='cell 0,0']")
    assert "face down" in flipped.value.json()["spots"]["cell 0,0"]["label"]


def test_a_finished_game_is_reviewed_in_the_browser(page, address):
    join_when(page, address, is_over, TOWN66, 2)
    page.select_option("#reviewer", "greedy")
    with held_up(page, "games/*/review"):
        page.click("#begin-review")
        expect(page.locator("#findings")).to_contain_text("greedy is reviewing")
        expect(page.locator("#findings progress")).to_be_visible()
    page.locator("#costliest button").first.click()
    number = int(re.search(r"Move (\d+)", page.locator("#costliest button").first.inner_text())[1])
    expect(page.locator("#prompt")).to_have_text(
        re.compile(rf"Before move {number} of \d+, as seat")
    )
    expect(page.locator("#log .number")).to_have_count(number - 1)
    expect(page.locator("#caption span")).to_have_text([re.compile(r"\w+: \w+")] * 2)
    expect(page.locator("#save")).to_be_visible()
    page.click("#forward")
    expect(page.locator("#log .number").first).to_have_text(f"{number}.")
    expect(page.locator("#caption")).to_be_hidden()
    expect(page.locator("#chart svg")).to_be_visible()
    page.click("#to-end")
    expect(page.locator("#prompt")).to_contain_text("won")


def test_looking_back_alone_names_no_seat(page, address):
    shown = join_when(page, address, is_over, SOLO)
    page.click("#back")
    at_turn(page, shown["turn"] - 1)
    assert not re.search("seat|opponent", page.inner_text("body").lower())
    page.click("text=New game")
    expect(page.locator("#pace")).to_be_visible()
    page.check(f"[value={SOLO}]")
    expect(page.locator("#pace")).to_be_hidden()


def test_keys_step_through_a_finished_game_and_a_disabled_button_keeps_the_focus(page, address):
    last = join_when(page, address, is_over, TOWN66, 2)["turn"]
    for key, turn in ("Home", 0), ("ArrowRight", 1), ("End", last), ("ArrowLeft", last - 1):
        page.keyboard.press(key)
        at_turn(page, turn)
    page.press("#forward", "Enter")
    at_turn(page, last)
    expect(page.locator("#forward")).to_be_disabled()
    expect(page.locator("#forward")).to_be_focused()
