"""Finds out which game and options an environment has."""

from typing import Any

from town_envs.checks import InputError, shown
from town_envs.core.game import Game, Ruleset
from town_envs.games import find_game


def ruleset_in(env: Any, **options: Any) -> Ruleset:
    """Return the ruleset of a game's name, an environment or a batch, changed by `options`."""
    if isinstance(env, str | Game):
        return find_game(env).ruleset(**options)
    if (ruleset := ruleset_if_ours(env)) is None:
        raise InputError(f"expected a game id or one of our environments, not {shown(env)}")
    return ruleset.changed(**options) if options else ruleset


def ruleset_if_ours(env: Any) -> Ruleset | None:
    bare = getattr(env, "unwrapped", env)
    if members := getattr(bare, "envs", None):  # A vector of single environments.
        return ruleset_if_ours(members[0])
    if hasattr(bare, "processes"):  # A vector of single environments in worker processes.
        found = bare.get_attr("ruleset")[0]
    else:
        found = getattr(getattr(bare, "states", None), "ruleset", None)
    return found if isinstance(found, Ruleset) else None
