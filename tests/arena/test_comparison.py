import csv
import json
import shutil

import numpy as np
import pytest
from scipy import stats

import town_envs
from tests.support.commands import town
from tests.support.paths import FIXTURES, ROOT
from tests.support.short_runs import short_run
from town_envs.arena.evaluation.comparison import Sample
from town_envs.arena.evaluation.curves import band
from town_envs.arena.evaluation.rotation import Outcomes
from town_envs.games import find_game
from town_training.cli.contenders import NamedAgents, learning_curves

RUN = FIXTURES / "format1" / "run"
GRID = {"format_version": 1, "settings": [{"folder": "a=1"}, {"folder": "a=$2_"}], "seeds": [0, 1]}


@pytest.fixture
def grid(tmp_path):
    for setting in GRID["settings"]:
        for seed in GRID["seeds"]:
            config = (
                shutil.copytree(RUN, tmp_path / setting["folder"] / f"seed_{seed}") / "config.yaml"
            )
            config.write_text(config.read_text().replace("seed: 0", f"seed: {seed}"))
        (tmp_path / setting["folder"] / "summary.json").write_text("{}")
    (tmp_path / "grid.json").write_text(json.dumps(GRID))
    return tmp_path


def test_agents_are_paired_by_deal():
    command = "compare random greedy random --game town66_solo --games 60 --seed 2"
    printed = json.loads(town(f"{command} --json").out)
    random, greedy = (
        town_envs.evaluate(name, "town66_solo", games=60, seed=2) for name in ("random", "greedy")
    )
    paired = stats.ttest_rel(greedy.per_deal, random.per_deal).confidence_interval()
    first, same, last = printed["differences"]
    assert (first["a"], first["b"], first["unit"]) == ("random", "greedy", "deal")
    assert [first["mean"], *first["ci95"]] == pytest.approx([greedy.mean - random.mean, *paired])
    assert (same["b"], same["mean"], last["mean"]) == ("random #2", 0, -first["mean"])
    assert same["ci95"] == pytest.approx([-3 / 60, 3 / 60], rel=0.1)
    assert printed["players"][1]["ci95"] == list(greedy.ci95)
    assert [line.split()[-1] for line in town(command).out.splitlines()[-3:]] == [
        "greedy",
        "unclear",
        "greedy",
    ]


def by_seed(*means):
    return Sample([Outcomes(*[np.full((100, 1), mean, float)] * 3) for mean in means], "seed")


def test_settings_are_compared_across_seeds_however_many_deals_agree():
    welch = stats.ttest_ind([24, 26, 31], [21, 24, 25, 26], equal_var=False).confidence_interval()
    assert by_seed(24, 26, 31).minus(by_seed(21, 24, 25, 26)) == (
        3,
        pytest.approx(welch, abs=1e-3),
        "seed",
    )
    assert by_seed(24).minus(by_seed(21, 22))[1] == (-np.inf, np.inf)


def test_a_band_covers_the_steps_that_every_seed_reached():
    steps, mean, ends = band([np.array([[0, 0], [4, 4], [8, 0]]), np.array([[2, 4], [6, 4]])])
    assert (steps.tolist(), mean.tolist()) == ([2, 4, 6], [3, 4, 3])
    assert ends[0] == pytest.approx([3 - 12.706, 3 + 12.706], abs=1e-3)


def test_a_grid_is_compared_setting_by_setting_and_drawn(grid):
    status, out, err = town("compare --games 8 --json", grid, "--plot", grid / "curves.svg")
    assert status == 0 and err.endswith(f"saved the plot in {grid / 'curves.svg'}\n")
    (difference,) = json.loads(out)["differences"]
    assert (difference["a"], difference["b"], difference["unit"]) == ("a=1", "a=$2_", "seed")
    assert (grid / "curves.svg").read_text().count("PolyCollection") == 2


def test_a_folder_of_seeds_meets_an_agent_and_is_doubted_without_its_summary(grid):
    (grid / "a=1" / "summary.json").unlink()
    _, out, err = town("compare --games 8 --json greedy", grid / "a=1")
    player, seeds = json.loads(out)["players"]
    assert (player["unit"], seeds["unit"], len(seeds["per_seed"])) == ("deal", "seed", 2)
    assert "may not have finished" in err


@pytest.mark.parametrize(
    ("changes", "more", "message"),
    [
        ({}, ["greedy"], "compare it alone"),
        ({"seeds": [0, 1, 2]}, [], "seed_2 is missing"),
        ({"format_version": 2}, [], "upgrade"),
        ({"settings": [{"folder": "../a"}]}, [], "settings.0.folder"),
        ({"settings": []}, [], "settings: "),
        ({}, ["--game", "town66_solo"], "town66"),
    ],
)
def test_a_grid_that_cannot_be_compared_is_refused(grid, changes, more, message):
    (grid / "grid.json").write_text(json.dumps(GRID | changes))
    status, out, err = town("compare", grid, *more)
    assert (status, out) == (2, "") and message in err


def test_one_run_is_drawn_beside_a_shipped_curve_for_its_player_count(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = short_run("run", "town66", "options.num_players=3")
    assert town("compare run --games 3 --plot a.svg --reference town66_raw").status == 0
    assert "town66_raw (shipped)" in (tmp_path / "a.svg").read_text()
    ruleset = find_game("town66").ruleset()
    curves = learning_curves({"run": NamedAgents(["run"], False)}, ruleset, ["town66_raw"])[0]
    rows = list(csv.DictReader((ROOT / "configs/curves/town66_raw.csv").read_text().splitlines()))
    drawn = np.concatenate(curves["town66_raw (shipped)"])[:, 1].tolist()
    assert drawn == [float(row["eval/greedy_3_players"]) for row in rows]
    other = short_run("other", "town66", "evaluation.against=[random]")
    no_flips = short_run("no_flips", "town66_solo", "options.flips=0")
    for player, more, message in [
        (no_flips, "--plot b.png --reference town66_solo_raw", "flips at 2"),
        (no_flips, "--plot b.png --reference town66_solo_raw --option flips=2", "flips at 2"),
        (run, "--plot b.png --reference town66_raw --option reward=win", "reward at 'rank'"),
        (run, "--reference town66_raw", "needs --plot"),
        (run, "--plot b.png --reference town66", "no curve is shipped"),
        (run, "--plot b.png --reference town_builders_raw", "not for town66"),
        (other, "--plot b.png --reference mlp_baseline", "greedy last"),
    ]:
        status, _, err = town(f"compare {player} {more}")
        assert status == 2 and message in err
