"""Finished games on disk, a file for each table, so that none is played twice.

A file is named after what decides its games: the rules, the players and the seed, but not the
variant's name or the number of games. Code and weights can change under the same names, so a file
is trusted only if all its games are still legal and the players still repeat the first few.
"""

import hashlib
import io
import json
import os
import zipfile
import zlib
from pathlib import Path

import numpy as np

from town_envs.arena.balance.tables import NO_MOVE, Chunk, Table, replay

_FORMAT = 1
_SPOT_CHECK_GAMES = 3


class Cache:
    def __init__(self, folder: Path, table: Table) -> None:
        ruleset, names = table.ruleset, [table.agent.name, table.opponent.name]
        identity = [_FORMAT, ruleset.game.id, ruleset.option_values(), names, table.seed]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        self._path, self._table = folder / f"{digest[:20]}.npz", table
        self._stored: dict[str, np.ndarray] = {}

    def load(self, chunks: list[Chunk]) -> dict[Chunk, np.ndarray]:
        """The moves of those of the chunks that are there; none if the file is damaged or stale."""
        try:
            with self._path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                stored = dict(archive)
            found = {chunk: stored[chunk.name] for chunk in chunks if chunk.name in stored}
            if not self._still_hold(found):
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

    def _still_hold(self, found: dict[Chunk, np.ndarray]) -> bool:
        table = self._table
        for chunk, moves in found.items():
            replay(table.dealt(chunk), moves)
            if chunk.deals.start == 0:
                deals = -(-_SPOT_CHECK_GAMES // table.rotations(chunk))
                again = table.play(Chunk(chunk.deals[:deals], chunk.contest))
                before = moves[: len(again)]
                if not np.array_equal(again[again != NO_MOVE], before[before != NO_MOVE]):
                    return False
        return True


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that an interruption leaves the old one or the new."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
