"""Seeded deals, played to their end by an agent in each seat."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from town_envs.agents.base import BatchedAgent
from town_envs.agents.search.gathering import GatheringExpert
from town_envs.agents.user_players import FunctionPlayer, IllegalChoiceError, ObjectPlayer
from town_envs.api.opponents.players import Players, has_memory
from town_envs.api.opponents.watching import small_seed
from town_envs.checks import InputError
from town_envs.core.chance import derive_keys, seed_key
from town_envs.core.game import Ruleset
from town_envs.core.measures import win_shares
from town_envs.core.state import NOBODY
from town_envs.core.states import States
from town_envs.system.global_rng import seeded_globals

# Enough to keep a network's batches efficient, and few enough to share a short run out.
GAMES_PER_CHUNK = 100
_GAMES_PER_SERIES = 10**9

# Called as `watcher(states, rows, actions)` just before the actions are played in those rows.
Watcher: TypeAlias = Callable[[States, np.ndarray, np.ndarray], None]


class Deals(NamedTuple):
    """An entry for each game. The agents' keys tell them nothing about the deal's."""

    numbers: np.ndarray  # what messages call the games
    keys: np.ndarray  # the game's own chance, for `States.deal`
    decision_keys: np.ndarray  # the stream that has a key for each move
    are_numbers_secret: bool = False  # whether a number would tell a player who its opponent is


class Played(NamedTuple):
    """Finished games: `scores`, `ranks` and `returns` are `[games, seats]`."""

    scores: np.ndarray
    ranks: np.ndarray
    returns: np.ndarray
    lengths: np.ndarray  # moves in each game
    states: States
    forced_moves: int = 0  # made at random, for a text player that named no legal move

    @property
    def wins(self) -> np.ndarray:
        return win_shares(self.ranks)


def seeded_deals(
    seed: int, deals: Sequence[int], rotations: int = 1, purpose: str = "evaluation"
) -> Deals:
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
    series: int = 0,
) -> Played:
    """Play each game to its end, with `agents[seat]` or `agents[seating[game, seat]]` to move.

    A run that plays the same deals several times gives each time another `series`, which keeps
    their numbers apart in a player's `context.game`.
    """
    count, seats = len(deals.keys), ruleset.num_players
    if seating is None:
        if len(agents) != seats:
            raise InputError(f"{seats} seats need {seats} agents, not {len(agents)}")
        seating = np.tile(np.arange(seats), (count, 1))
    distinct = list({id(agent): agent for agent in agents}.values())
    for agent in distinct:
        agent.check(ruleset)
    seating = np.array([distinct.index(agent) for agent in agents])[seating]

    states, rows = States(ruleset, count), np.arange(count)
    states.deal(rows, deals.keys)
    players = Players(states, distinct)
    players.seated[:] = seating
    match = _Match(players, deals, series, watcher)
    if any(isinstance(agent, ObjectPlayer) for agent in distinct):
        match.finish_one_by_one(rows)
    elif count and any(isinstance(agent, FunctionPlayer) for agent in distinct):
        with seeded_globals(small_seed(deals.decision_keys[0], 0)):
            match.finish(rows)
    else:
        match.finish(rows)
    return Played(*states.results(rows), match.lengths, states, int(players.forced_moves.sum()))


class _Match:
    def __init__(
        self, players: Players, deals: Deals, series: int, watcher: Watcher | None
    ) -> None:
        self.players, self.deals, self.series, self.watcher = players, deals, series, watcher
        self.lengths = np.zeros(len(players.states), np.int64)

    def finish_one_by_one(self, rows: np.ndarray) -> None:
        """For agent objects, which may remember the game that they are in."""
        for row, key in zip(rows, self.deals.decision_keys, strict=True):
            with seeded_globals(small_seed(key, 0)):
                for index, agent in enumerate(self.players.players):
                    if isinstance(agent, ObjectPlayer) and not has_memory(agent):
                        agent.reset(small_seed(key, index + 1))
                self.finish(np.array([row]))

    def finish(self, rows: np.ndarray) -> None:
        players, states = self.players, self.players.states
        numbers = self.series * _GAMES_PER_SERIES + self.deals.numbers[rows]
        if self.deals.are_numbers_secret:
            numbers = (
                derive_keys(self.deals.decision_keys[rows], np.array([1 << 61])) >> 1
            ).astype(np.int64)
        players.begin(rows, self.deals.decision_keys[rows], numbers)
        gathers = np.array([isinstance(each, GatheringExpert) for each in players.players])
        unfinished = rows
        while len(unfinished := unfinished[states.to_move[unfinished] != NOBODY]):
            rows = unfinished
            if gathers.any():  # The others move first, so that its batches are as large as can be.
                waits = gathers[players.seated[rows, states.to_move[rows]]]
                rows = rows if waits.all() else rows[~waits]
            actions = self._ask(rows)
            if self.watcher is not None:
                self.watcher(states, rows, actions)
            players.play(rows, actions)
            self.lengths[rows] += 1

    def _ask(self, rows: np.ndarray) -> np.ndarray:
        keys = derive_keys(self.deals.decision_keys[rows], self.lengths[rows])
        try:
            return self.players.choose(rows, keys)
        except IllegalChoiceError as error:  # A row of this chunk would mean nothing to the user.
            game, move = self.deals.numbers[error.row], self.lengths[error.row] + 1
            raise error.placed(f"game {game}, move {move}") from None
