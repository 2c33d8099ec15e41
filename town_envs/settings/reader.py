"""Read a file, apply overrides, check the result, and put each mistake at its line."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from town_envs.core.checks import shown
from town_envs.settings.fields import UnknownKey, spelt
from town_envs.settings.mistakes import KeyPath, Mistake, MistakeError, Place, SettingsError
from town_envs.settings.text import read_text
from town_envs.settings.tree import MOST_LEVELS, Node, as_node, parse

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
    """The settings in a YAML file or a mapping, after overrides such as `ppo.gamma=0.99`.

    The model's validators get `context` as `info.context`.
    """
    mistakes: list[Mistake] = []
    if isinstance(source, Mapping):
        root = as_node(source, Place(""))
    else:
        path = Path(os.path.expanduser(source))
        text, mistakes = read_text(path)
        root = Node(parse(text, Place(str(path), 1), mistakes).value, Place(str(path)))
    if isinstance(overrides, str):
        raise ValueError(f"overrides must be a list, like [{shown(overrides)}]")
    for override in overrides:
        try:
            root = _overridden(root, override, mistakes)
        except SettingsError as error:
            mistakes += error.mistakes
    places: dict[KeyPath, Place] = {}
    try:
        settings = model.model_validate(_plain(root, (), places), context=context)
    except ValidationError as error:
        mistakes += [found for detail in error.errors() for found in _explained(detail, places)]
    if mistakes:
        raise SettingsError(mistakes)
    return settings


def read_option(text: str, source: str) -> Any:
    """A value in YAML, for `checked_options`. `source` is what a mistake is said to be in."""
    mistakes: list[Mistake] = []
    value = _plain(parse(text, Place(source), mistakes), (), {})
    if mistakes:
        raise SettingsError(mistakes)
    return value


def _overridden(root: Node, override: str, mistakes: list[Mistake]) -> Node:
    place = Place(f"--set {override}")
    name, equals, text = override.partition("=")
    keys = name.strip().split(".")
    if not equals or not all(keys) or len(keys) > MOST_LEVELS:
        raise SettingsError([Mistake(place, "expected key=value or section.key=value")])

    def replaced(node: Node, depth: int) -> Node:
        if depth == len(keys):
            return parse(text, place, mistakes)._replace(place=place)
        if not isinstance(node.value, dict | None):
            message = f"{_dotted(tuple(keys[:depth]))} is not a section, so set it as a whole"
            raise SettingsError([Mistake(place, message)])
        entries, key = node.value or {}, keys[depth]
        entry = replaced(entries.get(key, Node(None, place)), depth + 1)
        return Node(entries | {key: entry}, node.place)

    return replaced(root, 0)


def _plain(node: Node, path: KeyPath, places: dict[KeyPath, Place]) -> Any:
    places[path] = node.place
    if isinstance(node.value, dict):
        return {key: _plain(item, (*path, key), places) for key, item in node.value.items()}
    if isinstance(node.value, list):
        return [_plain(item, (*path, i), places) for i, item in enumerate(node.value)]
    return spelt(node.value, node.spelling)


def _explained(detail: Any, places: Mapping[KeyPath, Place]) -> Iterator[Mistake]:
    path = detail["loc"]
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, MistakeError):
        for below, message in cause.messages.items():
            yield Mistake(places[_nearest((*path, *below), places)], message)
    else:
        # Pydantic adds the names of a union's members to a path; the file has no such keys.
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
    """The longest start of a path that the user wrote."""
    while path not in places:
        path = path[:-1]
    return path


def _dotted(path: KeyPath) -> str:
    parts = [f"[{key}]" if isinstance(key, int) else f".{key}" for key in path]
    return "".join(parts).removeprefix(".") or "the top level"
