"""`tournament`: every player against a table of every other, and ratings from the results."""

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
    agent: str
    elo: float
    ci95: Interval
    settings: dict[str, Any]


@dataclass(frozen=True)
class Pairing(Figures):
    """What `evaluate` gives for `agent` at a table of `against`."""

    agent: str
    against: str


@dataclass(frozen=True)
class Tournament(GamesReport):
    """`ratings` are best first. Every pairing plays the same `deals`.

    `matrix[i][j]` is the mean reward of player `i` against a table of player `j`, with the players
    in the order given. Its diagonal is 0.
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
    """Play `games` games for each pairing of `players`, a list or a dict by name, and rank them.

    Players are as in `evaluate`, and other keywords are the game's options.
    """
    named_agents = _named_agents(players, sample)
    names, agents = list(named_agents), list(named_agents.values())
    ruleset, seed = ruleset_for(agents, game, options), whole_number("seed", seed, 0)
    deals, seats = deals_for(games, ruleset), ruleset.num_players
    if seats == 1:
        raise InputError(f"{ruleset.game.name} is played alone: compare players on the benchmark")
    for agent in agents:
        agent.check(ruleset)

    # At a table of two, the same games serve both sides.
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
        outcomes |= {(j, i): outcomes[i, j].of_the_opponent() for i, j in pairs}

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
        raise InputError(f"a tournament needs at least two players, not {len(named)}")
    return distinct(named)


def _play(
    ruleset: Ruleset, agents: list[BatchedAgent], seed: int, chunk: tuple[tuple[int, ...], range]
) -> Outcomes:
    (lone, others), deals = chunk
    series = lone * len(agents) + others
    return play_rotations(ruleset, agents[lone], [agents[others]], seed, deals, series=series)
