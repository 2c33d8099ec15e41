"""YAML as a tree of plain values that remember their lines.

The tree is built from the parser's events, so no constructor runs and limits apply as it grows.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np
from ruamel.yaml import YAML, YAMLError, events

from town_envs.core.checks import shown
from town_envs.settings.mistakes import Mistake, Place, SettingsError
from town_envs.settings.text import UNREADABLE

MOST_LEVELS = 20
MOST_VALUES = 20_000

_STANDARD = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!", f"{_STANDARD}str")
_PLAIN_TAGS = (None, *(_STANDARD + kind for kind in ("int", "float", "bool", "null", "map", "seq")))
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_LONGEST_NUMBER = 100


class Node(NamedTuple):
    """`value` is a dict of nodes, a list of nodes, or a scalar. Aliases share their nodes."""

    value: Any
    place: Place
    spelling: str | None = None  # of a scalar, as it was written


def number_in(text: str) -> int | float | str:
    """The number that the text spells, such as `3e-4` or `1_000`, or else the text."""
    if len(text) <= _LONGEST_NUMBER and re.fullmatch(r"\s*[-+]?[\d.][\d._eE+-]*\s*", text):
        for kind in int, float:
            try:
                return kind(text)
            except ValueError:
                continue
    return int(text, 0) if re.fullmatch(r"0x[\da-fA-F]{1,32}|0o[0-7]{1,32}", text, re.A) else text


def parse(text: str, origin: Place, mistakes: list[Mistake]) -> Node:
    """Lines count from `origin`'s, if it has one. Mistakes that can be read past join the list."""
    return _Builder(origin, mistakes).document(text)


def as_node(value: object, place: Place) -> Node:
    """The tree of a Python value."""
    budget = iter(range(MOST_VALUES))

    def convert(item: object, level: int) -> Node:
        if level > MOST_LEVELS or next(budget, None) is None:
            raise SettingsError([_too_large(place)])
        if isinstance(item, np.generic | np.ndarray):
            item = item.tolist()
        if isinstance(item, os.PathLike):
            item = os.fspath(item)
        elif isinstance(item, Mapping):
            item = {str(key): convert(entry, level + 1) for key, entry in item.items()}
        elif isinstance(item, list | tuple):
            item = [convert(entry, level + 1) for entry in item]
        return Node(item, place)

    return convert(value, 0)


def _pairs_joined(text: str) -> str:
    """JSON escapes a character beyond U+FFFF as two halves, which the parser leaves apart."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _too_large(place: Place) -> Mistake:
    limits = f"{MOST_LEVELS} levels of nesting and {MOST_VALUES:,} values"
    return Mistake(place, f"over the limit of {limits}, counting each alias in full")


class _Builder:
    def __init__(self, origin: Place, mistakes: list[Mistake]) -> None:
        self.origin, self.mistakes = origin, mistakes
        self.anchors: dict[str, Node] = {}
        self.values = 0
        self.events: Iterator[Any] = iter(())

    def document(self, text: str) -> Node:
        self.events = self.parsed(text)
        documents = [
            self.node(next(self.events), 0)
            for event in self.events
            if isinstance(event, events.DocumentStartEvent)
        ]
        filled = [document for document in documents if document.value is not None]
        if len(filled) > 1:
            self.stop(Mistake(filled[1].place, "a second document begins; remove the --- above"))
        return filled[0] if filled else Node(None, self.origin)

    def parsed(self, text: str) -> Iterator[Any]:
        try:
            yield from YAML(typ="safe", pure=True).parse(text)
        # ruamel lets the last three out for an odd %YAML line or an escape beyond Unicode.
        except (YAMLError, AssertionError, OverflowError, ValueError) as error:
            self.stop(self.syntax_mistake(error))

    def node(self, event: Any, level: int) -> Node:
        place = self.place(event.start_mark)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                self.stop(Mistake(place, f"*{event.anchor} has no complete &{event.anchor} above"))
            self.count(self.anchors[event.anchor], level, place)
            return self.anchors[event.anchor]
        self.count(Node(None, place), level, place)
        if event.tag not in (*_TEXT_TAGS, *_PLAIN_TAGS):
            tag = shown(event.tag.replace(_STANDARD, "!!"))
            self.stop(Mistake(place, f"the tag {tag} is not allowed; settings are plain values"))
        value: Any
        if isinstance(event, events.MappingStartEvent):
            value = self.mapping(level + 1)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self.node(item, level + 1) for item in self.until_the_end()]
        else:
            value = self.scalar(event, place)
        node = Node(value, place, getattr(event, "value", None))
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def scalar(self, event: Any, place: Place) -> Any:
        text = _pairs_joined(event.value)
        if UNREADABLE in event.value:
            self.mistakes.append(Mistake(place, "unreadable characters; save the file as UTF-8"))
        elif UNREADABLE in text:
            self.mistakes.append(Mistake(place, f"{shown(event.value)} has half a character"))
        if event.tag in _TEXT_TAGS or (event.style and event.tag is None):
            return text
        return _WORDS[text.lower()] if text.lower() in _WORDS else number_in(text)

    def mapping(self, level: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for event in self.until_the_end():
            place = self.node(event, level).place
            if not isinstance(event, events.ScalarEvent):
                self.stop(Mistake(self.place(event.start_mark), "a key must be plain text"))
            key = _pairs_joined(event.value)
            entry = self.node(next(self.events), level)._replace(place=place)
            if key == "<<" and not event.style:
                merged = self.merged(entry) | merged
            elif key in own:
                first = f", first given on line {own[key].place.line}" if place.line else ""
                self.mistakes.append(Mistake(place, f"repeated key {shown(key)}{first}"))
            else:
                own[key] = entry
        return merged | own

    def merged(self, given: Node) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for source in given.value if isinstance(given.value, list) else [given]:
            if not isinstance(source.value, dict | None):
                self.stop(Mistake(given.place, "<< takes a section, or a list of sections"))
            entries = (source.value or {}) | entries
        return entries

    def until_the_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), events.CollectionEndEvent):
            yield event

    def count(self, node: Node, level: int, place: Place) -> None:
        self.values += 1
        if level > MOST_LEVELS or self.values > MOST_VALUES:
            self.stop(_too_large(place))
        if isinstance(node.value, dict | list):
            for child in node.value.values() if isinstance(node.value, dict) else node.value:
                self.count(child, level + 1, place)

    def place(self, mark: Any) -> Place:
        if mark is None or not self.origin.line:
            return self.origin
        return Place(self.origin.source, self.origin.line + mark.line)

    def syntax_mistake(self, error: Exception) -> Mistake:
        place = self.place(getattr(error, "problem_mark", None))
        message = f"not valid YAML: {getattr(error, 'problem', None) or str(error).splitlines()[0]}"
        if context := getattr(error, "context", None):
            begun = self.place(getattr(error, "context_mark", None)).line
            message += f" ({context} from line {begun})" if 1 < begun < place.line else ""
        return Mistake(place, message)

    def stop(self, mistake: Mistake) -> NoReturn:
        raise SettingsError([*self.mistakes, mistake]) from None
