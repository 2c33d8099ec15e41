"""Seeded deals, played to their end by an agent in each seat."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from town_envs.agents.base import BatchedAgent
from town_envs.agents.outside import FunctionPlayer, ObjectPlayer
from town_envs.core.chance import derive_keys, seed_key
from town_envs.core.game import Ruleset
from town_envs.core.global_chance import seeded_globals
from town_envs.core.state import NOBODY
from town_envs.core.states import IllegalMoveError, States

# Enough to keep a network's batches efficient, and few enough to share a short run out.
GAMES_PER_CHUNK = 100

# Called as `watcher(states, rows, actions)` just before the actions are played in those rows.
Watcher: TypeAlias = Callable[[States, np.ndarray, np.ndarray], None]


class Deals(NamedTuple):
    """An entry for each game. The agents' keys tell them nothing about the deal's."""

    numbers: np.ndarray  # what messages call the games
    keys: np.ndarray  # the game's own chance, for `States.deal`
    decision_keys: np.ndarray  # the stream that has a key for each move


class Played(NamedTuple):
    """Finished games: `scores`, `ranks` and `returns` are `[games, seats]`."""

    scores: np.ndarray
    ranks: np.ndarray
    returns: np.ndarray
    lengths: np.ndarray  # moves in each game
    states: States

    @property
    def wins(self) -> np.ndarray:
        """`[games, seats]`: the seats ranked first share one win."""
        first = self.ranks == 0
        shares: np.ndarray = first / first.sum(axis=1, keepdims=True)
        return shares


def seeded_deals(seed: int, deals: range, rotations: int = 1, purpose: str = "evaluation") -> Deals:
    """The games of some of a seed's deals, each deal `rotations` times running."""
    deal = np.repeat(np.array(deals, np.int64), rotations)
    rotation = np.tile(np.arange(rotations), len(deals))
    streams = derive_keys(seed_key(seed, f"{purpose} decisions"), deal)
    return Deals(
        numbers=deal * rotations + rotation,
        keys=derive_keys(seed_key(seed, f"{purpose} deals"), deal),
        decision_keys=derive_keys(streams, rotation),
    )


def chunks_of(deals: int, rotations: int = 1) -> list[range]:
    """Split deals into chunks of work, in a way that does not depend on who will do it."""
    size = -(-GAMES_PER_CHUNK // rotations)
    return [range(first, min(first + size, deals)) for first in range(0, deals, size)]


def play_deals(
    ruleset: Ruleset,
    agents: Sequence[BatchedAgent],
    deals: Deals,
    watcher: Watcher | None = None,
    *,
    seating: np.ndarray | None = None,
) -> Played:
    """Play each game to its end, with `agents[seat]` or `agents[seating[game, seat]]` to move."""
    count, seats = len(deals.keys), ruleset.num_players
    if seating is None:
        if len(agents) != seats:
            raise ValueError(f"{seats} seats need {seats} agents, not {len(agents)}")
        seating = np.tile(np.arange(seats), (count, 1))
    distinct = list({id(agent): agent for agent in agents}.values())
    for agent in distinct:
        agent.check(ruleset)
    seating = np.array([distinct.index(agent) for agent in agents])[seating]

    states, rows = States(ruleset, count), np.arange(count)
    states.deal(rows, deals.keys)
    match = _Match(states, distinct, seating, deals, watcher)
    if any(isinstance(agent, ObjectPlayer) for agent in distinct):
        match.finish_one_by_one(rows)
    elif count and any(isinstance(agent, FunctionPlayer) for agent in distinct):
        with seeded_globals(_small_seed(deals.decision_keys[0], 0)):
            match.finish(rows)
    else:
        match.finish(rows)
    return Played(*states.results(rows), match.lengths, states)


class _Match:
    def __init__(
        self,
        states: States,
        agents: list[BatchedAgent],
        seating: np.ndarray,
        deals: Deals,
        watcher: Watcher | None,
    ) -> None:
        self.states, self.agents, self.seating = states, agents, seating
        self.deals, self.watcher = deals, watcher
        self.lengths = np.zeros(len(states), np.int64)

    def finish_one_by_one(self, rows: np.ndarray) -> None:
        """For agent objects, which may remember the game that they are in."""
        for row, key in zip(rows, self.deals.decision_keys, strict=True):
            with seeded_globals(_small_seed(key, 0)):
                for index, agent in enumerate(self.agents):
                    if isinstance(agent, ObjectPlayer):
                        agent.reset(_small_seed(key, index + 1))
                self.finish(np.array([row]))

    def finish(self, rows: np.ndarray) -> None:
        states = self.states
        while len(rows := rows[states.to_move[rows] != NOBODY]):
            movers = self.seating[rows, states.to_move[rows]]
            actions = np.empty(len(rows), np.int64)
            for index, agent in enumerate(self.agents):
                if (its_turn := movers == index).any():
                    actions[its_turn] = self._ask(agent, rows[its_turn])
            if self.watcher is not None:
                self.watcher(states, rows, actions)
            states.play(rows, actions)
            self.lengths[rows] += 1

    def _ask(self, agent: BatchedAgent, rows: np.ndarray) -> np.ndarray:
        keys = derive_keys(self.deals.decision_keys[rows], self.lengths[rows])
        try:
            return agent.choose(self.states, rows, keys)
        except IllegalMoveError as error:
            # The message names a row of this chunk, which would mean nothing to the user.
            playing = f"playing {self.states.game.id}: game"
            names = {
                f"{playing} {row}:": f"{playing} {number}, move {self.lengths[row] + 1}:"
                for row, number in enumerate(self.deals.numbers)
            }
            message = re.sub(r"playing \S+ game \d+:", lambda m: names.get(m[0], m[0]), str(error))
            error.args = (message,)
            raise


def _small_seed(key: np.uint64, index: int) -> int:
    """A seed that any library takes, from the far end of a game's stream of decision keys."""
    return int(derive_keys(key, np.array([(1 << 62) + index]))[0]) >> 33
