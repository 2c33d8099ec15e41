"""`benchmark`: TOWN66 solo on 10,000 deals that never change."""

import gzip
import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from town_envs import __version__
from town_envs.agents import BatchedAgent, RandomAgent, as_agent
from town_envs.agents.user_players import FunctionPlayer, ObjectPlayer
from town_envs.arena.evaluation.rotation import MoveLog
from town_envs.arena.intervals import Interval, bounded_interval, mean_interval
from town_envs.arena.matches import Deals, chunks_of, play_deals, seeded_deals
from town_envs.arena.outputs import UnsavedError, writable_file
from town_envs.arena.reports import Report, counted, table, with_interval
from town_envs.checks import whole_number
from town_envs.core.game import Ruleset
from town_envs.core.states import States
from town_envs.games import find_game
from town_envs.parallel.executor import open_executor
from town_envs.system.files import write_whole
from town_envs.system.hardware import hardware
from town_envs.system.progress import tell
from town_envs.system.signals import deferred_signals

# Other deals or rules would be another benchmark, under another name.
NAME = "town66_solo-benchmark-v0"
RULESET: Ruleset = find_game("town66_solo-v0").ruleset(flips=2)
DEALS = 10_000
FULL_TOWN = 36

_LONGEST_BAR = 40


@dataclass(frozen=True)
class Benchmark(Report):
    """`scores` has the tiles placed on each deal, and `distribution[n]` the games that scored n."""

    benchmark: str
    agent: str
    seed: int
    games: int
    mean: float
    ci95: Interval
    share_30: float
    share_30_ci95: Interval
    share_36: float
    share_36_ci95: Interval
    seconds_per_game: float = field(compare=False)
    distribution: list[int] = field(repr=False)
    scores: list[int] = field(repr=False)
    settings: dict[str, Any] = field(default_factory=dict)
    version: str = field(default="", compare=False)
    hardware: str = field(default="", compare=False)

    def __str__(self) -> str:
        deals = counted(self.games, "deal")
        extent = f"all {deals}" if self.games == DEALS else f"the first {deals} of {DEALS:,}"
        figures = [
            ["mean tiles [95%]", with_interval(self.mean, self.ci95, ".2f")],
            ["30 or more", with_interval(self.share_30, self.share_30_ci95, ".2%")],
            ["all 36", with_interval(self.share_36, self.share_36_ci95, ".2%")],
            ["time a game", f"{1000 * self.seconds_per_game:,.2f} ms"],
        ]
        heading = f"{self.agent} on {self.benchmark}\n{extent}, seed {self.seed}"
        return f"{heading}\n\n{table(figures)}\n\n{self._histogram()}"

    def _histogram(self) -> str:
        lines = ["tiles  games"]
        for score in range(min(self.scores), max(self.scores) + 1):
            count = self.distribution[score]
            bar = "#" * round(_LONGEST_BAR * count / max(self.distribution))
            lines.append(f"{score:5} {count:6}  {bar}".rstrip())
        return "\n".join(lines)


class SoloGames(NamedTuple):
    scores: np.ndarray
    moves: list[list[int]]
    seconds: float
    hardware: str


def benchmark(
    player: object,
    *,
    deals: int = DEALS,
    seed: int = 0,
    sample: bool = False,
    entry: str | os.PathLike[str] | None = None,
    workers: int = 1,
    cluster: str | None = None,
    quiet: bool = False,
) -> Benchmark:
    """Play the benchmark's first `deals` deals. `seed` changes the player's chance, not the deals.

    Players are as in `evaluate`. `entry` is a file for the result with every move, which
    `town verify` checks.
    """
    agent, seed = as_agent(player, sample=sample), whole_number("seed", seed, 0)
    chunks = chunks_of(whole_number("deals", deals, 1, DEALS))
    agent.check(RULESET)
    settings = agent.settings(RULESET)
    path = None if entry is None else writable_file("entry", entry)
    with open_executor(workers, cluster, quiet=quiet) as executor:
        parts = executor.map(
            lambda chunk: play_solo(agent, benchmark_deals(chunk, seed)), chunks, label=agent.name
        )
    scores, moves, seconds, machines = zip(*parts, strict=True)
    result = replace(
        summarise(agent.name, np.concatenate(scores), sum(seconds), seed),
        settings=settings,
        version=__version__,
        hardware="; ".join(sorted(set(machines))),
    )
    if path is not None:
        with deferred_signals():
            _save_entry(path, result, [game for part in moves for game in part])
            tell(f"saved the entry in {path}", quiet=quiet)
    return result


def _save_entry(path: Path, result: Benchmark, moves: list[list[int]]) -> None:
    content = (
        json.dumps(result.to_dict() | {"moves": moves}, separators=(",", ":")).encode() + b"\n"
    )
    try:
        write_whole(path, gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)
    except OSError as error:
        raise UnsavedError.after(result, f"the entry was not saved: {error}") from None


def benchmark_deals(deals: Sequence[int], seed: int = 0) -> Deals:
    fixed = seeded_deals(0, deals, purpose=NAME).keys
    return seeded_deals(seed, deals, purpose=NAME)._replace(keys=fixed)


def summarise(name: str, scores: np.ndarray, seconds: float, seed: int = 0) -> Benchmark:
    good, full = (scores >= 30).astype(float), (scores == FULL_TOWN).astype(float)
    return Benchmark(
        benchmark=NAME,
        agent=name,
        seed=seed,
        games=len(scores),
        mean=float(scores.mean()),
        ci95=mean_interval(scores, step=1),
        share_30=float(good.mean()),
        share_30_ci95=bounded_interval(good),
        share_36=float(full.mean()),
        share_36_ci95=bounded_interval(full),
        seconds_per_game=seconds / len(scores),
        distribution=np.bincount(scores, minlength=FULL_TOWN + 1).tolist(),
        scores=scores.tolist(),
    )


def play_solo(agent: BatchedAgent, deals: Deals) -> SoloGames:
    _warm_up(agent)
    log, began = MoveLog(), time.perf_counter()
    played = play_deals(RULESET, [agent], deals, log)
    seconds = time.perf_counter() - began
    return SoloGames(played.scores[:, 0], log.by_game(), seconds, hardware())


def _warm_up(agent: BatchedAgent) -> None:
    """Keep compiling out of the time a game. A user's player is asked for no extra move."""
    states, rows, keys = States(RULESET, 1), np.arange(1), np.zeros(1, np.uint64)
    states.deal(rows, keys)
    states.observe(rows)
    mover = RandomAgent() if isinstance(agent, FunctionPlayer | ObjectPlayer) else agent
    states.play(rows, mover.choose(states, rows, keys))
    states.results(rows)
