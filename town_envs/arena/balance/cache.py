"""Finished games on disk, a file for each table, so that none is played twice.

A file is named after what decides its games: the game's code and options, the players' settings
and weights, and the seed. Not all of a user's own player can be known that way, so a file is also
trusted only if its games are still legal and the players still repeat the first few.
"""

import functools
import hashlib
import importlib
import inspect
import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from town_envs.agents import BatchedAgent
from town_envs.arena.balance.tables import NO_MOVE, Chunk, Table, replay
from town_envs.core.files import write_whole
from town_envs.core.game import Game, Ruleset

_FORMAT = 2
_SPOT_CHECK_GAMES = 3
_NO_SAY_IN_PLAY = ("drawing.py", "guide.py", "measures.py")


class Cache:
    def __init__(self, folder: Path, table: Table) -> None:
        ruleset = table.ruleset
        game = [ruleset.game.id, _code_checksum(ruleset.game), ruleset.option_values()]
        players = [_player(agent, ruleset) for agent in (table.agent, table.opponent)]
        identity = json.dumps([_FORMAT, game, players, table.seed], sort_keys=True)
        self._path = folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:20]}.npz"
        self._table = table
        self._stored: dict[str, np.ndarray] = {}

    def load(self, chunks: list[Chunk], series: int) -> dict[Chunk, np.ndarray]:
        """The moves of those of the chunks that are there; none if the file is damaged or stale."""
        try:
            with self._path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                stored = dict(archive)
            found = {chunk: stored[chunk.name] for chunk in chunks if chunk.name in stored}
            if not self._still_hold(found, series):
                return {}
        except (OSError, EOFError, ValueError, TypeError, zipfile.BadZipFile, zlib.error):
            return {}
        self._stored = stored
        return found

    def add(self, played: dict[Chunk, np.ndarray]) -> None:
        self._stored |= {chunk.name: moves for chunk, moves in played.items()}
        content = io.BytesIO()
        np.savez_compressed(content, **self._stored)  # type: ignore[arg-type]
        write_whole(self._path, content.getvalue())

    def _still_hold(self, found: dict[Chunk, np.ndarray], series: int) -> bool:
        table = self._table
        for chunk, moves in found.items():
            replay(table.dealt(chunk), moves)
            if chunk.deals.start == 0:
                deals = -(-_SPOT_CHECK_GAMES // table.rotations(chunk))
                again = table.play(chunk._replace(deals=chunk.deals[:deals]), series)
                before = moves[: len(again)]
                if not np.array_equal(again[again != NO_MOVE], before[before != NO_MOVE]):
                    return False
        return True


def _player(agent: BatchedAgent, ruleset: Ruleset) -> list[Any]:
    """A network is known by its weights. Its name holds a path, which says nothing about it."""
    settings = agent.settings(ruleset)
    if "weights_sha256" not in settings:
        return [agent.name, settings]
    return [agent.name.partition("@")[0] if agent.searches else "network", settings]


@functools.cache
def _code_checksum(game: Game) -> str:
    """Of the game's package, and of those of ours that its rules build on."""
    used = (inspect.getmodule(value) for value in vars(game.rules).values())
    parents = (module.__name__.rpartition(".")[0] for module in used if module)
    packages = {game.package, *(name for name in parents if name.startswith("town_envs.games."))}
    digest = hashlib.sha256()
    for package in sorted(packages):
        for folder in importlib.import_module(package).__path__:
            for path in sorted(Path(folder).rglob("*.py")):
                if path.name not in _NO_SAY_IN_PLAY and path.is_file():
                    digest.update(path.read_bytes())
    return digest.hexdigest()
