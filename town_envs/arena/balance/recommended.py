"""The rules that the shipped balance study `recommended` proposes."""

from town_envs.arena.balance.study import Study
from town_envs.core.game import Ruleset
from town_envs.settings import read_settings
from town_envs.shipped import shipped_folder


def recommended_rulesets() -> dict[int, Ruleset]:
    """Return the recommended, fairer rules of Town Builders for each number of players."""
    study = read_settings(shipped_folder("configs") / "studies" / "recommended.yaml", Study)
    return {
        players: ruleset
        for (players, variant), ruleset in study.rulesets().items()
        if variant.startswith("recommended")
    }
