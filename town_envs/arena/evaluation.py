"""`evaluate`: one player against a table of another, or alone in a solo game."""

import functools
import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from town_envs.agents import BatchedAgent, as_agent
from town_envs.arena.executor import open_executor
from town_envs.arena.intervals import Interval
from town_envs.arena.matches import chunks_of, seeded_deals
from town_envs.arena.reports import Report, counted, game_title, table, with_interval
from town_envs.arena.rotation import Figures, Outcomes, deals_for, play_rotations, ruleset_of
from town_envs.core.checks import whole_number
from town_envs.core.game import Ruleset
from town_envs.core.states import States
from town_envs.records import Record


@dataclass(frozen=True)
class Evaluation(Report):
    """`mean` is the reward, or a solo game's score; `per_deal` is its mean on each deal."""

    agent: str
    against: str | None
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
    per_deal: list[float] = field(repr=False)

    def __str__(self) -> str:
        title, games = game_title(self.game, self.options), counted(self.games, "game")
        if self.against is None:
            mean = with_interval(self.mean, self.ci95, ".2f")
            return (
                f"{self.agent} in {title}\n{games}, seed {self.seed}\n\nmean score [95%]   {mean}"
            )
        rows = [["", "mean reward [95%]", "win rate [95%]"], _row("all seats", self)]
        rows += [_row(f"seat {seat}", figures) for seat, figures in enumerate(self.by_seat)]
        return (
            f"{self.agent} against {self.against} in {title}\n"
            f"{games} on {counted(self.deals, 'deal')}, seed {self.seed}\n\n{table(rows)}"
        )


def _row(label: str, figures: Evaluation | Figures) -> list[str]:
    return [
        label,
        with_interval(figures.mean, figures.ci95, "+.3f"),
        with_interval(figures.win_rate, figures.win_rate_ci95, ".1%"),
    ]


def evaluate(
    player: object,
    game: str | Ruleset,
    *,
    against: object = None,
    games: int = 1000,
    seed: int = 0,
    workers: int = 1,
    cluster: str | None = None,
    record: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    **options: Any,
) -> Evaluation:
    """Seat `player` in each seat in turn on the same deals, with `against` (greedy) in the others.

    A player is a ladder agent's name, an agent object, or a function
    `(observations, action_masks) -> actions`. `games` is rounded up to whole deals, `record` is
    a folder to save every game in, and other keywords are the game's options.
    """
    ruleset, agent = ruleset_of(game, options), as_agent(player)
    deals, seats = deals_for(games, ruleset), ruleset.num_players
    seed = whole_number("seed", seed, 0)
    if seats == 1 and against is not None:
        raise ValueError(f"{ruleset.game.name} is played alone: there is no one to play against")
    opponent = agent if seats == 1 else as_agent("greedy" if against is None else against)
    agent.check(ruleset)
    opponent.check(ruleset)
    folder = None if record is None else _folder_for_records(record)

    play = functools.partial(_play, ruleset, agent, opponent, seed, folder is not None)
    with open_executor(workers, cluster, quiet=quiet) as executor:
        parts = executor.map(play, chunks_of(deals, seats), label=agent.name)
    if folder is not None:
        _save(folder, [text for _, texts in parts for text in texts])

    outcomes = Outcomes.joined([outcomes for outcomes, _ in parts])
    return Evaluation(
        agent=agent.name,
        against=None if seats == 1 else opponent.name,
        game=ruleset.game.id,
        options=ruleset.option_values(),
        seed=seed,
        games=deals * seats,
        deals=deals,
        **vars(outcomes.figures()),
        by_seat=[outcomes.figures(seat) for seat in range(seats)],
        per_deal=outcomes.returns.mean(axis=1).tolist(),
    )


def _play(
    ruleset: Ruleset,
    agent: BatchedAgent,
    opponent: BatchedAgent,
    seed: int,
    recorded: bool,
    deals: range,
) -> tuple[Outcomes, list[str]]:
    """Records travel back as text, since a worker may not share the caller's disk."""
    if not recorded:
        return play_rotations(ruleset, agent, opponent, seed, deals), []
    moves: dict[int, list[int]] = defaultdict(list)

    def note(states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        for row, action in zip(rows.tolist(), actions.tolist(), strict=True):
            moves[row].append(action)

    outcomes = play_rotations(ruleset, agent, opponent, seed, deals, note)
    seats, records = ruleset.num_players, []
    for row, key in enumerate(seeded_deals(seed, deals, seats).keys):
        names = [(agent if seat == row % seats else opponent).name for seat in range(seats)]
        records.append(Record.from_deal(ruleset, key, moves[row], names).to_json())
    return outcomes, records


def _folder_for_records(path: str | os.PathLike[str]) -> Path:
    folder = Path(path).expanduser()
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"records go in a folder, and {folder} is a file")
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.glob("game-*.json")):
        raise FileExistsError(f"{folder} already holds recorded games; choose another folder")
    return folder


def _save(folder: Path, records: list[str]) -> None:
    digits = max(4, len(str(len(records) - 1)))
    for number, text in enumerate(records):
        (folder / f"game-{number:0{digits}}.json").write_text(text, encoding="utf-8", newline="\n")
