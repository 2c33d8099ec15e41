"""Compare two workers with one on the solo benchmark: `python -m benchmarks.workers`.

The program times whole `town benchmark` commands, including start-up, and needs two idle cores.
"""

import json
import subprocess
import sys
import time
from typing import Annotated, Any

import typer

from town_envs.arena.benchmark.solo import DEALS
from town_envs.arena.matches import GAMES_PER_CHUNK

TARGET = 1.7

_TOWN = [sys.executable, "-c", "from town_training.cli import main; main()"]


def timed(agent: str, deals: int, workers: int) -> tuple[float, dict[str, Any]]:
    arguments = ["benchmark", agent, "--deals", str(deals), "--workers", str(workers), "--json"]
    began = time.perf_counter()
    finished = subprocess.run([*_TOWN, *arguments], stdout=subprocess.PIPE, check=False)
    if finished.returncode:
        raise typer.Exit(finished.returncode)
    return time.perf_counter() - began, json.loads(finished.stdout)


def main(
    agent: str = "search:100",
    seconds: Annotated[float, typer.Option(min=0, help="The rough time for one worker.")] = 60,
) -> None:
    """Print the ratio of the speed of two workers to the speed of one worker."""
    _, trial = timed(agent, 20, 1)  # This also compiles whatever is not cached yet.
    step = 2 * GAMES_PER_CHUNK
    deals = min(DEALS, step * max(1, round(seconds / trial["seconds_per_game"] / step)))
    (one, alone), (two, shared) = timed(agent, deals, 1), timed(agent, deals, 2)
    if alone["scores"] != shared["scores"]:
        sys.exit("the scores differ between one worker and two")
    print(f"town benchmark {agent} --deals {deals}")
    print(f"one worker   {one:.1f} s\ntwo workers  {two:.1f} s, with the same scores")
    print(f"ratio        {one / two:.2f} ({'meets' if one / two >= TARGET else 'misses'} {TARGET})")


if __name__ == "__main__":
    typer.run(main)
