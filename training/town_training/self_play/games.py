"""Playing many whole games at once, with one call in each step for all of the learner's seats."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from town_envs.api.opponents.bots import BaseAgent
from town_envs.api.opponents.lineup import KeyStreams, LineUp, small_seed
from town_envs.checks import InputError
from town_envs.core.game import Ruleset
from town_envs.core.rng import derive_keys
from town_envs.core.states import States
from town_training.self_play.league import Opponents, cumulative_shares, seat_games

# `choose(rows, seats)` returns the learner's action for each of those seats.
Choose: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]
# `begin(states, game_numbers)` is called for each set of newly dealt games.
Begin: TypeAlias = Callable[[States, np.ndarray], Choose]

_FIRST_GUESS = 100.0  # the initial estimate of the learner's decisions in one game


class Decisions(NamedTuple):
    """The learner's decisions, with one row for each, in the order in which they were made."""

    game: np.ndarray
    seat: np.ndarray
    seats: np.ndarray  # the number of players in the game
    is_own_seat: np.ndarray  # whether this is the game's one seat that is reserved for the learner
    cumulative_reward: np.ndarray  # the seat's cumulative reward before the decision
    action: np.ndarray
    outcome: np.ndarray  # [rows, seats]: each seat's cumulative reward at the end


class _Learner(BaseAgent):
    """The agent that plays the learner's seats in one set of games, and records each decision."""

    def __init__(
        self, choose: Choose, games: np.ndarray, own_seats: np.ndarray, seats: int
    ) -> None:
        self._choose, self._games, self._own_seats = choose, games, own_seats
        self.cumulative_reward = np.zeros((len(games), seats), np.float32)
        self.steps: list[tuple[np.ndarray, ...]] = []
        self.seconds = 0.0

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        started, seats = time.perf_counter(), states.to_move[rows].astype(np.int64)
        actions, sizes = self._choose(rows, seats), states.records["num_players"][rows]
        known = self._games[rows], seats, sizes, seats == self._own_seats[rows]
        self.steps.append((*known, self.cumulative_reward[rows, seats], actions))
        self.seconds += time.perf_counter() - started
        return actions

    def add_rewards(self, rows: np.ndarray, rewards: np.ndarray) -> None:
        self.cumulative_reward[rows] += rewards


class _TimedLineUp(LineUp):
    seconds = 0.0

    def ask(self, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        started = time.perf_counter()
        actions = super().ask(rows, keys)
        self.seconds += time.perf_counter() - started
        return actions


class SelfPlay:
    def __init__(self, rulesets: Sequence[Ruleset], max_games: int) -> None:
        self._ruleset, self._max_games = rulesets[-1], max_games
        self._player_counts = np.array([ruleset.num_players for ruleset in rulesets])
        # This estimate decides how many games are dealt, so checkpoints must save it.
        self.moves_per_game = _FIRST_GUESS
        self.seconds_on_opponents = 0.0

    def play(self, begin: Begin, opponents: Opponents, size: int, key: np.uint64) -> Decisions:
        """Play until the learner has made at least `size` decisions."""
        self.seconds_on_opponents = 0.0
        for number, (agent, _) in enumerate(opponents):
            if agent and agent.reads_moves and len(set(self._player_counts)) > 1:
                raise InputError(
                    f"the opponent {agent.name} is an object or a language model, so it needs a "
                    "fixed number of players: give options.num_players in place of "
                    "self_play.player_counts"
                )
            if agent and not agent.has_memory:
                agent.reset(small_seed(key, number))
        steps: list[tuple[np.ndarray, ...]] = []
        outcomes, games, moves = [], 0, 0
        while moves < size:
            needed = (size - moves) / self.moves_per_game
            # Deal some spare games, because game lengths vary and a second set of games is slow.
            count = needed + math.sqrt(needed) / 2
            count = math.ceil(count / math.ceil(count / self._max_games))
            learner = self._play(begin, opponents, key, games + np.arange(count))
            steps += learner.steps
            outcomes.append(learner.cumulative_reward)
            games, moves = games + count, sum(len(step[0]) for step in steps)
            self.moves_per_game = max(moves, 1) / games
        columns = list(map(np.concatenate, zip(*steps, strict=True)))
        return Decisions._make([*columns, np.concatenate(outcomes)[columns[0]]])

    def _play(
        self, begin: Begin, opponents: Opponents, key: np.uint64, games: np.ndarray
    ) -> _Learner:
        rows, streams = np.arange(len(games)), derive_keys(key, games)
        which, deals, seating, decisions = derive_keys(streams, np.arange(4)[:, None])
        agents = [agent for agent, _ in opponents if agent]
        lean = not any(agent.reads_moves for agent in agents)
        states = States(self._ruleset, len(games), lean=lean)
        sizes = self._player_counts[which % np.uint64(len(self._player_counts))]
        states.records["num_players"] = sizes
        states.deal(rows, deals)

        seated = np.zeros((len(games), self._ruleset.num_players), np.int16)
        own_seats = np.empty(len(games), np.int64)
        shares = cumulative_shares(weight for _, weight in opponents)
        seat_games(states.game)(shares, sizes, seating, seated, own_seats)
        learner = _Learner(begin(states, games), games, own_seats, seated.shape[1])
        everyone = [*agents, learner]
        indices = [everyone.index(agent or learner) for agent, _ in [(None, 0), *opponents]]
        lineup = _TimedLineUp(states, everyone, np.array(indices)[seated])
        lineup.restart(rows, decisions)
        lineup.play(rows, KeyStreams(decisions, first=1), reward_watcher=learner.add_rewards)
        self.seconds_on_opponents += lineup.seconds - learner.seconds
        return learner


class Trajectories(NamedTuple):
    """The decisions sorted by game, then by seat, and then in the order of play."""

    order: np.ndarray  # each row's index in the `Decisions`
    rewards: np.ndarray  # the seat's reward between this decision and its next decision
    is_last: np.ndarray  # whether this is the game's one seat that is reserved for the learner

    @classmethod
    def of(cls, decisions: Decisions) -> "Trajectories":
        order = np.lexsort((decisions.seat, decisions.game))
        games, seats, cumulative_reward = (
            decisions.game[order],
            decisions.seat[order],
            decisions.cumulative_reward[order],
        )
        is_last = np.append((np.diff(games) != 0) | (np.diff(seats) != 0), True)
        next_cumulative_reward = np.where(
            is_last, decisions.outcome[order, seats], np.roll(cumulative_reward, -1)
        )
        return cls(order, next_cumulative_reward - cumulative_reward, is_last)


def episodes_in(decisions: Decisions) -> tuple[np.ndarray, np.ndarray]:
    """Return each game's return and number of decisions, for the seat reserved for the learner."""
    own = np.flatnonzero(decisions.is_own_seat)
    _, firsts, lengths = np.unique(decisions.game[own], return_index=True, return_counts=True)
    return decisions.outcome[own[firsts], decisions.seat[own[firsts]]], lengths
