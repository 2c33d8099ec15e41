"""Reads YAML as plain values, and remembers the line of each value."""

import functools
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from ruamel.yaml import YAML, YAMLError, nodes

from town_envs.checks import as_integer, shown
from town_envs.settings.fields import Numeral, number_in
from town_envs.settings.mistakes import KeyPath, Mistake, Place, SettingsError

MAX_BYTES, MAX_LEVELS, MAX_VALUES = 4_000_000, 20, 250_000
_STANDARD = "tag:yaml.org,2002:"
_PLAIN_TAGS = ("str", "int", "float", "bool", "null", "map", "seq", "timestamp", "merge", "value")


class Reader:
    """Reads YAML, and collects what an error message needs.

    Attributes:
        places: Where each value was written.
        mistakes: The mistakes after which reading could go on. Any other mistake raises a
            `SettingsError` at once.
    """

    def __init__(self) -> None:
        self.places: dict[KeyPath, Place] = {}
        self.mistakes: list[Mistake] = []
        self._values = self._length = 0

    def file(self, path: Path) -> Any:
        """Read a file.

        Bytes that cannot be decoded are replaced, which is harmless in a comment.
        """
        whole = Place(str(path))
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            self._stop(whole, f"cannot be read: {error.strerror}")
        if len(content) > MAX_BYTES:
            self._stop(whole, f"is over the limit of {MAX_BYTES:,} bytes")
        text = content.decode(json.detect_encoding(content), "replace")
        for number, line in enumerate(text.splitlines(), 1):
            if re.match(r" *\t\s*[^\s#]", line):
                self._note(Place(str(path), number), "indented with a tab; YAML needs spaces")
        text = re.sub(r"[^\S\r\n]", " ", text)  # YAML does not treat a no-break space as a space.
        value = self.text(text, Place(str(path), 1))
        self.places[()] = whole
        return value

    def text(self, text: str, origin: Place, path: KeyPath = ()) -> Any:
        """Read YAML text, whose first line is the line of `origin`. Tags never build objects."""
        self.places[path] = origin
        try:
            documents = _parsed(text)
        except RecursionError:
            self._count(MAX_LEVELS + 1, origin)
        # ruamel raises the last three for an odd %YAML line or for an escape beyond Unicode.
        except (YAMLError, AssertionError, OverflowError, ValueError) as error:
            problem = getattr(error, "problem", None) or str(error).splitlines()[0]
            place, begun = (
                _at(origin, getattr(error, mark, None)) for mark in ("problem_mark", "context_mark")
            )
            context = f" (in what begins on line {begun.line})" * (1 < begun.line < place.line)
            self._stop(place, f"not valid YAML: {problem}{context}")
        filled = [node for node in documents if str(node.tag) != f"{_STANDARD}null"]
        if len(filled) > 1:
            place = _at(origin, filled[1].start_mark)
            self._stop(place, "a second document begins; remove the --- above")
        return self._node(filled[0], origin, path, 0) if filled else None

    def value(self, item: object, path: KeyPath = ()) -> Any:
        """Copy settings that were given as Python objects into plain dicts, lists and values."""
        self._count(len(path), self.places.setdefault(path, Place("")))
        if hasattr(item, "tolist") and not isinstance(item, type):  # from NumPy, torch or JAX
            item = item.tolist()
        elif (number := as_integer(item)) is not None:
            item = number
        if isinstance(item, Mapping):
            return {str(key): self.value(entry, (*path, str(key))) for key, entry in item.items()}
        if isinstance(item, list | tuple):
            return [self.value(entry, (*path, i)) for i, entry in enumerate(item)]
        return os.fspath(item) if isinstance(item, os.PathLike) else item

    def _node(self, node: Any, origin: Place, path: KeyPath, level: int) -> Any:
        place, tag = _at(origin, node.start_mark), str(node.tag).removeprefix(_STANDARD)
        self._count(level, place)
        self.places[path] = place
        if tag not in _PLAIN_TAGS:
            self._stop(place, f"the tag {shown(tag)} is not allowed; settings are plain values")
        if isinstance(node, nodes.MappingNode):
            return self._mapping(node, origin, path, level + 1)
        if isinstance(node, nodes.SequenceNode):
            items = enumerate(node.value)
            return [self._node(item, origin, (*path, i), level + 1) for i, item in items]
        text = self._characters(node.value, place)
        if tag in ("null", "bool"):
            return None if tag == "null" else text.lower() in ("true", "yes", "y", "on")
        return Numeral(text) if tag != "str" and number_in(text) != text else text

    def _mapping(self, node: Any, origin: Place, path: KeyPath, level: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, entry in sorted(node.value, key=lambda pair: pair[0].value != "<<"):
            place = _at(origin, key.start_mark)
            if not isinstance(key, nodes.ScalarNode):
                self._stop(place, "a key must be plain text")
            if str(key.tag) == f"{_STANDARD}merge":
                for source in (entry.value if entry.id == "sequence" else [entry])[::-1]:
                    if not isinstance(
                        section := self._node(source, origin, path, level), dict | None
                    ):
                        self._stop(place, "<< takes a section, or a list of sections")
                    merged |= section or {}
            elif (name := self._characters(key.value, place)) in own:
                first = f", first given on line {self.places[*path, name].line}" * bool(place.line)
                self._note(place, f"repeated key {shown(name)}{first}")
            else:
                own[name] = self._node(entry, origin, (*path, name), level)
                self.places[*path, name] = place
        return merged | own

    def _characters(self, written: str, place: Place) -> str:
        """Join surrogate pairs, which JSON uses beyond U+FFFF and the parser leaves apart."""
        self._length += len(written)
        if self._length > MAX_BYTES:
            self._stop(
                place, f"over the limit of {MAX_BYTES:,} characters, counting each alias in full"
            )
        text = written.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if "\N{REPLACEMENT CHARACTER}" in text:
            self._note(place, f"{shown(written)} has unreadable characters; save the file as UTF-8")
        return text

    def _count(self, level: int, place: Place) -> None:
        self._values += 1
        if level > MAX_LEVELS or self._values > MAX_VALUES:
            limits = f"{MAX_LEVELS} levels of nesting and {MAX_VALUES:,} values"
            self._stop(place, f"over the limit of {limits}, counting each alias in full")

    def _note(self, place: Place, message: str) -> None:
        self.mistakes.append(Mistake(place, message))

    def _stop(self, place: Place, message: str) -> NoReturn:
        raise SettingsError([*self.mistakes, Mistake(place, message)]) from None


@functools.lru_cache(2)
def _parsed(text: str) -> list[Any]:
    """Parse YAML text into nodes.

    The result is cached, because a resumed run reads its config several times, and parsing a long
    list of variants takes seconds.
    """
    return list(YAML(typ="safe", pure=True).compose_all(text))


def _at(origin: Place, mark: Any) -> Place:
    return origin._replace(line=origin.line + mark.line) if mark and origin.line else origin
