"""Plays a matchup, which is one variant with one number of players.

The games are stored as lists of moves, and their measures are computed later.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from town_envs.agents import BatchedAgent, replaying
from town_envs.agents.replaying import NO_MOVE, MoveLog
from town_envs.api.opponents.lineup import Watcher
from town_envs.arena.matches import Deals, Played, chunks_of, play_deals, seeded_deals
from town_envs.checks import InputError
from town_envs.core.game import Ruleset
from town_envs.core.states import States


class Chunk(NamedTuple):
    """A range of deals to play.

    Normally the study's agent plays every seat. If `contest` is true, the agent takes each seat in
    turn against the opponent. If `screening` is true, the deals come from a separate random stream,
    which is used only to choose the shortlist.
    """

    deals: range
    contest: bool
    screening: bool = False

    @property
    def name(self) -> str:
        kind = "screening" if self.screening else "contest" if self.contest else "equals"
        return f"{kind}-{self.deals.start}-{self.deals.stop}"


@dataclasses.dataclass(frozen=True)
class Matchup:
    ruleset: Ruleset
    agent: BatchedAgent
    opponent: BatchedAgent
    seed: int

    def rotations(self, chunk: Chunk) -> int:
        return self.ruleset.num_players if chunk.contest else 1

    def split(self, whole: Chunk) -> list[Chunk]:
        parts = chunks_of(len(whole.deals), self.rotations(whole))
        return [whole._replace(deals=deals) for deals in parts]

    def deals(self, chunk: Chunk) -> Deals:
        purpose = "balance screening" if chunk.screening else "balance"
        return seeded_deals(self.seed, chunk.deals, self.rotations(chunk), purpose)

    def agent_seats(self, chunk: Chunk) -> np.ndarray:
        """Return a bool array `[games, seats]` that is true where the study's agent sits."""
        seats = self.ruleset.num_players
        pattern = np.eye(seats, dtype=bool) if chunk.contest else np.ones((1, seats), bool)
        return np.tile(pattern, (len(chunk.deals), 1))

    def play(self, chunk: Chunk, series: int = 0) -> np.ndarray:
        """Play a chunk, and return each game's actions as `[games, moves]`, padded with `NO_MOVE`.

        Games with different values of `series` get different numbers, so an agent with a memory
        does not confuse them.
        """
        log = MoveLog()
        play_deals(
            self.ruleset,
            [self.opponent, self.agent],
            self.deals(chunk),
            log,
            seating=self.agent_seats(chunk).astype(np.int64),
            series=2 * series + chunk.contest,
        )
        return log.as_array()

    def dealt(self, chunk: Chunk) -> States:
        keys = self.deals(chunk).keys
        states = States(self.ruleset, len(keys))
        states.deal(np.arange(len(keys)), keys)
        return states


def replay(states: States, moves: np.ndarray, watcher: Watcher | None = None) -> Played:
    """Replay moves in newly dealt games.

    Raise `ValueError` unless they finish the games legally.
    """
    if moves.ndim != 2 or len(moves) != len(states):
        raise InputError("the moves do not belong to these games")
    lengths = replaying.replay(states, moves, watcher)
    if (lengths != (moves != NO_MOVE).sum(axis=1)).any():
        raise InputError("a move is illegal")
    if len(states.unfinished()):
        raise InputError("the moves stop before the games end")
    return Played(*states.results(np.arange(len(states))), lengths, states)


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Join the move arrays of several chunks into one array."""
    longest = max(part.shape[1] for part in parts)
    widths = [((0, 0), (0, longest - part.shape[1])) for part in parts]
    return np.concatenate(
        [
            np.pad(part, width, constant_values=NO_MOVE)
            for part, width in zip(parts, widths, strict=True)
        ]
    )
