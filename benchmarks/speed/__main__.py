"""Measure speed and print the tables. A full run writes them into docs/reference/performance.md."""

import argparse
import os
import sys
import time
from pathlib import Path

from benchmarks.speed import calls, growth, report, speeds, startup
from benchmarks.speed.plan import GAMES, Plan
from benchmarks.speed.worker import ROOT

PAGE = ROOT / "docs" / "reference" / "performance.md"
PARTS = {
    "single": speeds.single_environments,
    "batch": speeds.batches,
    "search": speeds.searching,
    "vector": speeds.vector_environments,
    "calls": calls.calls,
    "growth": growth.growth,
    "memory": growth.memory,
    "startup": startup.startup,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="parts to run")
    parser.add_argument("--game", choices=GAMES, help="one game only; writes nothing")
    parser.add_argument("--quick", action="store_true", help="short and rough; writes nothing")
    parser.add_argument("--no-write", action="store_true", help="leave the docs as they are")
    peers = ROOT / ".venv-bench" / "bin" / "python"
    parser.add_argument("--peers", type=Path, default=peers, help="the peers' Python")
    asked = parser.parse_args()
    if {"single", "batch", "calls"} & set(asked.only) and not asked.peers.exists():
        parser.error(f"there is no {asked.peers}; `make bench` installs the peers")
    if os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0":
        parser.error("unset NUMBA_BOUNDSCHECK: it slows the compiled code")

    writes = not (asked.quick or asked.game or asked.no_write)
    games = (asked.game,) if asked.game else tuple(GAMES)
    plan = Plan(asked.peers.absolute(), games)
    print(machine := report.machine())
    for part in asked.only:
        start = time.perf_counter()
        text = PARTS[part](plan.quick() if asked.quick else plan)
        print(f"\n## {part}\n\n{text}", flush=True)
        print(f"({part} took {time.perf_counter() - start:.0f} s)", file=sys.stderr)
        if writes:
            report.publish(PAGE, part, text)
            report.publish(PAGE, "machine", machine)


if __name__ == "__main__":
    main()
