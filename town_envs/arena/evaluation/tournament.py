"""`tournament`, which plays every agent against every other agent and computes Elo ratings."""

import functools
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from town_envs.agents import BatchedAgent, as_agent
from town_envs.arena.evaluation.ratings import elo_intervals, elo_ratings
from town_envs.arena.evaluation.rotation import (
    Figures,
    Outcomes,
    deals_for,
    play_rotations,
    ruleset_for,
)
from town_envs.arena.intervals import Interval
from town_envs.arena.matches import chunks_for
from town_envs.arena.reports import GamesReport, counted, distinct, game_title, table, with_interval
from town_envs.checks import InputError, shown, whole_number
from town_envs.core.game import Ruleset
from town_envs.core.rng import seed_key
from town_envs.parallel.executor import open_executor


@dataclass(frozen=True)
class Rating:
    """One agent's Elo rating in a tournament.

    The ratings are a Bradley-Terry fit to how often each agent finished ahead of each other agent,
    where a tie counts as half. A lead of 400 points means odds of ten to one of finishing ahead.
    The ratings of one tournament average 0, so you cannot compare ratings from different
    tournaments.

    Attributes:
        agent: The agent's name. If two agents have the same name, the second name ends in ` #2`.
        elo: The rating.
        ci95: The 95% interval of the rating, as `(low, high)`, from a Bayesian bootstrap over the
            deals.
        settings: The agent's settings, as in the result of `evaluate`.
    """

    agent: str
    elo: float
    ci95: Interval
    settings: dict[str, Any]


@dataclass(frozen=True)
class Pairing(Figures):
    """The result of one agent when one other agent plays all the other seats.

    Attributes:
        agent: The name of the agent whose result this is.
        against: The name of the agent in all the other seats.
        mean: The mean reward of `agent`.
        ci95: The 95% confidence interval of `mean`, as `(low, high)`.
        win_rate: The fraction of the games that `agent` won.
        win_rate_ci95: The 95% confidence interval of `win_rate`.
    """

    agent: str
    against: str


@dataclass(frozen=True)
class Tournament(GamesReport):
    """The result of `tournament`. Printing the result gives the report of `town tournament`.

    Attributes:
        game: The game's id.
        options: All the game's options.
        seed: The seed of the tournament.
        games_per_pairing: The number of games in each pairing.
        deals: The number of different deals. All the pairings play the same deals.
        ratings: The rating of each agent, with the best agent first.
        pairings: The result of each agent against each other agent.
        matrix: The mean rewards, with the agents in the order in which they were given.
            `matrix[i][j]` is the mean reward of agent `i` when agent `j` plays all the other seats.
            The diagonal is 0.
        forced_moves: The number of moves, in all seats, that were made at random because a language
            model did not reply with a legal move.
        version: The version of Town Envs that produced the result.
    """

    game: str
    options: dict[str, Any]
    seed: int
    games_per_pairing: int
    deals: int
    ratings: list[Rating]
    pairings: list[Pairing]
    matrix: list[list[float]]

    def __str__(self) -> str:
        ratings = [["agent", "Elo [95%]"]]
        ratings += [[one.agent, with_interval(one.elo, one.ci95, "+.0f")] for one in self.ratings]
        pairings = [["pairing", "mean reward [95%]", "win rate [95%]"]]
        pairings += [
            [
                f"{pairing.agent} against {pairing.against}",
                with_interval(pairing.mean, pairing.ci95, "+.3f"),
                with_interval(pairing.win_rate, pairing.win_rate_ci95, ".1%"),
            ]
            for pairing in self.pairings
        ]
        return (
            f"Round robin in {game_title(self.game, self.options)}\n"
            f"{counted(self.games_per_pairing, 'game')} a pairing "
            f"on {counted(self.deals, 'deal')}, seed {self.seed}{self._forced_note()}\n\n"
            f"{table(ratings)}\n\n{table(pairings)}"
        )


def tournament(
    players: Iterable[object] | Mapping[str, object],
    game: str | Ruleset | None = None,
    *,
    games: int = 1000,
    seed: int = 0,
    sample: bool = False,
    workers: int = 1,
    cluster: str | None = None,
    quiet: bool = False,
    **options: Any,
) -> Tournament:
    """Play a round-robin tournament, and give each agent an Elo rating.

    In each pairing, one agent takes each seat in turn, and the other agent plays all the other
    seats. All the pairings use the same deals. In a two-player game, one set of games gives the
    results of both agents.

    Args:
        players: At least two agents, as a list or as a dict from names to agents. Each agent can
            have any form that `evaluate` accepts.
        game: The name or id of a multiplayer game. You may leave the game out if one of the agents
            is a checkpoint.
        games: The number of games in each pairing. It is rounded up to a multiple of the number of
            players.
        seed: A non-negative integer that determines the deals and the agents' random choices.
        sample: Whether networks sample their moves, instead of playing the most likely move.
        workers: The number of processes that play the games on this machine.
        cluster: The address of a Dask scheduler that plays the games, as in `evaluate`.
        quiet: Whether to hide the progress messages on standard error.
        **options: The game's options, and `variants`. The defaults are the same as in `evaluate`.

    Returns:
        The ratings, and the result of each pairing.

    Raises:
        ValueError: If there are fewer than two agents, if the game is a solo game, if an agent, the
            game or an option is unknown, or if an agent chooses an illegal action.

    Example:
        >>> import town_envs
        >>> result = town_envs.tournament(["random", "greedy"], "town66", games=20, quiet=True)
        >>> [rating.agent for rating in result.ratings]
        ['greedy-v0', 'random-v0']
    """
    named_agents = _named_agents(players, sample)
    names, agents = list(named_agents), list(named_agents.values())
    ruleset, seed = ruleset_for(agents, game, options), whole_number("seed", seed, 0)
    deals, seats = deals_for(games, ruleset), ruleset.num_players
    if seats == 1:
        raise InputError(f"{ruleset.game.name} is played alone: compare agents on the benchmark")
    for agent in agents:
        agent.check(ruleset)

    # In a two-player game, the same games give the results of both agents.
    pairs_of = itertools.combinations if seats == 2 else itertools.permutations
    indices = range(len(agents))
    pairs = list(pairs_of(indices, 2))
    chunks = {pair: chunks_for([agents[i] for i in pair], deals, seats) for pair in pairs}
    work = [(pair, chunk) for pair in pairs for chunk in chunks[pair]]
    play = functools.partial(_play, ruleset, agents, seed)
    with open_executor(workers, cluster, quiet=quiet) as executor:
        parts = iter(executor.map(play, work, label="tournament"))
    outcomes = {pair: Outcomes.joined([next(parts) for _ in chunks[pair]]) for pair in pairs}
    if seats == 2:
        outcomes |= {(j, i): outcomes[i, j].for_opponent() for i, j in pairs}

    ahead = np.zeros((deals, len(agents), len(agents)))
    for i, j in outcomes:
        ahead[:, i, j] = (outcomes[i, j].ahead + 1 - outcomes[j, i].ahead).mean(axis=1) / 2
    elo = elo_ratings(ahead).tolist()
    intervals = elo_intervals(ahead, seed_key(seed, "ratings")).tolist()
    order = sorted(indices, key=lambda i: -elo[i])
    return Tournament(
        game=ruleset.game.id,
        options=ruleset.option_values(),
        seed=seed,
        games_per_pairing=deals * seats,
        deals=deals,
        forced_moves=sum(outcomes[pair].forced_moves for pair in pairs),
        ratings=[
            Rating(names[i], elo[i], tuple(intervals[i]), agents[i].settings(ruleset))
            for i in order
        ],
        pairings=[
            Pairing(agent=names[i], against=names[j], **vars(outcomes[i, j].figures()))
            for i, j in itertools.permutations(order, 2)
        ],
        matrix=[
            [outcomes[i, j].figures().mean if i != j else 0.0 for j in indices] for i in indices
        ],
    )


def _named_agents(players: object, sample: bool) -> dict[str, BatchedAgent]:
    if isinstance(players, str) or not isinstance(players, Iterable):
        raise InputError(f"players must be a list, or a dict by name, not {shown(players)}")
    if isinstance(players, Mapping):
        named = [(str(name), as_agent(player, sample=sample)) for name, player in players.items()]
    else:
        agents = [as_agent(player, sample=sample) for player in players]
        named = [(agent.name, agent) for agent in agents]
    if len(named) < 2:
        raise InputError(f"a tournament needs at least two agents, not {len(named)}")
    return distinct(named)


def _play(
    ruleset: Ruleset, agents: list[BatchedAgent], seed: int, chunk: tuple[tuple[int, ...], range]
) -> Outcomes:
    (lone, others), deals = chunk
    series = lone * len(agents) + others
    return play_rotations(ruleset, agents[lone], [agents[others]], seed, deals, series=series)
