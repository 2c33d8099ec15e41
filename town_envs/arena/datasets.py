"""`collect`, which records an agent's self-play games as a data set."""

import contextlib
import functools
import json
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from town_envs.agents import BatchedAgent, as_agent
from town_envs.arena.evaluation.rotation import MAX_GAMES, ruleset_for
from town_envs.arena.matches import chunks_of, play_deals, seeded_deals
from town_envs.arena.outputs import writable_file
from town_envs.arena.reports import counted
from town_envs.checks import InputError, flag, whole_number
from town_envs.core.game import Ruleset
from town_envs.core.states import States
from town_envs.parallel.executor import open_executor
from town_envs.system.files import drafting, unused
from town_envs.system.memory import require_memory
from town_envs.system.progress import tell
from town_envs.system.signals import deferred_signals

Columns: TypeAlias = dict[str, np.ndarray]

_VARIANTS = "variants.json"


def collect(
    player: object,
    game: str | Ruleset | None = None,
    *,
    games: int = 1000,
    seed: int = 0,
    sample: bool = False,
    states: bool = False,
    out: str | Path | None = None,
    workers: int = 1,
    cluster: str | None = None,
    quiet: bool = False,
    **options: Any,
) -> Mapping[str, np.ndarray]:
    """Let one agent play every seat, and return its moves as a data set.

    The data set has one row for each move. The rows are ordered by game, and within a game by move.
    Each game has its own deal, and no seed gives the deals of an evaluation or of a benchmark.

    Args:
        player: The agent, in any form that `evaluate` accepts.
        game: The game's name or id. You may leave the game out if the agent is a checkpoint.
        games: The number of games.
        seed: A non-negative integer that determines the deals and the agent's random choices.
        sample: Whether a network samples its moves, instead of playing the most likely move.
        states: Whether to add the array `state`, which includes the hidden information.
        out: An `.npz` file for the data set. The rows are written to disk during play and are
            compressed at the end, so the folder needs room for the uncompressed arrays. If the run
            stops early after N games, those games are saved as `NAME-first-N.npz`. With `None`, the
            arrays stay in memory.
        workers: The number of processes that play the games on this machine.
        cluster: The address of a Dask scheduler that plays the games, as in `evaluate`.
        quiet: Whether to hide the progress messages on standard error.
        **options: The game's options, and `variants`. The defaults are the same as in `evaluate`.

    Returns:
        A mapping from the following names to arrays. If `out` is given, an array is read from the
        file each time that you ask for it.

        - `observation`, float32 `[moves, observation size]`, is the observation of the seat to
          move.
        - `action_mask`, bool `[moves, number of actions]`, marks the legal actions.
        - `action`, int64 `[moves]`, is the action that the agent played.
        - `seat`, int64 `[moves]`, is the seat that moved.
        - `game`, int64 `[moves]`, is the number of the game, counting from 0.
        - `outcome`, float32 `[moves]`, is the final reward of the seat that moved. In a solo game
          it is the final score.
        - `state`, float32 `[moves, state size]`, is the observation followed by all the hidden
          information. This array is present only with `states=True`.
        - `variant`, int64 `[moves]`, is the index of the game's rule variant in the list of
          variants. This array is present only if the games have variants.
        - `weights`, float32 `[moves, number of actions]`, is the search's probability distribution
          over the actions. This array is present only if the agent searches.

    Raises:
        ValueError: If the agent, the game or an option is unknown, if the agent chooses an illegal
            action, if `out` does not end in `.npz`, or if `out` is `None` and the arrays would not
            fit in memory.
        OSError: If the file cannot be written.

    Example:
        >>> import town_envs
        >>> data = town_envs.collect("greedy", "town66_solo", games=2, quiet=True)
        >>> sorted(data)
        ['action', 'action_mask', 'game', 'observation', 'outcome', 'seat']
    """
    agent = as_agent(player, sample=sample)
    ruleset = ruleset_for([agent], game, options)
    games, seed = whole_number("games", games, 1, MAX_GAMES), whole_number("seed", seed, 0)
    agent.check(ruleset)
    path = None if out is None else writable_file("out", out)
    if path is not None and path.suffix != ".npz":
        raise InputError(f"a data set's file must end in .npz, but {path} does not")
    play = functools.partial(_play, ruleset, agent, seed, flag("states", states))
    with open_executor(workers, cluster, quiet=quiet) as executor:
        parts = executor.in_order(play, chunks_of(games), label=agent.name)
        if path is None:
            return _joined(parts, games)
        origin = {
            "agent": agent.name,
            "settings": agent.settings(ruleset),
            "game": ruleset.game.id,
            "options": ruleset.option_values(),
            "seed": seed,
        }
        _stream(parts, path, origin, quiet)
    return _Stored(path)


class _Stored(Mapping[str, np.ndarray]):
    """A data set in a file, which is opened again each time that an array is read.

    The file is not kept open, because Windows cannot replace an open file.
    """

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        with np.load(self._path) as archive:
            self._checksums = self._checksums_in(archive)

    def __getitem__(self, name: str) -> np.ndarray:
        with np.load(self._path) as archive:
            if self._checksums_in(archive) != self._checksums:
                raise InputError(f"{self._path} now holds another data set")
            array: np.ndarray = archive[name]
            return array

    def __contains__(self, name: object) -> bool:
        return name in self._checksums

    def __iter__(self) -> Iterator[str]:
        return iter(self._checksums)

    def __len__(self) -> int:
        return len(self._checksums)

    @staticmethod
    def _checksums_in(archive: Any) -> dict[str, int]:
        return {
            name: archive.zip.getinfo(f"{name}.npy").CRC for name in archive if name != _VARIANTS
        }


class _WeightRecorder(BatchedAgent):
    """Wraps an agent that searches, and stores the weights of its latest decision in each game."""

    def __init__(self, agent: BatchedAgent, games: int, actions: int) -> None:
        super().__init__()
        self.agent, self.name = agent, agent.name
        self.latest = np.zeros((games, actions), np.float32)

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        actions, self.latest[rows] = self.agent.action_weights(states, rows, keys)
        return actions


def _play(ruleset: Ruleset, agent: BatchedAgent, seed: int, reveals: bool, games: range) -> Columns:
    mover = _WeightRecorder(agent, len(games), ruleset.action_count) if agent.searches else agent
    steps: list[Columns] = []

    def note(states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        observations, masks = states.observe(rows)
        step = {
            "observation": observations,
            "action_mask": masks.view(np.bool_),
            "action": actions.astype(np.int64),
            "seat": states.to_move[rows].astype(np.int64),
            "game": games.start + rows,
        }
        if ruleset.variants:
            step["variant"] = states.records["variant_index"][rows].astype(np.int64)
        if reveals:
            step["state"] = states.reveal(rows)
        steps.append(
            step | ({"weights": mover.latest[rows]} if isinstance(mover, _WeightRecorder) else {})
        )

    deals = seeded_deals(seed, games, purpose="collection")
    played = play_deals(ruleset, [mover] * ruleset.num_players, deals, note)
    columns = _stacked(steps)
    columns["outcome"] = played.returns[columns["game"] - games.start, columns["seat"]].astype(
        np.float32
    )
    by_game = np.argsort(columns["game"], kind="stable")
    return {name: column[by_game] for name, column in columns.items()}


def _stacked(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _joined(parts: Iterator[Columns], games: int) -> Columns:
    first = next(parts)
    size = sum(column.nbytes for column in first.values()) * games // (int(first["game"][-1]) + 1)
    require_memory(2 * size, f"without a file to stream to (out=...), {games:,} games")
    return _stacked([first, *parts])


def _stream(parts: Iterator[Columns], path: Path, origin: dict[str, Any], quiet: bool) -> None:
    """Write the parts to a file.

    If the run stops early, save the finished games under a new name.
    """
    with contextlib.closing(_Spool(path.parent)) as spool:
        try:
            for part in parts:
                with deferred_signals():
                    spool.add(part)
        except BaseException:
            if spool.rows:
                with contextlib.suppress(OSError), deferred_signals():
                    unfinished = path.with_stem(f"{path.stem}-first-{spool.games}")
                    tell(spool.pack(unused(unfinished), origin), quiet=quiet)
            raise
        with deferred_signals():
            tell(spool.pack(path, origin), quiet=quiet)


class _Spool:
    """Collects each array in its own temporary file.

    The arrays grow together during play, but a zip archive must be written one array at a time.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.rows, self.games = folder, 0, 0
        self._columns: dict[str, tuple[IO[bytes], np.ndarray]] = {}

    def add(self, part: Columns) -> None:
        try:
            for name, column in part.items():
                if name not in self._columns:
                    file = tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115
                    self._columns[name] = file, column[:1].copy()
                self._columns[name][0].write(column.data)
        except OSError as error:
            raise OSError(f"cannot write in {self.folder}: {error.strerror}") from None
        self.rows, self.games = self.rows + len(part["game"]), int(part["game"][-1]) + 1

    def pack(self, path: Path, origin: dict[str, Any]) -> str:
        with (
            drafting(path) as draft,
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            options = dict(origin["options"])
            if isinstance(options.get("variants"), list):  # A comment holds only 64 kB.
                archive.writestr(_VARIANTS, json.dumps(options["variants"]))
                options["variants"] = _VARIANTS
            archive.comment = json.dumps(
                origin | {"options": options, "games": self.games}
            ).encode()
            for name, (file, row) in self._columns.items():
                header = np.lib.format.header_data_from_array_1_0(row)
                header["shape"] = (self.rows, *row.shape[1:])
                file.truncate(self.rows * row.nbytes)  # The last part may be incomplete.
                file.seek(0)
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    shutil.copyfileobj(file, member, 1 << 20)
        return f"saved {counted(self.rows, 'move')} of {counted(self.games, 'game')} in {path}"

    def close(self) -> None:
        for file, _ in self._columns.values():
            with contextlib.suppress(OSError):
                file.close()
