"""Saves a benchmark's games during play, so that an interrupted benchmark can continue."""

import contextlib
import dataclasses
import hashlib
import json
import time
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np

from town_envs.agents import BatchedAgent
from town_envs.api.opponents.bots import Bot
from town_envs.arena.benchmark.suites import Games, Suite
from town_envs.checks import InputError
from town_envs.core.state import NOBODY
from town_envs.core.states import States
from town_envs.system.files import discard, unused, write_atomically
from town_envs.system.json_files import read_json, validated
from town_envs.system.progress import tell

SECONDS_BETWEEN_SAVES = 2
# An agent object replays this many saved games to show that its code has not changed.
_GAMES_TO_RECHECK = 5
_MAX_BYTES = 10**7


class Unfinished:
    """The saved games of one benchmark run: a folder with one file for each chunk of deals.

    The folder's name includes a hash of the request, so a different agent or seed gets a different
    folder.
    """

    def __init__(
        self, entry: Path, suite: Suite, agent: BatchedAgent, seed: int, deals: int
    ) -> None:
        ruleset = suite.ruleset
        options = ruleset.option_values()
        if not ruleset.observes_rules:  # The names of folders from 0.3.0 do not cover this option.
            options.pop("observe_rules", None)
        asked = [suite.name, options, agent.name, agent.settings(ruleset), seed]
        digest = hashlib.sha256(json.dumps([*asked, deals], sort_keys=True).encode()).hexdigest()
        self.folder = entry.with_name(f"{entry.name}.unfinished-{digest[:12]}").absolute()
        self._suite, self._agent, self._seed = suite, agent, seed

    def load(self, chunks: list[range], *, quiet: bool) -> dict[range, "SavedGames"]:
        kept = {
            chunk: SavedGames.read(self.file(chunk))
            for chunk in chunks
            if self.file(chunk).exists()
        }
        if kept and self._has_changed(kept):
            aside = self.folder.rename(unused(Path(f"{self.folder}.old")))
            tell(f"{self._agent.name} plays other moves now, so its earlier games are in {aside}")
            return {}
        if kept:
            moves = sum(len(game) for part in kept.values() for game in part.moves)
            tell(f"continuing from the {moves:,} moves in {self.folder}", quiet=quiet)
        return kept

    def file(self, chunk: range) -> Path:
        return self.folder / f"deals_from_{chunk.start}.json"

    def discard(self) -> None:
        discard(self.folder)

    def _has_changed(self, kept: dict[range, "SavedGames"]) -> bool:
        """Return whether a user's agent now plays some saved games differently, twice in a row.

        A language model is not asked again, because its replies cost money and are seldom
        repeatable.
        """
        agent, suite = self._agent, self._suite
        if not agent.runs_user_code or agent.is_costly:
            return False
        chunk, part = next(iter(kept.items()))
        each = suite.games_a_deal
        if _saves_each_move(agent):
            chunk = chunk[: -(-_GAMES_TO_RECHECK // each)]
        then = part.moves[: each * len(chunk)]

        def moves_now() -> list[list[int]]:
            now = suite.play(agent, suite.deals(chunk, self._seed)).moves
            return [game[: len(before)] for game, before in zip(now, then, strict=True)]

        return (now := moves_now()) != then and now == moves_now()


def _saves_each_move(agent: BatchedAgent) -> bool:
    """Return whether the agent's moves are saved as they are made, instead of by chunk.

    This is done for slow agents. It cannot be done for a policy function, because the function's
    moves may depend on the other games in the same call.
    """
    return agent.reads_moves or (agent.searches and not agent.sees_many_games)


@dataclasses.dataclass
class SavedGames:
    """The moves that have been made in one chunk. `scores` is set when all its games are over."""

    moves: list[list[int]]
    seconds: float = 0.0
    forced_moves: int = 0
    hardware: str = ""
    scores: list[int | float] | None = None
    format: Literal[1] = 1

    @classmethod
    def of(cls, games: Games) -> "SavedGames":
        return cls(**games._asdict() | {"scores": games.scores.tolist()})

    @classmethod
    def read(cls, path: Path) -> "SavedGames":
        try:
            with path.open("rb") as file:
                return validated(cls, read_json(file, "kept games", _MAX_BYTES, "format", 1))
        except InputError as error:
            raise InputError(f"{path}: {error}. Delete it to play those deals again") from None

    def games(self) -> Games:
        scores = np.array(self.scores)
        return Games(scores, self.moves, self.seconds, self.hardware, self.forced_moves)

    def save(self, path: Path) -> None:
        """Write the file, and ignore errors, so that a full disk does not stop the benchmark."""
        with contextlib.suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, json.dumps(vars(self), separators=(",", ":")).encode())


def play_on(
    suite: Suite,
    agent: BatchedAgent,
    chunk: range,
    seed: int,
    kept: SavedGames | None,
    file: Path | None,
) -> Games:
    """Play a chunk, continuing after the moves in `kept`.

    The moves of a slow agent are saved to `file` during play.
    """
    deals = suite.deals(chunk, seed)
    if not _saves_each_move(agent) or (kept is None and file is None):
        return suite.play(agent, deals)
    resuming = _ResumingAgent(agent, kept or SavedGames([[] for _ in deals.keys]), file)
    try:
        games = suite.play(cast(BatchedAgent, resuming), deals, watcher=resuming.note_moves)
    except BaseException:
        resuming.save()
        raise
    return games._replace(seconds=games.seconds + resuming.kept.seconds)


class _ResumingAgent:
    """Wraps an agent. It first repeats the saved moves, and then asks the agent for new moves."""

    def __init__(self, agent: BatchedAgent, kept: SavedGames, file: Path | None) -> None:
        self._agent, self.kept, self._file = agent, kept, file
        self.moves: list[list[int]] = [[] for _ in kept.moves]
        self._forced_moves = kept.forced_moves  # the total in `moves` and in the saved moves

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)

    def new_bot(self, states: States) -> "_ResumingBot":
        self._states, self._bot = states, _ResumingBot(self, self._agent.new_bot(states))
        self._began = self._saved_at = time.perf_counter()
        return self._bot

    def note_moves(self, states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        for row, action in zip(rows.tolist(), actions.tolist(), strict=True):
            self.moves[row].append(action)
        self._forced_moves = self._bot.forced_moves
        if time.perf_counter() - self._saved_at > SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        moves = self.moves
        if self._file is None or not any(moves):
            return
        # Such an agent cannot continue a game from the middle, so save only finished games.
        if self._agent.has_memory or self._agent.prefers_one_game:
            are_over = self._states.to_move == NOBODY
            moves = [game if is_over else [] for game, is_over in zip(moves, are_over, strict=True)]
        moves = [max(pair, key=len) for pair in zip(moves, self.kept.moves, strict=True)]
        self._saved_at = time.perf_counter()
        seconds = self.kept.seconds + self._saved_at - self._began
        SavedGames(moves, seconds, self._forced_moves).save(self._file)


class _ResumingBot:
    def __init__(self, resuming: _ResumingAgent, bot: Bot) -> None:
        self._resuming, self._bot = resuming, bot

    def __getattr__(self, name: str) -> Any:
        return getattr(self._bot, name)

    @property
    def forced_moves(self) -> int:
        return self._resuming.kept.forced_moves + self._bot.forced_moves

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        kept, made = self._resuming.kept.moves, self._resuming.moves
        to_come = [kept[row][len(made[row]) :] for row in rows.tolist()]
        actions = np.array([moves[0] if moves else -1 for moves in to_come], np.int64)
        if (are_new := actions < 0).any():
            actions[are_new] = self._bot.step(states, rows[are_new], keys[are_new])
        return actions
