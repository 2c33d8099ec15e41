"""The leaderboards: `python -m benchmarks.leaderboard [--solo AGENT]... [--tables PATTERN]...`.

A solo agent plays the first 2,000 deals, and its entry is stored in `entries/`. A pattern such as
'town66-2p* ppo*' picks pairs of table benchmark and player, whose results go to `tables.json`; all
of them take about half an hour of one core. Then the tables of docs/benchmark.md are printed.
"""

import fnmatch
import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import town_envs
from benchmarks.speed.report import table
from town_envs.agents import BatchedAgent, make_agent
from town_envs.arena.benchmark.entries import read_entry
from town_envs.arena.benchmark.suites import PANEL, SOLO, SUITES, Suite
from town_envs.arena.benchmark.verifying import verify
from town_envs.arena.reports import with_interval
from town_envs.parallel.executor import open_executor
from town_envs.system.files import write_whole

HERE = Path(__file__).parent
ENTRIES, RESULTS = HERE / "entries", HERE / "tables.json"
DEALS, SEARCHED_GAMES = 2000, 360
USES = {
    "expert-v2": "move features, search",
    "expert-v1": "move features, search",
    "expert-v0": "move features, search",
    "search-v0": "a heuristic, search",
    "ppo-v1": "move features",
    "ppo-v0": "move features",
    "greedy-v0": "a heuristic",
    "equivariant": "the observation",
    "mlp": "the observation",
    "random-v0": "nothing",
}


def player(name: str, suite: Suite) -> BatchedAgent:
    """A baseline goes by the name of its folder in `networks/`."""
    folder = HERE / "networks" / suite.ruleset.game.name / name
    agent = make_agent(folder if folder.is_dir() else name)
    agent.name = name if folder.is_dir() else agent.name
    return agent


def leaderboard() -> str:
    entries = {path: read_entry(path) for path in sorted(ENTRIES.glob("*.json.gz"))}
    rows = []
    for path, entry in sorted(entries.items(), key=lambda item: -item[1].mean):
        if not (verdict := verify(entry)).holds:
            sys.exit(f"{path}\n{verdict}")
        if entry.games != DEALS:
            sys.exit(f"{path} has {entry.games} deals, not {DEALS}")
        result = entry.summary()
        rows.append(
            [
                f"[`{entry.agent}`](../benchmarks/entries/{path.name})",
                USES.get(entry.agent, ""),
                with_interval(result.mean, result.ci95, ".2f"),
                f"{result.share_30:.2%}",
                f"{result.share_36:.2%}",
            ]
        )
    return table(["entry", "uses", "mean tiles [95%]", "30 or more", "all 36"], rows)


def table_leaderboard(game: str) -> str:
    results, suites = _stored(), [one for one in SUITES.values() if one.ruleset.game.name == game]
    rows = []
    for name, uses in USES.items():
        own = [results[f"{suite.name} {name}"] for suite in suites]
        cells = [f"{one['mean']:+.2f} ± {(one['ci95'][1] - one['ci95'][0]) / 2:.2f}" for one in own]
        rows.append((own[0]["mean"], [f"`{name}`", uses, *cells, _milliseconds(own[0])]))
    sizes = [f"{suite.ruleset.num_players} players" for suite in suites]
    return table(
        ["player", "uses", *sizes, "ms a game"], [row for _, row in sorted(rows, reverse=True)]
    )


def _milliseconds(result: dict[str, Any]) -> str:
    milliseconds = 1000 * result["seconds_per_game"]
    return f"{milliseconds:.{0 if milliseconds >= 10 else 1}f}"


def _stored() -> dict[str, Any]:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def _play(pair: str) -> dict[str, Any]:
    suite = SUITES[pair.split()[0]]
    agent = player(pair.split()[1], suite)
    deals = SEARCHED_GAMES // suite.games_a_deal if agent.searches else None
    result = town_envs.benchmark(agent, suite.ruleset, deals=deals, quiet=True).to_dict()
    kept = "games", "mean", "ci95", "seconds_per_game", "settings", "version", "hardware"
    by_opponent = [round(one["mean"], 4) for one in result["by_opponent"]]
    return {key: result[key] for key in kept} | dict(zip(PANEL, by_opponent, strict=True))


def main(
    solo: Annotated[list[str] | None, typer.Option(metavar="AGENT")] = None,
    tables: Annotated[list[str] | None, typer.Option(metavar="PATTERN")] = None,
    workers: Annotated[int, typer.Option(min=1)] = 1,
) -> None:
    """Play these again, and print all that is stored."""
    for agent in [player(name, SOLO) for name in solo or []]:
        file = ENTRIES / (re.sub(r"[^\w-]+", "-", agent.name) + ".json.gz")
        town_envs.benchmark(agent, deals=DEALS, workers=workers, entry=file)
    pairs = [f"{suite.name} {name}" for suite in SUITES.values() if suite.panel for name in USES]
    pairs = [pair for pair in pairs if any(fnmatch.fnmatch(pair, each) for each in tables or [])]
    with open_executor(workers) as executor:
        for index, result in executor.as_finished(_play, pairs, label="tables"):
            lines = sorted((_stored() | {pairs[index]: result}).items())
            text = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in lines)
            write_whole(RESULTS, f"{{\n{text}\n}}\n".encode())
    print(leaderboard(), *map(table_leaderboard, ["town66", "town_builders"]), sep="\n\n")


if __name__ == "__main__":
    typer.run(main)
