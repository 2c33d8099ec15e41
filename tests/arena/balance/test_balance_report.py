"""What a study's report says, and how its files are written."""

import base64
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.arena.balance.test_balance import STUDY
from town_envs.arena.balance import publishing, run, run_study
from town_envs.arena.balance.findings import findings
from town_envs.arena.balance.plots import COLOURS, plot
from town_envs.arena.balance.report import report
from town_envs.arena.balance.wording import described
from town_envs.core.game import Game
from town_envs.games import find_game

BUILDERS = find_game("town_builders")
SEVEN = BUILDERS.ruleset().option_values()["characters"]
TWELVE = SEVEN + [{"name": f"{'W' * 19}{n}", "invest": 1, "skill": "none"} for n in range(5)]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    study = {
        "game": "town_builders",
        "agent": "greedy",
        "games": 300,
        "charts": "win_by_seat",
        "variants": {
            "draft": None,
            "same": None,
            "gift": {"start_vp": [0, 10, 0]},
            "twelve": {"characters": TWELVE},
        },
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "_write", lambda results, out: None)
        return run_study(study, tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def html(results):
    return report(results, dict.fromkeys(results["measures"], b""))


def test_findings_name_exactly_what_is_clearly_above_or_below_its_fair_share(results):
    for matchup in results["tables"]:
        sentence = results["findings"][matchup["variant"]][0]
        above, rest = sentence.split(" clearly above the fair win share of 33.3%")
        below = rest.split(" clearly below it.")[0]
        figures = matchup["measures"]["win_by_seat"] | matchup["measures"]["win_by_character"]
        for label, figure in figures.items():
            named = f"{label} ({figure['value']:.1%})"
            assert (named in above) == (figure["ci95"][0] > 1 / 3)
            assert (named in below) == (figure["ci95"][1] < 1 / 3)


def test_findings_say_what_each_variant_changed(results):
    before, _, after, _ = (
        matchup["measures"]["win_by_seat"]["seat 1"]["value"] for matchup in results["tables"]
    )
    said = {variant: sentences[-1] for variant, sentences in results["findings"].items()}
    assert "Against" not in said["draft"]
    assert said["same"] == "Against “draft” with 3 players, no main figure clearly changes."
    assert f"seat 1's win share rises from {before:.1%} to {after:.1%}" in said["gift"]


def test_the_report_opens_with_the_findings_and_then_the_chart_that_was_asked_for(results, html):
    opening, _, folded = html.partition("<details")
    assert opening.index("Findings") < opening.index("Win share by seat") < opening.index("<img")
    assert opening.count("<img") == 1
    assert folded.count("<img") == len(results["measures"]) - 1
    assert all(
        text in Page(opening).texts for each in results["findings"].values() for text in each
    )


def test_tables_show_the_fair_share_mark_what_is_off_it_and_stay_narrow(results, html):
    seat = results["tables"][2]["measures"]["win_by_seat"]["seat 1"]["value"]
    row = re.search('<th scope="row">gift</th>(.*)', html)[1]
    assert row.startswith("<td><span>33.3%</span></td>")
    assert f'<mark class="above">{seat:.1%}</mark>' in row
    assert max(row.count("<td>") for row in html.split("<tr>")) <= 8
    assert {each["name"] for each in TWELVE} <= set(Page(html).texts)


def test_a_colour_only_ever_means_off_the_fair_share(results):
    def colours(key):
        return {colour for colour in COLOURS.values() if colour.encode() in plot(results, key)}

    assert colours("win_by_seat") >= {COLOURS[1], COLOURS[-1]}
    assert colours("margin") == {COLOURS[0]}


def test_variants_are_described_in_words():
    patron, *others = SEVEN[:-1]
    mayor = {"name": "mayor", "invest": 5, "skill": "swap"}
    characters = [patron | {"invest": 3, "skill": "none"}, *others, mayor]
    assert described(BUILDERS.ruleset(num_players=4)) == "The default rules."
    assert described(BUILDERS.ruleset(characters=characters, last_round="finish")) == (
        "The default rules, but the patron invests 3 and has no skill; a new character, mayor, "
        "invests 5 and first swaps two neighbouring cubes; there is no lobbyist; the last round is "
        "played out."
    )
    assert described(BUILDERS.ruleset(start_vp=[0, 1, 2])) == "The default rules."
    assert described(find_game("town66").ruleset(draw_after_last_tile=False)) == (
        "The default rules, but you do not draw after your last tile."
    )


def test_a_game_without_a_wording_is_described_by_its_options(monkeypatch):
    ruleset = find_game("town66").ruleset(max_exchanges=1)
    default = find_game("town66").ruleset().options.max_exchanges
    monkeypatch.setattr(Game, "has_module", lambda game, name: name != "wording")
    assert described(ruleset).endswith(f"the option max_exchanges is 1 instead of {default}.")


def test_a_larger_pool_is_said_to_lower_every_rate_of_being_taken(results):
    said = findings(results | {"charts": ["picks"]}, [])
    assert said["twelve"][-1].endswith(
        "A larger pool makes every character less likely to be taken: by chance alone, that "
        "figure would be 11.1% instead of 25.0%."
    )
    assert "pool" not in str(said["gift"])


@pytest.mark.parametrize(("games", "is_enough"), [(1, False), (10, False), (600, True)])
def test_few_games_are_never_said_to_show_fairness(tmp_path, unplotted, games, is_enough):
    said = run_study(STUDY, tmp_path, [f"games={games}", "skill_games=0", "shortlist=2"])
    place, shares, _ = said["findings"]["no draw"]
    assert ("too few games to tell" not in shares) == ("luck" not in place) == is_enough
    assert is_enough or not re.search("nothing is clearly|no main figure", str(said["findings"]))


def test_a_shortlist_accounts_for_every_variant_and_calls_each_by_its_rules(tmp_path, unplotted):
    banker = {"name": "banker", "invest": 3, "skill": "none"}
    recast = [banker if each["name"] == "banker" else each for each in SEVEN]
    study = {"game": "town_builders", "agent": "greedy", "games": 100, "skill_games": 0}
    study["variants"] = {"draft": None, "gift": {"start_vp": [10, 0, 0]}}
    study["vary"] = {"start_vp": [[0, 1, 2]], "last_round": "finish", "characters": [SEVEN, recast]}
    results = run_study(study, tmp_path, ["shortlist=2"])
    [only_round] = results["rounds"]
    [sentence] = results["findings"]["gift"]
    assert (
        f"in round 1, with an unfairness of {100 * only_round['unfairness']['gift']:.1f}"
        in sentence
    )
    assert results["findings"]["draft"][0].startswith("Not on the shortlist")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8")).texts
    assert {sentence, "The 2 variants that the shortlist dropped"} <= set(page)
    drawn = list(ElementTree.fromstring(plot(results, "win_by_seat")).itertext())
    for texts in page, drawn:
        words = " ".join(texts)
        assert "the banker invests 3 and has no skill" in words
        assert not re.search(r"#[12]\b|start_vp|last_round|start with 0, 1, 2", words)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_a_report_that_needs_no_other_file(tmp_path):
    names = ["<script>alert(1)</script>", r"$\oops$ [/red] & co", "_街 ../x", "1.10"]
    study = STUDY | {"title": "<i>Q</i>", "question": "<b>", "variants": dict.fromkeys(names)}
    run_study(study, tmp_path, ["games=1"])
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "i", "b", "link"}
    assert {*names, "<i>Q</i>", "<b>", "(too few games)"} <= set(page.texts)
    pictures = [link for link in page.links if not link.startswith("#")]
    assert len(pictures) == 6
    for picture in pictures:
        svg = base64.b64decode(picture.removeprefix("data:image/svg+xml;base64,"))
        assert set(names) <= set(ElementTree.fromstring(svg).itertext())


@pytest.fixture
def unplotted(monkeypatch):
    monkeypatch.setattr(publishing, "plot", lambda results, key: results["title"].encode())


def test_half_a_character_does_not_stop_the_writing(results, tmp_path, unplotted):
    odd = results | {"question": "Fair? \ud83d", "agent": "runs/\udce9"}
    publishing.publish(odd, tmp_path, tmp_path)
    assert json.loads((tmp_path / "results.json").read_bytes()) == odd
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "Fair? \N{REPLACEMENT CHARACTER}" in page.texts


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("fault", [KeyboardInterrupt, PermissionError])
@pytest.mark.parametrize("at", ["results.json", "report.html", "skill.svg", "drawing"])
def test_the_files_change_together_or_not_at_all(tmp_path, unplotted, monkeypatch, at, fault):
    run_study(STUDY, tmp_path, ["games=1"])
    before, replace = files_in(tmp_path), Path.replace

    def fail(*arguments):
        raise fault

    if at == "drawing":
        monkeypatch.setattr(publishing, "plot", fail)
    monkeypatch.setattr(
        Path, "replace", lambda path, target: (fail if target.name == at else replace)(path, target)
    )
    with pytest.raises(fault):
        run_study(STUDY, tmp_path, ["games=1", "title=New"])
    assert files_in(tmp_path) == before


def test_no_plot_of_an_earlier_run_is_left(tmp_path, unplotted):
    run_study(STUDY, tmp_path, ["games=1"])
    results = run_study(STUDY, tmp_path, ["games=1", "skill_games=0"])
    assert {path.stem for path in (tmp_path / "plots").iterdir()} == set(results["measures"])
