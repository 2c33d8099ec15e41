"""`evaluate`, which measures one agent against opponents, or alone in a solo game."""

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
    """The result of `evaluate`. Printing the result gives the report of `town eval`.

    The confidence intervals count each deal as one sample, because the games on one deal are not
    independent.

    Attributes:
        agent: The agent's name. The name of a built-in agent includes its version, as in
            `greedy-v0`.
        against: The opponent's name, or a list of names if several opponents were given. It is
            `None` in a solo game.
        game: The game's id.
        options: All the game's options.
        seed: The seed of the evaluation.
        games: The number of games played. Game `g` uses deal `g // num_players`, with the agent in
            seat `g % num_players`.
        deals: The number of different deals.
        mean: The agent's mean reward. In a solo game it is the mean score.
        ci95: The 95% confidence interval of `mean`, as `(low, high)`.
        win_rate: The fraction of the games that the agent won. If `k` seats tie for first place,
            each of them gets `1/k` of a win. The win rate is `None` in a solo game.
        win_rate_ci95: The 95% confidence interval of `win_rate`, or `None` in a solo game.
        by_seat: For each seat, the agent's `mean`, `ci95`, `win_rate` and `win_rate_ci95` in the
            games in which the agent had that seat.
        against_means: The mean reward of each other seat, in the order of play after the agent.
            This is also the order of `against`. Use these means to fill a payoff tensor.
        per_deal: The agent's mean reward on each deal, or its score in a solo game.
        settings: The agent's settings: `simulations`, `sample` and `weights_sha256`, where they
            apply. For an agent of your own, this is the dict in its attribute `settings`.
        against_settings: A list with the settings of each opponent.
        forced_moves: The number of moves, in all seats, that were made at random because a language
            model did not reply with a legal move.
        version: The version of Town Envs that produced the result.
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
    """Measure how well an agent plays against opponents, or alone in a solo game.

    Each deal is played once with the agent in each seat, and every game is played to its end. The
    same seed gives the same result for any number of workers.

    An agent can be given in any of these forms:

    - A name or a path, as `make_agent` describes.
    - A policy function `(observations, action_masks) -> actions`. The function gets float32
      observations `[n, observation size]` and bool action masks `[n, number of actions]`, and
      returns `n` integers. If the function has a parameter called `context`, it also gets a
      `Context`, which tells it the game and the seat of each row.
    - An object with the methods `act(env)` and `reset(seed)`, as `Agent` describes.
    - A `MaskablePPO` model, or the result of `text_player`.

    Args:
        player: The agent to measure.
        game: The game's name or id. You may leave the game out if the agent or an opponent is a
            checkpoint, because a checkpoint knows its game.
        against: The agent that plays all the other seats, or a list with one agent for each other
            seat, in the order of play after the measured agent. By default the opponent is
            `greedy`. A solo game takes no opponent.
        games: The number of games. It is rounded up to a multiple of the number of players.
        seed: A non-negative integer that determines the deals and the agents' random choices.
            Training with the same seed uses different deals.
        sample: Whether the measured agent's network samples its moves, instead of playing the most
            likely move.
        sample_opponents: Whether the opponents' networks sample their moves.
        workers: The number of processes that play the games on this machine. A worker takes about a
            second to start, so workers help only with slow agents.
        cluster: The address of a Dask scheduler that plays the games, such as `"tcp://HOST:8786"`.
            This needs the extra `cluster`, and the cluster must be on a trusted network.
        record: A folder in which every game is saved as a record, from `game-0000.json` onwards.
        quiet: Whether to hide the progress messages on standard error.
        **options: The game's options, and `variants`. An option that you leave out takes the value
            that the first checkpoint was trained with, or else the game's default. By default
            `history` is long enough for every network.

    Returns:
        The mean reward and the win rate with their confidence intervals, and other details.

    Raises:
        ValueError: If an agent, the game or an option is unknown, if an argument has a wrong value,
            if an agent cannot play this game, or if an agent chooses an illegal action.
        OSError: If the `record` folder cannot be written, is used by another run, or already holds
            games. If writing fails during play, the games are still finished, and the error's
            attribute `result` holds the result.

    Example:
        >>> import town_envs
        >>> result = town_envs.evaluate("greedy", "town66", against="random", games=20, quiet=True)
        >>> result.games, result.deals
        (20, 10)
        >>> result.mean > 0
        True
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
    """Play one chunk of deals, and return its outcomes and records.

    The records are returned as text, because a worker may not have access to the caller's disk.
    """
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
