"""Game records: games saved as readable JSON, from which they can be replayed exactly."""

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
    """One move in a record.

    Attributes:
        seat: The seat that made the move.
        name: The move's name, such as `"place E4 1,0"`.
        draws: The names of the tiles that the move drew from the bag. The list is empty if the move
            drew nothing.
    """

    seat: int
    name: str
    draws: list[str]

    def written(self) -> dict[str, Any]:
        """Return the move as the dict that a record file stores."""
        return {"seat": self.seat, "move": self.name} | (
            {"draws": self.draws} if self.draws else {}
        )


@dataclass(frozen=True)
class Record:
    """One game, with all its moves and positions. A record includes the hidden tiles.

    Make a record with `from_env`, `load` or `from_json`.

    Attributes:
        ruleset: The game and its options.
        players: The name of the participant in each seat.
        chance: The state of the game's random number generator at the first position.
        moves: The moves in the order of play. `moves[i]` leads from `positions[i]` to
            `positions[i + 1]`.
        positions: The first position, followed by the position after each move.
        result: A dict with the keys `scores` and `ranks`, each of which holds one number for each
            seat. The result is `None` if the game was not finished.

    Example:
        >>> from town_envs import town66_v0
        >>> from town_envs.records import Record
        >>> env = town66_v0.env()
        >>> env.reset(seed=7)
        >>> record = Record.from_env(env, [min(env.legal_moves())], players=["Ann", "Ben"])
        >>> len(record.moves), len(record.positions)
        (1, 2)
        >>> Record.from_json(record.to_json()).positions == record.positions
        True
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
        """Make a record by playing a list of actions from an environment's current position.

        The actions are played in a copy of the game, so the environment does not change.

        Args:
            env: A PettingZoo or Gymnasium environment that stands at the position where the record
                should start.
            actions: The actions of all the seats, in the order of play.
            players: A name for each seat, of at most 1,000 characters. By default the names are
                `player_0`, `player_1` and so on.

        Returns:
            The record.

        Raises:
            ValueError: If the environment has not been reset, if its game is over, if an action is
                illegal, or if `players` does not have one valid name for each seat.
        """
        return cls._played(env.unwrapped.started(), actions, players)

    @classmethod
    def from_deal(
        cls,
        ruleset: Ruleset,
        key: int | np.uint64,
        actions: Iterable[int],
        players: Sequence[str] | None = None,
    ) -> "Record":
        """Make a record by dealing a game from a random key and playing a list of actions.

        Args:
            ruleset: The game and its options.
            key: The 64-bit random key that determines the deal and all later draws.
            actions: The actions of all the seats, in the order of play.
            players: A name for each seat. By default the names are `player_0`, `player_1` and so
                on.

        Returns:
            The record.

        Raises:
            ValueError: If an action is illegal, or if `players` does not have one valid name for
                each seat.
        """
        states = States(ruleset, 1)
        states.deal(ONLY_ROW, np.array([key], np.uint64))
        return cls._played(states, actions, players)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Record":
        """Read a record from a file, and check the record by replaying it.

        Args:
            path: The JSON file.

        Returns:
            The record.

        Raises:
            ValueError: If the path is a folder, or if `from_json` refuses the file's content.
            OSError: If the file cannot be read.
        """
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
        """Read a record from JSON text, and check the record by replaying it.

        Args:
            content: The JSON text, as `to_json` returns it.

        Returns:
            The record.

        Raises:
            ValueError: If a move is illegal, is made by the wrong seat, or lists the wrong draws.
                The message names the first wrong move, counting from 1. The error is also raised if
                the result is wrong, if the format is newer than this release, if the text has more
                than 1,000,000 bytes, or if the JSON is nested more than 16 levels deep.
        """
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
        """Convert the record to JSON.

        Returns:
            The JSON text, which `from_json` can read.
        """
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
        """Write the record to a JSON file, which `load` and `town replay` can read.

        Args:
            path: The file. An existing file is replaced.

        Raises:
            OSError: If the file cannot be written.
        """
        write_atomically(Path(path).expanduser(), self.to_json().encode())

    def save_gif(self, path: str | os.PathLike[str], seat: int | None = None) -> None:
        """Write the game as an animated GIF. This method needs the extra `render`.

        Args:
            path: The GIF file.
            seat: The seat whose view the animation shows. With `None`, the animation also shows the
                hidden information.

        Raises:
            ValueError: If the seat does not exist, or if the game has more than 1,000 moves.
        """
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
    """A game in progress that stores each move and position, so that it can become a record."""

    def __init__(self, ruleset: Ruleset, start: object, chance: int) -> None:
        self.states = States(ruleset, 1)
        self.states.load(0, start, np.uint64(chance))
        self.chance = chance
        self.moves: list[Move] = []
        self.positions = [self.states.position(0)]

    @classmethod
    def starting_at(cls, states: States) -> Self:
        return cls(states.ruleset_of(0), states.position(0), int(states.records["rng_key"][0]))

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
        """Play one move from a record file, and check its seat and its draws."""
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
    """Format a value as JSON, and keep each short list or dict, such as a move, on one line."""
    line, deeper = json.dumps(value), indent + "  "
    if len(line) <= 88 or not isinstance(value, dict | list):
        return line
    if isinstance(value, dict):
        items = [f"{json.dumps(key)}: {_readable(item, deeper)}" for key, item in value.items()]
    else:
        items = [_readable(item, deeper) for item in value]
    return f"{line[0]}\n{deeper}" + f",\n{deeper}".join(items) + f"\n{indent}{line[-1]}"
