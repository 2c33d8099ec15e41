"""Reading an entry: a benchmark's result, with every move."""

import gzip
import zlib
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from town_envs.arena.benchmark.multiplayer import Declaration
from town_envs.arena.benchmark.running import summarise
from town_envs.arena.benchmark.suites import SUITES, Suite
from town_envs.arena.reports import FORMAT
from town_envs.checks import InputError, shown
from town_envs.system.json_files import read_json, validated

MAX_BYTES = 20_000_000

_Ends: TypeAlias = list[float | None]


class Entry(BaseModel):
    """What a file claims."""

    model_config = ConfigDict(strict=True, frozen=True)

    benchmark: str
    agent: str
    seed: int = Field(ge=0)
    games: int
    mean: float
    ci95: _Ends
    seconds_per_game: float = Field(ge=0)
    scores: list[Any]
    history: int = Field(0, ge=0, le=64)
    forced_moves: int = Field(0, ge=0)
    settings: dict[str, Any]
    version: str
    hardware: str
    deals_kept_apart: bool = False  # Until 0.3.0, games of one deal met in a function's calls.
    moves: list[list[int]] = Field(min_length=1)

    @property
    def suite(self) -> Suite:
        return SUITES[self.benchmark].with_history(self.history)

    def summary(self) -> Any:
        """The figures that its scores give."""
        seconds = self.seconds_per_game * len(self.scores)
        return summarise(self.suite, self.agent, np.array(self.scores), seconds, self.seed)


class SoloEntry(Entry):
    share_30: float
    share_30_ci95: _Ends
    share_36: float
    share_36_ci95: _Ends
    distribution: list[int]
    scores: list[int]


class _Against(BaseModel):
    against: str
    mean: float
    ci95: _Ends


class MultiplayerEntry(Entry):
    deals: int
    by_opponent: list[_Against]
    trained_against_panel: Declaration
    against_settings: list[dict[str, Any]]
    scores: list[float]


def read_entry(path: Path) -> Entry:
    try:
        with path.open("rb") as file:
            content: Any = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            fields = read_json(content, "an entry", MAX_BYTES, "format", FORMAT)
        if "moves" not in fields or "benchmark" not in fields:
            raise InputError("not an entry: town benchmark PLAYER --entry FILE writes one")
        if (suite := SUITES.get(str(fields["benchmark"]))) is None:
            raise InputError(f"an entry for {shown(fields['benchmark'])}, which is no benchmark")
        entry = _validated(suite, fields)
        entry.suite.ruleset.option_values()  # Refuses a history that the game does not have.
        return entry
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: damaged or cut short ({error})") from None


def _validated(suite: Suite, fields: dict[str, Any]) -> Entry:
    """Sizes come first, since pydantic would describe each of a million wrong values."""
    most = suite.deal_count * suite.games_a_deal
    for key, value in fields.items():
        if isinstance(value, list) and len(value) > most:
            raise InputError(f"{key} has {len(value):,} items, and {suite.name} has {most:,} games")
    moves = fields["moves"] if isinstance(fields["moves"], list) else []
    if any(isinstance(game, list) and len(game) > suite.ruleset.log_size for game in moves):
        raise InputError("moves has a game that is longer than any can be")
    if len(moves) % suite.games_a_deal:
        raise InputError(f"moves must have {suite.games_a_deal} games for each deal")
    for number, game in enumerate(moves):
        if not isinstance(game, list) or set(map(type, game)) - {int}:
            fields = fields | {"moves": moves[: number + 1]}
            break
    return validated(MultiplayerEntry if suite.panel else SoloEntry, fields)
