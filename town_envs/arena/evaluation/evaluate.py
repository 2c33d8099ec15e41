"""`evaluate`: one player against a table of others, or alone in a solo game."""

import functools
import os
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from town_envs.agents import BatchedAgent, as_agent
from town_envs.agents.registry import as_opponents, opponents_for
from town_envs.agents.replaying import MoveLog
from town_envs.arena.evaluation.recording import recording
from town_envs.arena.evaluation.rotation import (
    Figures,
    Outcomes,
    deals_for,
    names_of,
    play_rotations,
    rotated_seating,
    ruleset_for,
)
from town_envs.arena.intervals import Interval
from town_envs.arena.matches import chunks_for, seeded_deals
from town_envs.arena.outputs import UnsavedError
from town_envs.arena.reports import GamesReport, counted, game_title, table, with_interval
from town_envs.checks import whole_number
from town_envs.core.game import Ruleset
from town_envs.parallel.executor import open_executor
from town_envs.records import Record
from town_envs.system.signals import deferred_signals


@dataclass(frozen=True)
class Evaluation(GamesReport):
    """`mean` is the reward, or a solo game's score; `per_deal` is its mean on each deal.

    `against_means` has the mean reward of each other seat, in the order of `against`.
    """

    agent: str
    against: str | list[str] | None
    game: str
    options: dict[str, Any]
    seed: int
    games: int
    deals: int
    mean: float
    ci95: Interval
    win_rate: float | None
    win_rate_ci95: Interval | None
    by_seat: list[Figures]
    against_means: list[float]
    per_deal: list[float] = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    against_settings: list[dict[str, Any]] = field(repr=False)

    def __str__(self) -> str:
        title, games = game_title(self.game, self.options), counted(self.games, "game")
        seed = f"seed {self.seed}{self._forced_note()}"
        if self.against is None:
            mean = with_interval(self.mean, self.ci95, ".2f")
            return f"{self.agent} in {title}\n{games}, {seed}\n\nmean score [95%]   {mean}"
        rows = [["", "mean reward [95%]", "win rate [95%]"], _row("all seats", self)]
        rows += [_row(f"seat {seat}", figures) for seat, figures in enumerate(self.by_seat)]
        against = self.against if isinstance(self.against, str) else ", ".join(self.against)
        return (
            f"{self.agent} against {against} in {title}\n"
            f"{games} on {counted(self.deals, 'deal')}, {seed}\n\n{table(rows)}"
        )


def _row(label: str, figures: Evaluation | Figures) -> list[str]:
    return [
        label,
        with_interval(figures.mean, figures.ci95, "+.3f"),
        with_interval(figures.win_rate, figures.win_rate_ci95, ".1%"),
    ]


def evaluate(
    player: object,
    game: str | Ruleset | None = None,
    *,
    against: object = None,
    games: int = 1000,
    seed: int = 0,
    sample: bool = False,
    sample_opponents: bool = False,
    workers: int = 1,
    cluster: str | None = None,
    record: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    **options: Any,
) -> Evaluation:
    """Seat `player` in each seat in turn on the same deals, with `against` (greedy) in the others.

    A player is an agent's name, an agent object, or a function `(observations, action_masks) ->
    actions`. `against` may list one for each other seat, in the order that they move after it.
    `games` is rounded up to whole deals, `record` is a folder to save every game in, and other
    keywords are the game's options. A checkpoint supplies the game and options that are left out.
    """
    agent, named = as_agent(player, sample=sample), as_opponents(against, sample=sample_opponents)
    ruleset = ruleset_for([agent, *named], game, options)
    deals, seats = deals_for(games, ruleset), ruleset.num_players
    seed, opponents = whole_number("seed", seed, 0), opponents_for(named, ruleset)
    agent.check(ruleset)
    request: dict[str, Any] = {
        "agent": agent.name,
        "against": names_of(opponents),
        "game": ruleset.game.id,
        "options": ruleset.option_values(),
        "seed": seed,
        "games": deals * seats,
        "deals": deals,
    }
    chunks, parts = chunks_for([agent, *opponents], deals, seats), {}
    play = functools.partial(_play, ruleset, agent, opponents, seed, record is not None)
    with (
        open_executor(workers, cluster, quiet=quiet) as executor,
        nullcontext() if record is None else recording(record, request, quiet=quiet) as folder,
    ):
        for index, (part, records) in executor.as_finished(play, chunks, label=agent.name):
            parts[index] = part
            if folder is not None:
                with deferred_signals():
                    folder.save(chunks[index].start * seats, records)

    outcomes = Outcomes.joined([parts[index] for index in range(len(chunks))])
    result = Evaluation(
        **request,
        **vars(outcomes.figures()),
        by_seat=[outcomes.figures(seat) for seat in range(seats)],
        against_means=outcomes.against_returns.mean(axis=0).tolist(),
        per_deal=outcomes.returns.mean(axis=1).tolist(),
        forced_moves=outcomes.forced_moves,
        settings=agent.settings(ruleset),
        against_settings=[opponent.settings(ruleset) for opponent in opponents],
    )
    if folder is not None and folder.failure:
        raise UnsavedError.after(result, str(folder))
    return result


def _play(
    ruleset: Ruleset,
    agent: BatchedAgent,
    opponents: list[BatchedAgent],
    seed: int,
    recorded: bool,
    deals: range,
) -> tuple[Outcomes, list[str]]:
    """Records travel back as text, since a worker may not share the caller's disk."""
    if not recorded:
        return play_rotations(ruleset, agent, opponents, seed, deals), []
    log, seats = MoveLog(), ruleset.num_players
    outcomes = play_rotations(ruleset, agent, opponents, seed, deals, log)
    names = [player.name for player in (agent, *opponents)]
    keys = seeded_deals(seed, deals, seats).keys
    seating = rotated_seating(seats, len(opponents), len(deals))
    return outcomes, [
        Record.from_deal(ruleset, key, moves, [names[index] for index in seated]).to_json()
        for key, moves, seated in zip(keys, log.by_game(), seating, strict=True)
    ]
