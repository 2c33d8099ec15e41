"""Games saved as readable JSON that replays exactly."""

import io
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from town_envs.api.single.base import ONLY_ROW
from town_envs.checks import InputError, listed, shown, whole_number, with_keys
from town_envs.core.game import Position, Ruleset
from town_envs.core.state import NOBODY
from town_envs.core.states import States
from town_envs.games import find_game
from town_envs.system.files import write_atomically
from town_envs.system.json_files import read_json

__all__ = ["Record"]

FORMAT = 1
MAX_BYTES = 1_000_000
LONGEST_NAME = 1000
MAX_ANIMATED_MOVES = 1000

_KEYS = ("format", "game", "options", "players", "start", "chance", "moves", "result")


class Move(NamedTuple):
    seat: int
    name: str
    draws: list[str]

    def written(self) -> dict[str, Any]:
        return {"seat": self.seat, "move": self.name} | (
            {"draws": self.draws} if self.draws else {}
        )


@dataclass(frozen=True)
class Record:
    """One game. `moves[i]` leads from `positions[i]` to `positions[i + 1]`.

    `result` has each seat's `scores` and `ranks`, or is None for a game that was not finished.
    """

    ruleset: Ruleset
    players: list[str]
    chance: int
    moves: list[Move]
    positions: list[Position]
    result: dict[str, list[int]] | None

    @classmethod
    def from_env(
        cls, env: Any, actions: Iterable[int], players: Sequence[str] | None = None
    ) -> "Record":
        """A single environment's position, followed by every seat's `actions`. It is unchanged."""
        return cls._played(env.unwrapped.started(), actions, players)

    @classmethod
    def from_deal(
        cls,
        ruleset: Ruleset,
        key: int | np.uint64,
        actions: Iterable[int],
        players: Sequence[str] | None = None,
    ) -> "Record":
        """The game that `States.deal` deals from `key`, followed by every seat's `actions`."""
        states = States(ruleset, 1)
        states.deal(ONLY_ROW, np.array([key], np.uint64))
        return cls._played(states, actions, players)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Record":
        if (folder := Path(path).expanduser()).is_dir():
            example = min(folder.glob("*.json"), default=folder / "game-0000.json")
            raise InputError(f"{path} is a folder: name one record, such as {example}")
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        try:
            return cls.from_json(content)
        except ValueError as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def from_json(cls, content: str | bytes) -> "Record":
        """Replay a record, raising `ValueError` at the first thing in it that cannot be."""
        file = io.BytesIO(
            content.encode(errors="surrogatepass") if isinstance(content, str) else content
        )
        fields = with_keys(
            "a record", read_json(file, "a record", MAX_BYTES, "format", FORMAT), _KEYS
        )
        if not isinstance(options := fields["options"], Mapping):
            raise InputError(f"options must be a dict, not {shown(options)}")
        ruleset = find_game(fields["game"]).ruleset(**options)
        chance = fields["chance"]
        if not isinstance(chance, str) or not re.fullmatch("[0-9a-f]{16}", chance):
            raise InputError(f"chance must be 16 hexadecimal digits, not {shown(chance)}")
        game = GameSoFar(ruleset, fields["start"], int(chance, 16))
        for number, entry in enumerate(listed("moves", fields["moves"], 0, MAX_BYTES), 1):
            try:
                game.repeat(entry)
            except ValueError as error:
                raise InputError(f"move {number} is wrong: {error}") from None
        record = game.record(fields["players"])
        if fields["result"] != record.result:
            reached = "an unfinished game" if record.result is None else json.dumps(record.result)
            raise InputError(f"the result is wrong: the {len(game.moves)} moves lead to {reached}")
        return record

    def to_json(self) -> str:
        fields = {
            "format": FORMAT,
            "game": self.ruleset.game.id,
            "options": self.ruleset.option_values(),
            "players": self.players,
            "start": self.positions[0],
            "chance": f"{self.chance:016x}",
            "moves": [move.written() for move in self.moves],
            "result": self.result,
        }
        return _readable(fields) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path).expanduser(), self.to_json().encode())

    def save_gif(self, path: str | os.PathLike[str], seat: int | None = None) -> None:
        """Write the game as an animation, as `seat` saw it or for a spectator."""
        from town_envs.pictures import raster, scenes

        ruleset, positions = self.ruleset, self.positions
        if seat is not None:
            seat = whole_number("seat", seat, 0, ruleset.num_players - 1)
        if len(self.moves) > MAX_ANIMATED_MOVES:
            raise InputError(f"an animation may have at most {MAX_ANIMATED_MOVES} moves")
        frames = [scenes.picture(ruleset, positions[0], seat, self.players)]
        for before, move, after in zip(positions, self.moves, positions[1:], strict=False):
            marks = []
            if ruleset.game.has_module("wording"):
                marks = scenes.report(ruleset, before, move.name, after, seat).marks
            frames.append(scenes.picture(ruleset, after, seat, self.players, marks))
        raster.save_gif(frames, Path(path).expanduser())

    @classmethod
    def _played(
        cls, states: States, actions: Iterable[int], players: Sequence[str] | None
    ) -> "Record":
        game = GameSoFar.starting_at(states)
        for action in actions:
            game.play(game.states.action_name(0, action))
        seats = [f"player_{seat}" for seat in range(states.ruleset.num_players)]
        return game.record(seats if players is None else players)


class GameSoFar:
    """A game that keeps its moves and positions as it is played."""

    def __init__(self, ruleset: Ruleset, start: object, chance: int) -> None:
        self.states = States(ruleset, 1)
        self.states.load(0, start, np.uint64(chance))
        self.chance = chance
        self.moves: list[Move] = []
        self.positions = [self.states.position(0)]

    @classmethod
    def starting_at(cls, states: States) -> Self:
        return cls(states.ruleset, states.position(0), int(states.records["rng_key"][0]))

    @property
    def to_move(self) -> int | None:
        seat = int(self.states.to_move[0])
        return None if seat == NOBODY else seat

    def play(self, name: str) -> Move:
        states, game, seat = self.states, self.states.game, int(self.states.to_move[0])
        states.play(ONLY_ROW, np.array([states.action_id(0, name)]))
        before, after = self.positions[-1], states.position(0)
        draws = game.module("draws").drawn(before, name, after) if game.has_module("draws") else []
        self.positions.append(after)
        self.moves.append(Move(seat, name, draws))
        return self.moves[-1]

    def repeat(self, entry: object) -> None:
        """Play a move as a record has it, and check its seat and its draws."""
        complete = {"draws": [], **entry} if isinstance(entry, dict) else entry
        fields = with_keys("a move", complete, ("seat", "move", "draws"))
        move = self.play(fields["move"])
        if whole_number("its seat", fields["seat"], 0) != move.seat:
            raise InputError(f"it is seat {move.seat}'s turn, not seat {shown(fields['seat'])}'s")
        if fields["draws"] != move.draws:
            raise InputError(f"{move.name} draws {move.draws}, not {shown(fields['draws'])}")

    def record(self, players: object) -> Record:
        ruleset, result = self.states.ruleset, None
        names = list(listed("players", players, ruleset.num_players, ruleset.num_players))
        for name in names:
            if not isinstance(name, str) or len(name) > LONGEST_NAME:
                raise InputError(
                    f"a player's name is text of at most {LONGEST_NAME} characters, "
                    f"not {shown(name)}"
                )
        if self.to_move is None:
            results = self.states.results(ONLY_ROW)
            result = {"scores": results.scores[0].tolist(), "ranks": results.ranks[0].tolist()}
        return Record(ruleset, names, self.chance, self.moves[:], self.positions[:], result)


def _readable(value: object, indent: str = "") -> str:
    """JSON in which whatever fits on a line, such as a move, takes one."""
    line, deeper = json.dumps(value), indent + "  "
    if len(line) <= 88 or not isinstance(value, dict | list):
        return line
    if isinstance(value, dict):
        items = [f"{json.dumps(key)}: {_readable(item, deeper)}" for key, item in value.items()]
    else:
        items = [_readable(item, deeper) for item in value]
    return f"{line[0]}\n{deeper}" + f",\n{deeper}".join(items) + f"\n{indent}{line[-1]}"
