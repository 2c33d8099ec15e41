"""The shipped checkpoints and configs are as strong as the docs say."""

import re

import numpy as np
import pytest

import town_envs
from benchmarks import ship
from tests.support.driving import GAMES
from tests.support.short_runs import short_run
from town_envs.agents.evaluators import shipped_checkpoint
from town_envs.agents.registry import versions_of
from town_envs.games import find_game
from town_training import train
from town_training.configs.reading import read_config

every_checkpoint = pytest.mark.parametrize(
    ("game", "name"),
    [(game, name) for game in GAMES for name in versions_of("ppo")]
    + [("town66_solo", "expert-v2"), ("town_builders", "expert-v2")],
)


@every_checkpoint
def test_a_card_names_the_weights_and_the_config_that_made_them(game, name):
    checkpoint = shipped_checkpoint(name, find_game(game))
    card, described = (checkpoint.folder / "README.md").read_text("utf-8"), checkpoint.description
    config = read_config(re.search(r"`town train (\S+)`", card)[1])[0]
    start = config.start_from and shipped_checkpoint(config.start_from, find_game(game))
    config = config.completed(start and start.description.policy)
    assert (described.policy, described.algorithm_settings) == (
        config.policy,
        config.section_values,
    )
    assert described.algorithm == config.algorithm
    # Only solo's network learnt from search, and a solo game has under 40 moves.
    section, is_ppo = config.section, config.algorithm == "ppo"
    an_update = config.num_envs * section.n_steps if is_ppo else 40 * section.games
    assert 0 <= described.steps - config.total_timesteps < an_update
    assert f"| steps | {described.steps:,} |" in card and checkpoint.checksum() in card
    assert sum(path.stat().st_size for path in checkpoint.folder.iterdir()) < 5e6


def test_shipping_never_overwrites_and_takes_only_a_shipped_configs_run(tmp_path):
    run = short_run(tmp_path, "town66", "total_timesteps=64")
    with pytest.raises(ValueError, match="already shipped"):
        ship.ship(run, "ppo-v0")
    with pytest.raises(ValueError, match="not made by any config"):
        ship.ship(run, "ppo-v99")


@pytest.mark.slow
@every_checkpoint
def test_a_checkpoint_plays_as_its_card_says(game, name):
    card = (shipped_checkpoint(name, find_game(game)).folder / "README.md").read_text("utf-8")
    name = re.search(r"`town eval (\S+)", card)[1]
    rows = re.findall(rf"^\| {name} \| (|greedy-v0) \| (\d) \| \d+ \| (\S+)", card, re.MULTILINE)
    assert len(rows) == (1 if find_game(game).is_solo else 3)
    for against, players, claimed in rows:
        table = {"against": against, "num_players": int(players)} if against else {}
        result = town_envs.evaluate(name, game, games=600, seed=5, **table)
        error = np.std(result.per_deal, ddof=1) / np.sqrt(result.deals)
        assert abs(result.mean - float(claimed)) < 3.5 * error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "steps", "least"),
    [
        ("quickstart", 100_000, 29.5),
        ("town66_quick", 300_000, -0.03),
        ("town_builders_quick", 400_000, -0.03),
    ],
)
def test_a_short_run_comes_close_to_ppo_v0_over_its_player_counts(tmp_path, config, steps, least):
    overrides = [f"total_timesteps={steps}", "evaluation.games=0"]
    run = train(config, tmp_path, overrides=overrides, quiet=True)
    rulesets = read_config(config)[0].rulesets
    against = None if rulesets[0].game.is_solo else "ppo-v0"
    results = [
        town_envs.evaluate(run, table, against=against, games=2000, seed=77) for table in rulesets
    ]
    assert np.mean([result.mean for result in results]) > least


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "budget", "games"),
    [("town66_solo", 64, 800), ("town66", 128, 1000), ("town_builders", 100, 150)],
)
def test_expert_beats_its_own_network(game, budget, games):
    against = None if find_game(game).is_solo else "expert:0"
    searching, alone = (
        town_envs.evaluate(name, game, against=against, games=games, seed=78, quiet=True).per_deal
        for name in (f"expert:{budget}", "expert:0")
    )
    gains = np.subtract(searching, alone)
    assert gains.mean() > 1.5 * gains.std(ddof=1) / np.sqrt(len(gains))
