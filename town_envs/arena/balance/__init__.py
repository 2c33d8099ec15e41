"""Balance studies: variants of a game's rules, played on the same deals and compared."""

from town_envs.arena.balance.run import run_study

__all__ = ["run_study"]
