"""Plays each deal once with the measured agent in each seat, and opponents in the other seats."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from town_envs.agents import BatchedAgent
from town_envs.api.opponents.lineup import Watcher
from town_envs.arena.intervals import Interval, bounded_interval, mean_interval
from town_envs.arena.matches import Played, play_deals, seeded_deals
from town_envs.checks import InputError, shown, whole_number
from town_envs.core.game import Game, Ruleset
from town_envs.core.variants import overridden
from town_envs.games import GAMES, find_game

MAX_GAMES = 100_000_000


@dataclass(frozen=True)
class Figures:
    """An agent's mean reward and win rate in a set of games.

    Attributes:
        mean: The mean reward. In a solo game it is the mean score.
        ci95: The 95% confidence interval of `mean`, as `(low, high)`.
        win_rate: The fraction of the games that the agent won. If `k` seats tie for first place,
            each of them gets `1/k` of a win. The win rate is `None` in a solo game.
        win_rate_ci95: The 95% confidence interval of `win_rate`, or `None` in a solo game.
    """

    mean: float
    ci95: Interval
    win_rate: float | None
    win_rate_ci95: Interval | None


class Outcomes(NamedTuple):
    """The results of the measured agent. The first three arrays are `[deals, the agent's seat]`."""

    returns: np.ndarray
    wins: np.ndarray
    ahead: np.ndarray  # the fraction of the opponents that the agent beat; a tie counts as half
    forced_moves: int = 0  # the total for all the seats and games
    # `[deals, other seats]`: the mean reward of each other seat, in the order of play
    against_returns: np.ndarray = np.zeros((0, 0))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        *arrays, forced_moves, against_returns = zip(*parts, strict=True)
        returns, wins, ahead = map(np.concatenate, arrays)
        return cls(returns, wins, ahead, sum(forced_moves), np.concatenate(against_returns))

    @property
    def step(self) -> float:
        """The typical gap between two results: 1 point in a solo game, or 2 from loss to win."""
        return 1 if self.returns.shape[1] == 1 else 2

    def for_opponent(self) -> "Outcomes":
        """Return the results of the same two-player games from the opponent's point of view."""
        return Outcomes(-self.returns[:, ::-1], 1 - self.wins[:, ::-1], 1 - self.ahead[:, ::-1])

    def figures(self, seat: int | None = None) -> Figures:
        columns = slice(None) if seat is None else slice(seat, seat + 1)
        returns, wins = self.returns[:, columns].mean(axis=1), self.wins[:, columns].mean(axis=1)
        mean = float(returns.mean())
        if self.returns.shape[1] == 1:
            return Figures(mean, mean_interval(returns, self.step), None, None)
        win_rate = float(wins.mean())
        return Figures(mean, bounded_interval(returns, -1, 1), win_rate, bounded_interval(wins))


def ruleset_for(
    agents: Sequence[BatchedAgent], game: str | Game | Ruleset | None, options: dict[str, Any]
) -> Ruleset:
    """Decide the game and the options for a set of agents.

    A game or an option that the caller leaves out comes from the first agent that was trained on
    that game. The option `history` is an exception, because it is not a rule of the game: by
    default it is long enough for every network.
    """
    if isinstance(game, Ruleset):
        return game.changed(**options)
    asked = None if game is None else find_game(game)
    known = (agent.trained_on for agent in agents)
    ruleset = next((one for one in known if one and asked in (None, one.game)), None)
    if ruleset is None:
        if asked is None:
            choices = ", ".join(dict.fromkeys(one.name for one in GAMES))
            raise InputError(
                f"say which game ({choices}), with --game on the command line: only a checkpoint "
                f"knows its game, and {shown(agents[0].name)} is not one"
            )
        ruleset = asked.ruleset()
    for agent in agents:
        own, network = agent.trained_on, agent.evaluator
        reads_history = own and network and network.observation_size(own) > own.position_size
        if own and reads_history and own.game == ruleset.game:
            ruleset = ruleset.changed(history=max(own.options.history, ruleset.options.history))
    return with_options(ruleset, agents, options)


def with_options(
    ruleset: Ruleset, agents: Sequence[BatchedAgent], options: dict[str, Any]
) -> Ruleset:
    """Apply the caller's options to the ruleset that a checkpoint supplied."""
    if "variants" not in options and (ignored := overridden(ruleset, options)):
        raise InputError(
            f"the option {ignored[0]} would have no effect, because the agent was trained on "
            "variants that all set it: also pass variants=None, or --variants none"
        )
    ruleset = ruleset.changed(**options)
    return ruleset if "observe_rules" in options else wide_enough(ruleset, agents)


def wide_enough(ruleset: Ruleset, agents: Sequence[BatchedAgent]) -> Ruleset:
    """Set `observe_rules` if a network reads more of an observation than these options give."""
    for agent in agents:
        own, network = agent.trained_on, agent.evaluator
        if not (own and network and own.game == ruleset.game):
            continue
        may_be_wider = hasattr(own.options, "observe_rules") and (
            own.variants or own.observes_rules
        )
        if may_be_wider and network.observation_size(ruleset) > ruleset.layout.size:
            return ruleset.changed(observe_rules=True)
    return ruleset


def deals_for(games: object, ruleset: Ruleset) -> int:
    """Return the number of deals that gives at least `games` games, at one game for each seat."""
    return -(-whole_number("games", games, 1, MAX_GAMES) // ruleset.num_players)


def names_of(opponents: Sequence[BatchedAgent]) -> str | list[str] | None:
    names = [opponent.name for opponent in opponents]
    return names[0] if len(names) == 1 else names or None


def rotated_seating(seats: int, opponents: int, deals: int) -> np.ndarray:
    """Return who sits where, as an array `[games, seats]`.

    0 is the measured agent. The opponents are numbered from 1, in the order of play after that
    agent.
    """
    after_it = (np.arange(seats) - np.arange(seats)[:, None]) % seats
    return np.tile(np.minimum(after_it, opponents), (deals, 1))


def play_rotations(
    ruleset: Ruleset,
    agent: BatchedAgent,
    opponents: Sequence[BatchedAgent],
    seed: int,
    deals: range,
    watcher: Watcher | None = None,
    *,
    series: int = 0,
) -> Outcomes:
    seats = ruleset.num_players
    seating = rotated_seating(seats, len(opponents), len(deals))
    games, is_own = seeded_deals(seed, deals, seats), seating == 0
    played = play_deals(
        ruleset, [agent, *opponents], games, watcher, seating=seating, series=series
    )
    outcomes = played.returns[is_own], played.wins[is_own], _ahead(played, is_own)
    returns, wins, ahead = (values.reshape(-1, seats) for values in outcomes)
    own_seats = np.arange(seats)[:, None]
    others = (own_seats + np.arange(1, seats)) % seats
    against_returns = played.returns.reshape(-1, seats, seats)[:, own_seats, others].mean(axis=1)
    return Outcomes(returns, wins, ahead, played.forced_moves, against_returns)


def _ahead(played: Played, is_own: np.ndarray) -> np.ndarray:
    lead = np.sign(played.ranks - played.ranks[is_own][:, None]).sum(axis=1)
    ahead: np.ndarray = (1 + lead / max(1, is_own.shape[1] - 1)) / 2
    return ahead
