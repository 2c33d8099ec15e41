"""One agent takes each seat in turn on the same deals, and another agent takes the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from town_envs.agents.base import BatchedAgent
from town_envs.arena.intervals import Interval, bounded_interval, mean_interval
from town_envs.arena.matches import Played, Watcher, play_deals, seeded_deals
from town_envs.core.checks import whole_number
from town_envs.core.game import Game, Ruleset
from town_envs.games import find_game

MOST_GAMES = 100_000_000


@dataclass(frozen=True)
class Figures:
    """The mean reward, or score in a solo game, and the share of games won."""

    mean: float
    ci95: Interval
    win_rate: float | None
    win_rate_ci95: Interval | None


class Outcomes(NamedTuple):
    """How the lone agent did: arrays of `[deals, the seat that it took]`."""

    returns: np.ndarray
    wins: np.ndarray
    ahead: np.ndarray  # the share of the other seats that it finished ahead of; a tie is half

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def of_the_opponent(self) -> "Outcomes":
        """The same games from the other side of a table of two."""
        return Outcomes(-self.returns[:, ::-1], 1 - self.wins[:, ::-1], 1 - self.ahead[:, ::-1])

    def figures(self, seat: int | None = None) -> Figures:
        columns = slice(None) if seat is None else slice(seat, seat + 1)
        returns, wins = self.returns[:, columns].mean(axis=1), self.wins[:, columns].mean(axis=1)
        mean = float(returns.mean())
        if self.returns.shape[1] == 1:
            return Figures(mean, mean_interval(returns), None, None)
        win_rate = float(wins.mean())
        return Figures(mean, bounded_interval(returns, -1, 1), win_rate, bounded_interval(wins))


def ruleset_of(game: str | Game | Ruleset, options: dict[str, Any]) -> Ruleset:
    if isinstance(game, Ruleset):
        return game.changed(**options)
    return find_game(game).ruleset(**options)


def deals_for(games: object, ruleset: Ruleset) -> int:
    """The fewest deals that give `games` games, with a game for each seat."""
    return -(-whole_number("games", games, 1, MOST_GAMES) // ruleset.num_players)


def play_rotations(
    ruleset: Ruleset,
    agent: BatchedAgent,
    opponent: BatchedAgent,
    seed: int,
    deals: range,
    watcher: Watcher | None = None,
) -> Outcomes:
    seats = ruleset.num_players
    is_own = np.tile(np.eye(seats, dtype=bool), (len(deals), 1))
    games = seeded_deals(seed, deals, seats)
    played = play_deals(ruleset, [agent, opponent], games, watcher, seating=np.where(is_own, 0, 1))
    outcomes = played.returns[is_own], played.wins[is_own], _ahead(played, is_own)
    return Outcomes(*(values.reshape(-1, seats) for values in outcomes))


def _ahead(played: Played, is_own: np.ndarray) -> np.ndarray:
    lead = np.sign(played.ranks - played.ranks[is_own][:, None]).sum(axis=1)
    ahead: np.ndarray = (1 + lead / max(1, is_own.shape[1] - 1)) / 2
    return ahead
