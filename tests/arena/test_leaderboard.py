import json

import pytest

import town_envs
from benchmarks import leaderboard
from tests.support.paths import ROOT


def test_the_manuals_leaderboards_are_those_of_the_stored_entries(capsys):
    leaderboard.main()
    pages = ROOT / "docs/reference/benchmarks.md", ROOT / "docs/reference/variants.md"
    page = "".join(each.read_text(encoding="utf-8") for each in pages)
    tables = capsys.readouterr().out.strip().split("\n\n")
    assert len(tables) == 4 and all(f"\n\n{table}\n\n" in page for table in tables)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(leaderboard, "ENTRIES", tmp_path)
    return tmp_path


def mine(observations, action_masks):
    return action_masks.argmax(axis=1)


def rows_of(printed, name):
    """For each of the four tables, the cells of the rows that have this name."""
    return [
        [row[2:-2].split(" | ") for row in table.splitlines() if name in row]
        for table in printed.strip().split("\n\n")
    ]


def test_a_full_solo_entry_and_a_multiplayer_entry_each_get_a_row(folder, capsys):
    solo = town_envs.benchmark(mine, entry=folder / "solo.json.gz", quiet=True)
    table = town_envs.benchmark(
        mine, "town66", num_players=3, deals=2, seed=4, entry=folder / "my table.json", quiet=True
    )
    leaderboard.main()
    (alone,), (seated,), *builders = rows_of(capsys.readouterr().out, "`mine`")
    assert alone[0].endswith("10,000 games") and alone[2].startswith(f"{solo.mean:.2f} [")
    assert seated[0].endswith("table.json), 18 games, seed 4, trained against the panel: unstated")
    assert (seated[2], seated[3][:5], seated[4], builders) == (
        "",
        f"{table.mean:+.2f}",
        "",
        [[], []],
    )


def test_a_bad_entry_is_left_out_and_a_name_stays_text(folder, capsys):
    town_envs.benchmark(mine, deals=3, entry=folder / "good.json", quiet=True)
    entry = json.loads((folder / "good.json").read_text())
    (folder / "good.json").write_text(json.dumps(entry | {"agent": "a`<b>|\nc"}))
    (folder / "false.json").write_text(json.dumps(entry | {"mean": 36.0}))
    (folder / "damaged.json").write_text("{")
    with pytest.raises(SystemExit, match=r"damaged\.json: damaged.*\n.*false\.json: the scores"):
        leaderboard.main()
    (row,), *_ = rows_of(capsys.readouterr().out, "entries/")
    assert row[0] == r"[`a'<b>\|\nc`](../../benchmarks/entries/good.json), 3 games"
