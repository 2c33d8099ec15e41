"""Errors in settings, and their places in the file."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from town_envs.checks import InputError

KeyPath: TypeAlias = tuple[str | int, ...]

_MAX_LISTED = 50


class Place(NamedTuple):
    """Where a value was written. If `line` is 0, `source` is a whole file or an override."""

    source: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}" if self.line else self.source


class Mistake(NamedTuple):
    place: Place
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place.source else self.message


class MistakeError(InputError):
    """Raised by a validator to report mistakes at particular keys.

    `messages` maps each wrong key, written as `"a.b"` or `("a", "b")`, to a full sentence.
    """

    def __init__(self, messages: Mapping[Any, str]) -> None:
        super().__init__("; ".join(messages.values()))
        self.messages: dict[KeyPath, str] = {
            tuple(key.split(".")) if isinstance(key, str) else key: message
            for key, message in messages.items()
        }


class SettingsError(InputError):
    """All the mistakes in a config or a study, sorted by line."""

    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = sorted(dict.fromkeys(mistakes), key=lambda mistake: mistake.place.line)
        super().__init__(self.mistakes)

    def __str__(self) -> str:
        lines = [str(mistake) for mistake in self.mistakes[:_MAX_LISTED]]
        if len(self.mistakes) > _MAX_LISTED:
            lines.append(f"and {len(self.mistakes) - _MAX_LISTED} more")
        heading = [f"{len(self.mistakes)} mistakes in the settings"] if len(lines) > 1 else []
        return "\n  ".join(heading + lines)
