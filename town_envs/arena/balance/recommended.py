"""The rules that the shipped study `recommended` arrives at."""

from town_envs.arena.balance.study import Study
from town_envs.core.game import Ruleset
from town_envs.settings import read_settings
from town_envs.shipped import shipped_folder


def recommended_rulesets() -> dict[int, Ruleset]:
    """Town Builders' fairer rules, by player count."""
    study = read_settings(shipped_folder("configs") / "studies" / "recommended.yaml", Study)
    return {
        players: ruleset
        for (players, variant), ruleset in study.rulesets().items()
        if variant.startswith("recommended")
    }
