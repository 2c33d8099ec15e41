"""What a study's file may say."""

import pytest

from tests.support.commands import town
from town_envs.agents import make_agent
from town_envs.arena.balance import run_study
from town_envs.arena.balance.recommended import recommended_rulesets
from town_envs.arena.balance.study import Study
from town_envs.settings import SettingsError, find_config, read_settings
from town_envs.shipped import shipped_folder

STUDY = {
    "game": "town66",
    "players": 3,
    "agent": "greedy",
    "skill_against": "random",
    "games": 120,
    "variants": {"draw": None, "no draw": {"draw_after_last_tile": False}},
}
FOUR = [{"name": f"c{number}", "invest": 1, "skill": "none"} for number in range(4)]


def test_vary_adds_every_combination_to_the_named_variants():
    vary = {"start_cubes": [2, "3"], "start_vp": [[0, 0, 0], [0, 1, 1]], "characters": [FOUR]}
    study = read_settings({"game": "town_builders", "variants": {"draft": {}}, "vary": vary}, Study)
    assert study.variants == {"draft": {}} | {
        f"start_cubes {cubes}, start_vp {points}, characters #1": {
            "start_cubes": cubes,
            "start_vp": points,
            "characters": FOUR,
        }
        for cubes in (2, 3)
        for points in ([0, 0, 0], [0, 1, 1])
    }


def test_a_studys_mistakes_are_all_named_before_any_work(tmp_path):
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
        "vary:\n"
        "  colours: [3, 5]\n"
    )
    status, _, message = town("balance", study, "--out", tmp_path / "out")
    assert status == 2
    assert "line 5: variant 'rich': start_cubes must be" in message
    assert "line 6: variant 'crowded': list player counts under players" in message
    assert "line 7: agent: " in message
    assert "line 8: unknown key 'gmes'; did you mean 'games'?" in message
    assert "line 10: vary: colours must be" in message
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"game": "town66_solo"}, "several players"),
        ({"players": [2, 5]}, "from 2 to 4, not 5"),
        ({"options": {"num_players": 2}}, "not both"),
        ({"variants": {}}, "1 to 50 entries"),
        ({"variants": {"two\nlines": {}}}, "one line"),
        ({"vary": {"max_exchanges": []}}, "max_exchanges has no value"),
        ({"vary": {"max_exchange": [1]}}, "did you mean 'max_exchanges'"),
        ({"vary": {"num_players": [2, 3]}}, "under players"),
        ({"vary": {"max_exchanges": list(range(60))}}, "with a shortlist, not 62"),
        ({"vary": {key: [1, 2] for key in "abcdefghij"}}, "1,024 combinations"),
        ({"vary": {"reward": "win"}, "variants": {"reward win": {}}}, "called 'reward win' too"),
        ({"shortlist": 0}, "shortlist must be at least 1"),
        ({"players_of": {"drow": 3}}, "did you mean 'draw'"),
        ({"players_of": {"draw": 2, "no draw": 2}}, "leaves no variant"),
        ({"charts": "win_by_set"}, "did you mean 'win_by_seat'"),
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
    assert len(paths) >= 9
    for path in paths:
        study = read_settings(path, Study, context=lambda name, _: make_agent(name))
        assert study.rulesets()


def test_there_is_one_recommendation_for_each_player_count():
    study = read_settings(find_config("recommended", "studies"), Study)
    matchups = [(players, variant.split()[0]) for players, variant in study.rulesets()]
    assert matchups == [(count, name) for count in (3, 4, 5) for name in ("draft", "recommended")]
    assert {count: each.num_players for count, each in recommended_rulesets().items()} == {
        3: 3,
        4: 4,
        5: 5,
    }
