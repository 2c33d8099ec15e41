"""The base classes of results, and functions that format results as text."""

import dataclasses
import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from town_envs import __version__
from town_envs.arena.intervals import Interval
from town_envs.core.variants import described
from town_envs.games import find_game
from town_envs.system.progress import printable

Value = TypeVar("Value")

FORMAT = 1


@dataclasses.dataclass(frozen=True)
class Report:
    """The base class of results. Printing a result gives the report that the command prints.

    Attributes:
        version: The version of Town Envs that produced the result.
    """

    version: str = dataclasses.field(default=__version__, compare=False, repr=False, kw_only=True)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as the dict that the command prints with `--json`.

        Returns:
            A dict with the result's attributes and the key `format`, which is 1. Attributes whose
            value is `None` are left out. An infinite end of an interval becomes `None`.
        """
        return {"format": FORMAT, **_plain(dataclasses.asdict(self))}


@dataclasses.dataclass(frozen=True)
class GamesReport(Report):
    """The base class of results that come from playing games.

    Attributes:
        forced_moves: The number of moves, in all seats, that were made at random because a language
            model did not reply with a legal move.
    """

    forced_moves: int = dataclasses.field(default=0, kw_only=True)

    def _forced_note(self) -> str:
        note = f", {counted(self.forced_moves, 'move')} made at random for lack of a legal reply"
        return note * bool(self.forced_moves)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def with_interval(value: float | None, interval: Interval | None, style: str) -> str:
    if value is None or interval is None:
        return ""
    return f"{value:{style}} [{interval[0]:{style}}, {interval[1]:{style}}]"


def distinct(named: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    """Return a dict of the values by name. A repeated name gets ` #2`, ` #3` and so on."""
    values: dict[str, Value] = {}
    for name, value in named:
        labels = itertools.chain([name], (f"{name} #{number}" for number in itertools.count(2)))
        values[next(label for label in labels if label not in values)] = value
    return values


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def game_title(game: str, options: Mapping[str, Any]) -> str:
    """Return the game's id, with the number of players and each option that was changed."""
    defaults = find_game(game).ruleset().option_values()
    listed = [
        f"{name}={described(value) if name == 'variants' else json.dumps(value)}"
        for name, value in options.items()
        if name == "num_players" or value != defaults.get(name)
    ]
    return f"{game} ({', '.join(listed)})" if listed else game


def table(rows: Sequence[Sequence[str]]) -> str:
    """Format rows as a text table.

    The first column is left-aligned, and the others right-aligned.
    """
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join("   ".join(cells).rstrip() for cells in lines)
