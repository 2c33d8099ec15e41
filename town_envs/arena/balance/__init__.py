"""Balance studies, which play variants of a game's rules on the same deals and compare them."""

from town_envs.arena.balance.run import run_study

__all__ = ["run_study"]
