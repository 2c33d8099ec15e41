"""The leaderboard: `python -m benchmarks.leaderboard [AGENT...]`.

Each agent named plays the benchmark's first 2,000 deals, and its entry is stored in `entries/`.
Then every stored entry is verified, and the table of docs/benchmark.md is printed.
"""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

import town_envs
from benchmarks.speed.report import table
from town_envs.agents import make_agent
from town_envs.arena.benchmark.entries import read_entry, verify
from town_envs.arena.reports import with_interval

DEALS = 2000
ENTRIES = Path(__file__).with_name("entries")


def leaderboard() -> str:
    entries = {path: read_entry(path) for path in sorted(ENTRIES.glob("*.json.gz"))}
    rows = []
    for path, entry in sorted(entries.items(), key=lambda item: -item[1].mean):
        if not (verdict := verify(entry)).holds:
            sys.exit(f"{path}\n{verdict}")
        if entry.games != DEALS:
            sys.exit(f"{path} has {entry.games} deals, not {DEALS}")
        result, milliseconds = entry.summary(), 1000 * entry.seconds_per_game
        rows.append(
            [
                f"[`{entry.agent}`](../benchmarks/entries/{path.name})",
                with_interval(result.mean, result.ci95, ".2f"),
                f"{result.share_30:.2%}",
                f"{result.share_36:.2%}",
                f"{milliseconds:,.{0 if milliseconds >= 10 else 2}f} ms",
            ]
        )
    return table(["entry", "mean tiles [95%]", "30 or more", "all 36", "time a game"], rows)


def main(
    agents: Annotated[list[str] | None, typer.Argument(metavar="[AGENT]...")] = None,
    workers: Annotated[int, typer.Option(min=1)] = 1,
) -> None:
    """Make the entries of these agents again, and print the table of all stored entries."""
    for agent in [make_agent(name) for name in agents or []]:
        file = ENTRIES / (re.sub(r"[^\w-]+", "-", agent.name) + ".json.gz")
        town_envs.benchmark(agent, deals=DEALS, workers=workers, entry=file)
    print(leaderboard())


if __name__ == "__main__":
    typer.run(main)
