"""From the names and options on a command line to a table and the agents at it."""

import importlib
import inspect
import operator
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cloudpickle
from ruamel.yaml import YAML, YAMLError

from town_envs.agents import BatchedAgent, as_agent, is_ladder_name
from town_envs.core.checks import shown
from town_envs.core.game import Ruleset
from town_envs.games import GAMES, find_game
from town_training.agents import agent_for, trained_on

_DOTTED_NAME = r"(?!\d)\w+(\.(?!\d)\w+)*"


def table_for(
    names: Sequence[str], game: str | None, players: int | None, options: Sequence[str]
) -> Ruleset:
    """The game asked for. What is left unsaid comes from the first checkpoint among `names`."""
    asked = None if game is None else find_game(game)
    known = (trained_on(name) for name in names if not _is_import(name))
    trained = next((one for one in known if one and asked in (None, one.game)), None)
    ruleset = trained or (asked.ruleset() if asked else None)
    if ruleset is None:
        choices = ", ".join(dict.fromkeys(one.name for one in GAMES))
        raise ValueError(
            f"say which game with --game ({choices}): only a checkpoint knows its own, and "
            f"{shown(names[0])} is not the path of one"
        )
    changes = dict(map(_option, options))
    if players is not None and ruleset.game.is_solo:
        if players != 1:
            raise ValueError(f"{ruleset.game.name} is played alone, not by {players} players")
    elif players is not None and changes.setdefault("num_players", players) != players:
        raise ValueError("--players and --option num_players disagree")
    return ruleset.changed(**changes)


def lineup(
    names: Sequence[str], ruleset: Ruleset, *, sample: bool, travelling: bool
) -> list[BatchedAgent]:
    """The named agents. `travelling` ones must work where the current folder is out of reach."""
    return [
        _imported(name, travelling) if _is_import(name) else agent_for(name, ruleset, sample=sample)
        for name in names
    ]


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--option takes KEY=VALUE, not {shown(text)}")
    try:
        return name.strip(), YAML(typ="safe", pure=True).load(value)
    except YAMLError:
        raise ValueError(f"--option {name}: {shown(value)} is not a valid YAML value") from None


def _is_import(name: str) -> bool:
    spelt_so = re.fullmatch(f"{_DOTTED_NAME}:{_DOTTED_NAME}", name) is not None
    return spelt_so and not is_ladder_name(name) and not os.path.exists(name)


def _imported(name: str, travelling: bool) -> BatchedAgent:
    module_name, _, attribute = name.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    already_loaded = set(sys.modules)
    try:
        player = operator.attrgetter(attribute)(importlib.import_module(module_name))
        agent = as_agent(player() if inspect.isclass(player) else player)
    except Exception as error:  # The user's module may fail in any way.
        raise ValueError(f"cannot load the agent {name}: {type(error).__name__}: {error}") from None
    if travelling:
        for loaded in set(sys.modules) - already_loaded:
            if _is_in_current_folder(loaded):
                cloudpickle.register_pickle_by_value(sys.modules[loaded])
    if not isinstance(player, str) and not hasattr(player, "name"):
        agent.name = name
    return agent


def _is_in_current_folder(module_name: str) -> bool:
    file = getattr(sys.modules[module_name], "__file__", None)
    top = Path.cwd() / module_name.partition(".")[0]
    return isinstance(file, str) and (
        Path(file).is_relative_to(top) or Path(file) == top.with_suffix(".py")
    )
