"""Stores finished games on disk, in one file for each matchup, so that no game is played twice.

A file's name is a hash of everything that determines its games: the game's code and options, the
agents' settings and weights, and the seed. The games of a user's own agent are never stored,
because there is no way to know what that agent's code depends on.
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

import numpy as np

from town_envs.arena.balance.matchups import Chunk, Matchup, replay
from town_envs.core.game import Game
from town_envs.system.files import write_atomically

_FORMAT = 3
_NOT_AFFECTING_PLAY = {"ui", "drawing.py", "wording.py", "measures.py"}


class Cache:
    def __init__(self, folder: Path, matchup: Matchup) -> None:
        ruleset = matchup.ruleset
        game = [ruleset.game.id, _code_checksum(ruleset.game), ruleset.option_values()]
        agents = [agent.identity(ruleset) for agent in (matchup.agent, matchup.opponent)]
        identity = json.dumps([_FORMAT, game, agents, matchup.seed], sort_keys=True)
        self._path = folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:20]}.npz"
        self._matchup, self._is_known = matchup, None not in agents
        self._stored = self._read() if self._is_known else {}

    def load(self, chunks: list[Chunk]) -> dict[Chunk, np.ndarray]:
        """Return the moves of the chunks that are stored.

        If any game is invalid, return nothing.
        """
        found = {chunk: self._stored[chunk.name] for chunk in chunks if chunk.name in self._stored}
        try:
            for chunk, moves in found.items():
                replay(self._matchup.dealt(chunk), moves)
        except (ValueError, TypeError):
            self._stored, found = {}, {}
        return found

    def add(self, played: dict[Chunk, np.ndarray]) -> None:
        self._stored |= {chunk.name: moves for chunk, moves in played.items()}
        if self._is_known:
            content = io.BytesIO()
            np.savez_compressed(content, **self._stored)  # type: ignore[arg-type]
            write_atomically(self._path, content.getvalue())

    def _read(self) -> dict[str, np.ndarray]:
        try:
            with self._path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                return dict(archive)
        except (OSError, EOFError, ValueError, TypeError, zipfile.BadZipFile, zlib.error):
            return {}


@functools.cache
def _code_checksum(game: Game) -> str:
    """Hash the source of the game's package, and of the built-in packages that its rules use."""
    used = (inspect.getmodule(value) for value in vars(game.rules).values())
    parents = (module.__name__.rpartition(".")[0] for module in used if module)
    packages = {game.package, *(name for name in parents if name.startswith("town_envs.games."))}
    digest = hashlib.sha256()
    for package in sorted(packages):
        for folder in importlib.import_module(package).__path__:
            for path in sorted(Path(folder).rglob("*.py")):
                if (
                    _NOT_AFFECTING_PLAY.isdisjoint(path.relative_to(folder).parts)
                    and path.is_file()
                ):
                    digest.update(path.read_bytes())
    return digest.hexdigest()
