"""Reads a settings file, applies overrides, and reports each mistake with its line."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from town_envs.checks import InputError, shown
from town_envs.settings.fields import UnknownKey
from town_envs.settings.mistakes import KeyPath, Mistake, MistakeError, Place, SettingsError
from town_envs.settings.yaml_text import MAX_LEVELS, Reader

Model = TypeVar("Model", bound=BaseModel)

_SECTION = "a section of `key: value` lines"
_EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "string_type": "text",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "list_type": "a list",
    "tuple_type": "a list",
    "dict_type": _SECTION,
    "model_type": _SECTION,
    "greater_than_equal": "at least {ge}",
    "less_than_equal": "at most {le}",
}


def read_settings(
    source: str | os.PathLike[str] | Mapping[str, Any],
    model: type[Model],
    overrides: Sequence[str] = (),
    *,
    context: Any = None,
) -> Model:
    """Read settings from a YAML file or a mapping, and apply overrides such as `ppo.gamma=0.99`.

    The model's validators get `context` as `info.context`.
    """
    reader = Reader()
    is_file, mistakes, places = not isinstance(source, Mapping), reader.mistakes, reader.places
    root = reader.file(Path(os.path.expanduser(str(source)))) if is_file else reader.value(source)
    if isinstance(overrides, str):
        raise InputError(f"overrides must be a list, like [{shown(overrides)}]")
    for override in overrides:
        try:
            root = _overridden(root, override, reader)
        except SettingsError as error:
            mistakes += error.mistakes
    try:
        settings = model.model_validate(root, context=context)
    except ValidationError as error:
        mistakes += [found for detail in error.errors() for found in _explained(detail, places)]
    if mistakes:
        raise SettingsError(mistakes)
    return settings


def read_option(text: str, source: str) -> Any:
    """Parse the YAML text of one option's value. Error messages name `source` as its origin."""
    value = (reader := Reader()).text(text, Place(source))
    if reader.mistakes:
        raise SettingsError(reader.mistakes)
    return value


def _overridden(root: Any, override: str, reader: Reader) -> Any:
    place = Place(f"--set {override}")
    name, equals, text = override.partition("=")
    keys = tuple(name.strip().split("."))
    if not equals or not all(keys) or len(keys) > MAX_LEVELS:
        raise SettingsError([Mistake(place, "expected key=value or section.key=value")])

    def replaced(section: Any, depth: int) -> Any:
        if depth == len(keys):
            return reader.text(text, place, keys)
        if not isinstance(section, dict | None):
            message = f"{_dotted(keys[:depth])} is not a section, so set its whole value at once"
            raise SettingsError([Mistake(place, message)])
        reader.places.setdefault(keys[:depth], place)
        entries = section or {}
        return entries | {keys[depth]: replaced(entries.get(keys[depth]), depth + 1)}

    return replaced(root, 0)


def _explained(detail: Any, places: Mapping[KeyPath, Place]) -> Iterator[Mistake]:
    path = detail["loc"]
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, MistakeError):
        for below, message in cause.messages.items():
            yield Mistake(places[_nearest((*path, *below), places)], message)
    else:
        # Pydantic adds the names of a union's members to the path, but those are not keys.
        given = _nearest(path, places)
        name = _dotted(path if detail["type"] == "missing" else given)
        yield Mistake(places[given], _sentence(name, detail))


def _sentence(name: str, detail: Any) -> str:
    kind, value, context = detail["type"], detail["input"], detail.get("ctx", {})
    if kind == "missing":
        return f"the key {name!r} is missing"
    if kind == "extra_forbidden":
        hint = f"; {value.hint}" if isinstance(value, UnknownKey) else ""
        return f"unknown key {shown(name)}{hint}"
    if "error" in context:
        message = str(context["error"])
        return f"{name}: {message}" if detail["loc"] and not message.startswith(name) else message
    if kind in _EXPECTED:
        expected = _EXPECTED[kind].format(**context)
    elif detail["msg"].startswith("Input should be "):
        expected = detail["msg"].removeprefix("Input should be ")
    else:
        return f"{name}: {detail['msg']}"
    return f"{name} must be {expected}, not {'empty' if value is None else shown(value)}"


def _nearest(path: KeyPath, places: Mapping[KeyPath, Place]) -> KeyPath:
    """Return the longest prefix of `path` that the user wrote."""
    while path not in places:
        path = path[:-1]
    return path


def _dotted(path: KeyPath) -> str:
    parts = [f"[{key}]" if isinstance(key, int) else f".{key}" for key in path]
    return "".join(parts).removeprefix(".") or "the top level"
