"""Turning the names and flags on a command line into agents and a ruleset."""

import inspect
import operator
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

import cloudpickle

from town_envs.agents import BatchedAgent, as_agent
from town_envs.agents.registry import is_known_name
from town_envs.agents.user_agents import FunctionAgent
from town_envs.arena.evaluation.rotation import ruleset_for, with_options
from town_envs.checks import InputError, shown
from town_envs.core.game import Ruleset
from town_envs.parallel.imports import DOTTED_NAME, import_from_here


def ruleset_from_flags(
    agents: Sequence[BatchedAgent],
    game: str | None,
    players: int | None,
    options: Sequence[str],
    variants: str | None = None,
) -> Ruleset:
    """Return the ruleset that `ruleset_for` chooses, changed by `--players` and each `--option`."""
    ruleset, changes = ruleset_for(agents, game, {}), dict(map(_option, options))
    if players is not None and ruleset.game.is_solo:
        if players != 1:
            raise InputError(f"{ruleset.game.name} is played alone, not by {players} players")
    elif players is not None and changes.setdefault("num_players", players) != players:
        raise InputError("--players and --option num_players disagree")
    if options or variants is not None:  # Pydantic is slow to import.
        from town_envs.settings import checked_options, checked_variants, read_option

        checked = checked_options(ruleset.game, ruleset.base.option_values() | changes)
        changes = {name: checked[name] for name in changes}
        if variants is not None:
            given = read_option(variants, "--variants") if variants.strip() else variants
            changes["variants"] = checked_variants(ruleset.game, checked, given)
    return with_options(ruleset, agents, changes)


def agent_named(name: str, *, sample: bool = False, for_cluster: bool = False) -> BatchedAgent:
    """Make an agent from any name that the command line accepts, including `module:name`.

    If `for_cluster` is true, the agent will be sent to a cluster, so its local modules are pickled
    by value.
    """
    if not _is_import(name):
        return as_agent(name, sample=sample)
    module_name, _, attribute = name.partition(":")
    module, local = import_from_here(module_name)
    if for_cluster:
        for loaded in local:
            cloudpickle.register_pickle_by_value(sys.modules[loaded])
    try:
        imported = operator.attrgetter(attribute)(module)
    except AttributeError as error:
        raise InputError(f"cannot load the agent {name}: {error}") from None
    if inspect.isclass(imported):
        imported = _instance(name, imported)
    agent = as_agent(imported, sample=sample)
    # A text agent is named after its function, which several models may share.
    is_wrapped = isinstance(imported, FunctionAgent)
    if not isinstance(imported, str) and (is_wrapped or not hasattr(imported, "name")):
        agent.name = name
    return agent


def _instance(name: str, kind: type) -> object:
    try:
        inspect.signature(kind).bind()
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the class {name} is called with no arguments, and that failed: {error}"
        ) from None
    return kind()


def _option(text: str) -> tuple[str, Any]:
    from town_envs.settings import read_option

    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--option takes KEY=VALUE, not {shown(text)}")
    return name.strip(), read_option(value, f"--option {name}")


def _is_import(name: str) -> bool:
    has_import_form = re.fullmatch(f"{DOTTED_NAME}:{DOTTED_NAME}", name) is not None
    return has_import_form and not is_known_name(name) and not os.path.exists(name)
