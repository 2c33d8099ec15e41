"""`town balance`, from a study's file to its report."""

import base64
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from town_envs.agents import GreedyAgent, RandomAgent, make_agent
from town_envs.arena.balance import run, run_study
from town_envs.arena.balance.study import Study
from town_envs.arena.executor import Executor
from town_envs.settings import SettingsError, read_settings
from town_envs.shipped import shipped_folder
from town_training.cli import main

STUDY = {
    "game": "town66",
    "players": 3,
    "agent": "greedy",
    "skill_against": "random",
    "games": 120,
    "variants": {"draw": None, "no draw": {"draw_after_last_tile": False}},
}


@pytest.fixture
def played(monkeypatch):
    """The label and chunks of each table that is played. Nothing is drawn, which takes longest."""
    calls, real_map = [], Executor.map

    def noting_map(self, function, chunks, *, label):
        calls.append((label.partition(" ")[2], [chunk.name for chunk in chunks]))
        return real_map(self, function, chunks, label=label)

    monkeypatch.setattr(Executor, "map", noting_map)
    monkeypatch.setattr(run, "_write", lambda results, out: None)
    return calls


def town(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["balance", *map(str, arguments)])
    return stopped.value.code


def test_every_figure_has_its_interval_and_its_difference(tmp_path, played):
    draw, no_draw = run_study(STUDY, tmp_path)["tables"]
    assert (draw["compared_with"], no_draw["compared_with"]) == (None, "draw")
    assert {"win_by_seat", "length", "margin", "skill", "how_won"} <= set(draw["measures"])
    for key, figures in no_draw["measures"].items():
        for label, figure in figures.items():
            base, change = draw["measures"][key][label], figure["difference"]
            assert figure["ci95"][0] <= figure["value"] <= figure["ci95"][1]
            assert change["value"] == pytest.approx(figure["value"] - base["value"], abs=2e-5)
            assert change["ci95"][0] <= change["value"] <= change["ci95"][1]
            assert base["difference"] is None


def test_variants_meet_the_same_deals_and_their_own_reference(tmp_path, played):
    changes = ["variants.again={draw_after_last_tile: no}", "compare_with.again=no draw"]
    *_, again = run_study(STUDY, tmp_path, [*changes, "skill_games=0", "title="])["tables"]
    assert again["measures"]["length"]["moves"]["difference"] == {"value": 0, "ci95": [0, 0]}
    assert "skill" not in again["measures"]
    assert len(played) == 2


def test_an_interrupted_study_keeps_the_variants_that_it_finished(tmp_path, played):
    class Interrupted(GreedyAgent):
        def choose(self, states, rows, keys):
            if not states.ruleset.options.draw_after_last_tile:
                raise KeyboardInterrupt
            return super().choose(states, rows, keys)

    def resolver(name, ruleset):
        return Interrupted() if name == "greedy" else make_agent(name)

    with pytest.raises(KeyboardInterrupt):
        run_study(STUDY, tmp_path, resolver=resolver)
    played.clear()
    resumed = run_study(STUDY, tmp_path)
    assert [label for label, _ in played] == ["no draw, 3 players"]
    assert resumed == run_study(STUDY, tmp_path / "afresh")


@pytest.mark.parametrize(
    ("change", "replayed"),
    [("title=New", 0), ("variants.draw.max_exchanges=0", 1), ("seed=1", 2), ("agent=random", 2)],
)
def test_only_what_changed_is_played_again(tmp_path, played, change, replayed):
    run_study(STUDY, tmp_path / "first", cache=tmp_path)
    run_study(STUDY, tmp_path / "second", [change], cache=tmp_path)
    assert len(played) == 2 + replayed


def test_more_games_add_to_those_already_played(tmp_path, played):
    run_study(STUDY, tmp_path, ["skill_games=0"])
    more = run_study(STUDY, tmp_path, ["skill_games=0", "games=200"])
    assert played[-1][1] == ["equals-100-200"]
    assert more == run_study(STUDY, tmp_path / "afresh", ["skill_games=0", "games=200"])


def test_games_of_a_player_that_changed_under_its_name_are_not_kept(tmp_path, played):
    impostor = RandomAgent()
    impostor.name = GreedyAgent.name
    stale = run_study(
        STUDY, tmp_path, resolver=lambda name, _: impostor if name == "greedy" else RandomAgent()
    )
    assert stale != run_study(STUDY, tmp_path) == run_study(STUDY, tmp_path / "afresh")


@pytest.mark.parametrize("kept_bytes", [0, 500])
def test_damaged_games_are_played_again(tmp_path, played, kept_bytes):
    before = run_study(STUDY, tmp_path)
    damaged = next((tmp_path / "games").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:kept_bytes])
    assert run_study(STUDY, tmp_path) == before
    assert len(played) == 3


def test_workers_change_no_byte_of_the_results(tmp_path):
    study = tmp_path / "my study.yml"
    study.write_text(json.dumps(STUDY))
    assert town(study, "--out", tmp_path / "one") == 0
    assert town(study, "--out", tmp_path / "two", "--workers", 2) == 0
    for name in "results.json", "report.html", "plots/skill.svg":
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "two" / name).read_bytes()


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


def test_a_studys_mistakes_are_all_named_before_any_work(tmp_path, capsys):
    study = tmp_path / "study.yaml"
    study.write_text(
        "game: town-builders\n"
        "players: [3, 5]\n"
        "variants:\n"
        "  rich:\n"
        "    start_cubes: 11\n"
        "  crowded: {num_players: 4}\n"
        "agent: serch\n"
        "gmes: 10\n"
    )
    assert town(study, "--out", tmp_path / "out") == 2
    message = capsys.readouterr().err
    assert "line 5: variant 'rich': start_cubes must be" in message
    assert "line 6: variant 'crowded': list player counts under players" in message
    assert "line 7: agent: " in message
    assert "line 8: unknown key 'gmes'; did you mean 'games'?" in message
    assert not (tmp_path / "out").exists()


FOUR = [{"name": f"c{number}", "invest": 1, "skill": "none"} for number in range(4)]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"game": "town66_solo"}, "several players"),
        ({"players": [2, 5]}, "from 2 to 4, not 5"),
        ({"options": {"num_players": 2}}, "not both"),
        ({"variants": {}}, "1 to 50 entries"),
        ({"variants": {"two\nlines": {}}}, "one line"),
        ({"baseline": "drow"}, "did you mean 'draw'"),
        ({"compare_with": {"draw": "nothing"}}, "no variant is called 'nothing'"),
        (
            {"game": "town_builders", "players": [3, 4], "variants": {"few": {"characters": FOUR}}},
            "characters, for 4 players",
        ),
    ],
)
def test_settings_that_cannot_work(tmp_path, changes, words):
    with pytest.raises(SettingsError, match=words):
        run_study(STUDY | changes, tmp_path)


def test_the_shipped_studies_are_sound():
    paths = sorted((shipped_folder("configs") / "studies").glob("*.yaml"))
    assert len(paths) == 9
    for path in paths:
        study = read_settings(path, Study, context=lambda name, _: make_agent(name))
        assert 4 in study.players
