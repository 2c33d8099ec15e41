"""Measure what search adds to the `equivariant` baselines: `python -m benchmarks.raw_search`."""

from pathlib import Path
from typing import Any

import numpy as np

import town_envs
from benchmarks.speed.report import table
from town_envs.arena.intervals import mean_interval
from town_envs.arena.reports import with_interval
from town_envs.parallel.executor import open_executor

NETWORKS = Path(__file__).with_name("networks")
GAMES = {"town66_solo": 200, "town_builders": 204}


def row(game: str) -> list[str]:
    folder, sizes = NETWORKS / game / "equivariant", []
    expert: Any = town_envs.agents.make_agent(f"expert:64@{folder}")
    forward = expert.evaluator.forward

    def counted(ruleset: Any, observations: np.ndarray, masks: np.ndarray) -> Any:
        sizes.append(len(observations))
        return forward(ruleset, observations, masks)

    expert.evaluator.forward = counted
    alone, searched = (
        town_envs.evaluate(agent, games=GAMES[game], seed=3000, quiet=True)
        for agent in (folder, expert)
    )
    gains = np.subtract(searched.per_deal, alone.per_deal)
    gain = with_interval(gains.mean(), mean_interval(gains), "+.2f")
    return [f"`{game}`", f"{alone.mean:.2f}", f"{searched.mean:.2f}", gain, f"{np.mean(sizes):.0f}"]


if __name__ == "__main__":
    with open_executor(2) as executor:
        rows = executor.map(row, GAMES)
    header = ["game", "without search", "with `expert:64`", "gain [95%]", "positions per call"]
    print(table(header, rows))
