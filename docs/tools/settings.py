"""The pages of config keys and game options. Types, limits and defaults come from pydantic."""

import json
import re
from collections.abc import Iterator
from typing import Any

import griffe
import pydantic

from docs.tools import docstrings, markdown
from docs.tools.docstrings import Kind
from town_envs.arena.balance.study import Study
from town_envs.games import GAMES
from town_envs.games.town_builders.options import Character
from town_envs.network.policy_settings import BUILT_IN, PolicySettings
from town_training.configs.algorithms import AlgorithmSettings, registered
from town_training.configs.settings import Config

_GAME_TITLES = {"town66": "TOWN66", "town66_solo": "TOWN66 solo", "town_builders": "Town Builders"}
_TYPES = {"boolean": "true or false", "string": "text", "object": "mapping", "array": "list"}
# pydantic writes a limit under its own name if a validator comes before it.
_LIMITS = {
    "at least": ("minimum", "ge"),
    "above": ("exclusiveMinimum", "gt"),
    "at most": ("maximum", "le"),
    "below": ("exclusiveMaximum", "lt"),
}
_TOO_LARGE_TO_MATTER = 10**9
_LONGEST_DEFAULT = 80


class SettingsPages:
    """Renders the pages, and notes in `problems` each key that has no description."""

    def __init__(self, code: griffe.ModulesCollection) -> None:
        self.code, self.problems = code, []

    def options(self) -> str:
        blocks = [
            "Give an option as a keyword argument in Python, as `--option KEY=VALUE` to a command, "
            "or under `options` in a config."
        ]
        for game in GAMES:
            if game.name in _GAME_TITLES:
                blocks += [f"## {_GAME_TITLES[game.name]}", *self.section(game.options_class)]
        blocks += ["### A character", *self.section(Character)]
        return markdown.page("Game options", "the games' `Options` classes", blocks)

    def config(self) -> str:
        blocks = ["## Top-level keys", *self.section(Config)]
        for key, field in Config.model_fields.items():
            if isinstance(field.default, pydantic.BaseModel):
                blocks += [f"## `{key}`", *self.section(type(field.default), f"{key}.")]
        for key, algorithm in registered().items():
            varying = _varying_defaults(algorithm.section)
            blocks += [f"## `{key}`", *self.section(algorithm.section, f"{key}.", varying)]
        blocks += ["## Balance studies", *self.section(Study)]
        return markdown.page("Config keys", "the settings classes", blocks)

    def section(
        self, cls: type, prefix: str = "", varying: list[list[str]] | None = None
    ) -> Iterator[str]:
        definition = self.code[f"{cls.__module__}.{cls.__qualname__}"]
        schema = pydantic.TypeAdapter(cls).json_schema()
        keys, described = schema["properties"], docstrings.attributes_of(definition)
        known = [key for key in described if key in keys or key not in definition.all_members]
        problems = [
            *docstrings.form_problems(definition.docstring),
            *docstrings.mismatches("Attributes", filter(described.get, known), keys),
        ]
        self.problems += docstrings.located(definition, problems)
        sections = docstrings.sections_of(definition.docstring)
        yield from (section.value for section in sections if section.kind is Kind.text)
        bullets = []
        for key, field in keys.items():
            default, description = json.dumps(field.get("default")), described.get(key, "")
            if "$ref" in field:
                notes = [f"[a section](#{key})"]
            elif key in schema.get("required", []):
                notes = [_type(field), "required"]
            elif varying and f"`{key}`" in varying[0]:
                notes = [_type(field), "default in the table below"]
            elif len(default) > _LONGEST_DEFAULT and isinstance(field["default"], list):
                notes = [_type(field)]
                items = "\n".join(f"- {json.dumps(item)}" for item in field["default"])
                description += f" The default is:\n\n{markdown.fenced(items, 'yaml')}"
            else:
                notes = [_type(field), f"default `{default}`"]
            bullets.append(markdown.bullet(prefix + key, notes, description))
        yield "\n".join(bullets)
        if varying:
            yield "These defaults depend on `policy.kind`, and on whether the game is solo:"
            yield markdown.table(varying)


def _varying_defaults(section: type[AlgorithmSettings]) -> list[list[str]] | None:
    """A table of the defaults that depend on the policy and the game, if there are any."""
    rows = {
        (f"`{kind}`" if kind else "your own", label): section.defaults_for(
            Config(game=game).model_copy(update={"policy": PolicySettings(kind=kind)})
        )
        for kind in (*BUILT_IN, "")
        for label, game in (("solo", "town66_solo"), ("multiplayer", "town66"))
    }
    first = next(iter(rows.values()))
    keys = [key for key in first if any(row[key] != first[key] for row in rows.values())]
    body = [[*case, *(str(row[key]) for key in keys)] for case, row in rows.items()]
    return [["policy", "game", *(f"`{key}`" for key in keys)], *body] if keys else None


def _type(field: dict[str, Any]) -> str:
    """A JSON schema in words, such as "integer from 1 to 100"."""
    if "anyOf" in field:
        return ", or ".join(map(_type, field["anyOf"]))
    if "enum" in field:
        return " or ".join(f"`{choice}`" for choice in field["enum"])
    words = _TYPES.get(field.get("type"), field.get("type", "any value"))
    items = field.get("items", {}).get("type")
    if items in ("integer", "number", "string"):
        words += f" of {items}s"
    limits = [
        f"{phrase} {field[key]:,.10g}"
        for phrase, keys in _LIMITS.items()
        for key in keys
        if field.get(key, _TOO_LARGE_TO_MATTER) < _TOO_LARGE_TO_MATTER
    ]
    words = f"{words}, {' and '.join(limits)}" if limits else words
    return re.sub(r", at least (\S+) and at most ", r" from \1 to ", words)
