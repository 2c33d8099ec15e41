"""Seeded deals, played to their end by an agent in each seat."""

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

# Enough to keep a network's batches efficient, and few enough to share a short run out.
GAMES_PER_CHUNK = 100
_NUMBERS_AT = 1 << 61  # in a game's stream of decision keys


class Deals(NamedTuple):
    """An entry for each game. The agents' keys tell them nothing about the deal's."""

    numbers: np.ndarray  # what messages call the games
    keys: np.ndarray  # the game's own chance, for `States.deal`
    decision_keys: np.ndarray  # the stream that has a key for each move
    # Only to verify an entry of release 0.3.0 or earlier may games of one deal meet in one call.
    kept_apart: bool = True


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


def chunks_for(agents: Sequence[BatchedAgent], deals: int, rotations: int) -> list[range]:
    """`chunks_of`, with more deals in each if a deal's games will be played one after another."""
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
    """Play each game to its end, with `agents[seat]` or `agents[seating[game, seat]]` to move.

    A run that plays the same deals several times gives each time another `series`, which keeps
    their numbers apart in a player's `context.game`.

    A seat's hand in one game of a deal is its rival's hand in another. So such games never meet in
    one call to a player, and neither their numbers nor their order tells which they are.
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
    except IllegalChoiceError as error:  # A row of this chunk would mean nothing to the user.
        game, move = deals.numbers[error.row], keys.used[error.row]
        raise error.placed(f"game {game}, move {move}") from None
    return Played(*states.results(rows), keys.used, states, lineup.forced_moves)


def _must_keep_apart(agents: Sequence[BatchedAgent]) -> bool:
    one_at_a_time = any(agent.prefers_one_game for agent in agents)
    return any(agent.sees_many_games for agent in agents) and not one_at_a_time


def _groups_of_distinct_deals(deal_keys: np.ndarray, numbers: np.ndarray) -> list[np.ndarray]:
    """All the rows, in as few groups as have no deal twice. The games' numbers shuffle them."""
    if len(np.unique(deal_keys)) == len(deal_keys):
        return [np.arange(len(deal_keys))]
    groups, waiting = [], numbers.argsort()
    while len(waiting):
        firsts = np.sort(np.unique(deal_keys[waiting], return_index=True)[1])
        groups.append(waiting[firsts])
        waiting = np.delete(waiting, firsts)
    return groups
