"""Reads an entry, which is a file with a benchmark's result and every move of its games."""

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
    """The contents of an entry's file, before they have been verified."""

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
    observe_rules: bool = False
    forced_moves: int = Field(0, ge=0)
    settings: dict[str, Any]
    version: str
    hardware: str
    # Up to release 0.3.0, one call to a policy function could contain several games of one deal.
    deals_kept_apart: bool = False
    moves: list[list[int]] = Field(min_length=1)

    @property
    def suite(self) -> Suite:
        return SUITES[self.benchmark].with_view(self.history, self.observe_rules)

    def summary(self) -> Any:
        """Compute the benchmark's result from the entry's scores."""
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
            raise InputError("not an entry: town benchmark AGENT --entry FILE writes one")
        if (suite := SUITES.get(str(fields["benchmark"]))) is None:
            raise InputError(f"an entry for {shown(fields['benchmark'])}, which is not a benchmark")
        entry = _validated(suite, fields)
        # This raises an error if the game has no option `history`.
        entry.suite.ruleset.option_values()
        return entry
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: damaged or cut short ({error})") from None


def _validated(suite: Suite, fields: dict[str, Any]) -> Entry:
    """Validate an entry's fields.

    The sizes of the lists are checked first, because pydantic would otherwise report every one of a
    million wrong values.
    """
    most = suite.deal_count * suite.games_a_deal
    for key, value in fields.items():
        if isinstance(value, list) and len(value) > most:
            raise InputError(f"{key} has {len(value):,} items, and {suite.name} has {most:,} games")
    moves = fields["moves"] if isinstance(fields["moves"], list) else []
    if any(isinstance(game, list) and len(game) > suite.ruleset.log_size for game in moves):
        raise InputError("moves has a game that is longer than any game can be")
    if len(moves) % suite.games_a_deal:
        raise InputError(f"moves must have {suite.games_a_deal} games for each deal")
    for number, game in enumerate(moves):
        if not isinstance(game, list) or set(map(type, game)) - {int}:
            fields = fields | {"moves": moves[: number + 1]}
            break
    return validated(MultiplayerEntry if suite.panel else SoloEntry, fields)
