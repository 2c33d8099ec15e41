"""Deals games from a seed, and plays them to the end with an agent in each seat."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from town_envs.agents.base import BatchedAgent
from town_envs.agents.user_agents import IllegalChoiceError
from town_envs.api.opponents.lineup import KeyStreams, LineUp, Watcher
from town_envs.checks import InputError
from town_envs.core.game import Ruleset
from town_envs.core.measures import win_shares
from town_envs.core.rng import derive_keys, seed_key
from town_envs.core.states import States

# This is large enough for a network's batches to be efficient, and small enough for several workers
# to share a short run.
GAMES_PER_CHUNK = 100
_NUMBERS_AT = 1 << 61  # the index in a game's decision stream from which its number is derived


class Deals(NamedTuple):
    """The random keys of some games, with one entry for each game in each array.

    The keys that the agents receive reveal nothing about the keys that deal the games.
    """

    numbers: np.ndarray  # the number of each game in error messages
    keys: np.ndarray  # the key for the deal and the draws, for `States.deal`
    decision_keys: np.ndarray  # the stream that supplies a key for each move
    # Whether each call to an agent contains at most one game of each deal. This is false only when
    # verifying an entry from release 0.3.0 or earlier.
    kept_apart: bool = True


class Played(NamedTuple):
    """Finished games: `scores`, `ranks` and `returns` are `[games, seats]`."""

    scores: np.ndarray
    ranks: np.ndarray
    returns: np.ndarray
    lengths: np.ndarray  # the number of moves in each game
    states: States
    forced_moves: int = 0  # moves made at random because a language model named no legal move

    @property
    def wins(self) -> np.ndarray:
        return win_shares(self.ranks)


def seeded_deals(
    seed: int, deals: Sequence[int], rotations: int = 1, purpose: str = "evaluation"
) -> Deals:
    """Return the games for some deals of a seed. Each deal is repeated `rotations` times."""
    deal = np.repeat(np.array(deals, np.int64), rotations)
    rotation = np.tile(np.arange(rotations), len(deals))
    streams = derive_keys(seed_key(seed, f"{purpose} decisions"), deal)
    return Deals(
        numbers=deal * rotations + rotation,
        keys=derive_keys(seed_key(seed, f"{purpose} deals"), deal),
        decision_keys=derive_keys(streams, rotation),
    )


def chunks_of(deals: int, rotations: int = 1) -> list[range]:
    """Split the deals into chunks of work. The chunks do not depend on the number of workers."""
    size = -(-GAMES_PER_CHUNK // rotations)
    return [range(first, min(first + size, deals)) for first in range(0, deals, size)]


def chunks_for(agents: Sequence[BatchedAgent], deals: int, rotations: int) -> list[range]:
    """Split the deals into chunks for these agents.

    If the games of one deal must be played one after another, each chunk gets more deals, so that
    the agents' batches stay large.
    """
    return chunks_of(deals, 1 if _must_keep_apart(agents) else rotations)


def play_deals(
    ruleset: Ruleset,
    agents: Sequence[BatchedAgent],
    deals: Deals,
    watcher: Watcher | None = None,
    *,
    seating: np.ndarray | None = None,
    series: int = 0,
) -> Played:
    """Play each game to its end.

    A seat is played by `agents[seat]`, or by `agents[seating[game, seat]]` if `seating` is given.

    A run that plays the same deals several times passes a different `series` each time. The
    repeated games then have different numbers in `context.game`.

    When a deal is played from several seats, the agent's hand in one game is an opponent's hand in
    another game. One call to an agent therefore never contains two games of the same deal. The
    numbers and the order of the games also do not reveal which games share a deal.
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
    lineup, keys = LineUp(states, distinct, seating), KeyStreams(deals.decision_keys)
    numbers = deals.numbers
    if seats > 1 or series:
        hashes = derive_keys(deals.decision_keys, np.array([_NUMBERS_AT + series]))
        numbers = (hashes >> 1).astype(np.int64)
    apart = deals.kept_apart and _must_keep_apart(distinct)
    try:
        for group in _groups_of_distinct_deals(deals.keys, numbers) if apart else [rows]:
            lineup.play_repeatably(group, keys, watcher, numbers[group])
    # Report the game's number, because the user does not know its row in this chunk.
    except IllegalChoiceError as error:
        game, move = deals.numbers[error.row], keys.used[error.row]
        raise error.placed(f"game {game}, move {move}") from None
    return Played(*states.results(rows), keys.used, states, lineup.forced_moves)


def _must_keep_apart(agents: Sequence[BatchedAgent]) -> bool:
    one_at_a_time = any(agent.prefers_one_game for agent in agents)
    return any(agent.sees_many_games for agent in agents) and not one_at_a_time


def _groups_of_distinct_deals(deal_keys: np.ndarray, numbers: np.ndarray) -> list[np.ndarray]:
    """Split the games into as few groups as possible, with no deal twice in a group.

    The games are sorted by their hashed numbers, which shuffles them.
    """
    if len(np.unique(deal_keys)) == len(deal_keys):
        return [np.arange(len(deal_keys))]
    groups, waiting = [], numbers.argsort()
    while len(waiting):
        firsts = np.sort(np.unique(deal_keys[waiting], return_index=True)[1])
        groups.append(waiting[firsts])
        waiting = np.delete(waiting, firsts)
    return groups
