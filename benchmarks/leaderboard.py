"""Print leaderboards: `python -m benchmarks.leaderboard [--solo AGENT]... [--tables PATTERN]...`.

With `--solo`, the agent plays the first 2,000 solo deals, and its entry is stored in `entries/`.
With `--tables`, a pattern such as 'town66-2p* ppo*' chooses pairs of a multiplayer benchmark and an
agent to play again, and the results are stored in `tables.json`. Playing all pairs takes about half
an hour on one core.

Finally, the program prints the leaderboards in the same form as in
docs/reference/benchmarks.md, with a row for every entry in `entries/` that verifies.
"""

import fnmatch
import json
import re
import sys
import urllib.parse
from pathlib import Path
from typing import Annotated, Any

import typer

import town_envs
from benchmarks.speed.report import table
from town_envs.agents import BatchedAgent, make_agent
from town_envs.arena.benchmark.entries import Entry, MultiplayerEntry, SoloEntry, read_entry
from town_envs.arena.benchmark.suites import PANEL, SOLO, SUITES, Suite
from town_envs.arena.benchmark.verifying import verify
from town_envs.arena.reports import counted, with_interval
from town_envs.checks import InputError
from town_envs.parallel.executor import open_executor
from town_envs.system.files import write_atomically
from town_envs.system.progress import printable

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
    "equivariant-variants": "the observation with the rules",
    "equivariant": "the observation",
    "mlp": "the observation",
    "random-v0": "nothing",
}
_SUFFIXES = ".json", ".gz"


def agent_for(name: str, suite: Suite) -> BatchedAgent:
    """Make the agent called `name`. A baseline's name is the name of its folder in `networks/`."""
    folder = HERE / "networks" / suite.ruleset.game.name / name
    agent = make_agent(folder if folder.is_dir() else name)
    agent.name = name if folder.is_dir() else agent.name
    return agent


def verified_entries() -> tuple[dict[Path, Entry], list[str]]:
    """Return the entries that pass verification, and a message for each entry that fails."""
    entries, faults = {}, []
    for path in sorted(each for each in ENTRIES.glob("*") if each.suffix.lower() in _SUFFIXES):
        try:
            verdict = verify(entry := read_entry(path))
        except InputError as error:
            faults.append(str(error))
            continue
        if verdict.holds:
            entries[path] = entry
        else:
            faults.append(f"{path}: {verdict.failed[0]}")
    return entries, faults


def solo_leaderboard(entries: dict[Path, Entry]) -> str:
    rows = []
    for path, entry in sorted(entries.items(), key=lambda item: -item[1].mean):
        if isinstance(entry, SoloEntry):
            result = entry.summary()
            rows.append(
                [
                    _label(path, entry, usual_games=DEALS),
                    USES.get(entry.agent, ""),
                    with_interval(result.mean, result.ci95, ".2f"),
                    f"{result.share_30:.2%}",
                    f"{result.share_36:.2%}",
                ]
            )
    shares = "games with 30 or more", "games with all 36"
    return table(["entry", "uses", "mean tiles [95%]", *shares], rows)


def multiplayer_leaderboard(
    game: str, entries: dict[Path, Entry], variants: str | None = None
) -> str:
    """Make a game's leaderboard, with a row for each agent in `tables.json` and for each entry."""
    stored = _stored()
    suites = [
        one
        for one in SUITES.values()
        if (one.ruleset.game.name, one.ruleset.variants) == (game, variants)
    ]
    agents: list[tuple[str, str, list[Any]]] = [
        (f"`{name}`", uses, [stored.get(f"{suite.name} {name}") for suite in suites])
        for name, uses in USES.items()
        if any(f"{suite.name} {name}" in stored for suite in suites)
    ]
    for path, entry in entries.items():
        results = [entry.model_dump() if one.name == entry.benchmark else None for one in suites]
        if isinstance(entry, MultiplayerEntry) and any(results):
            label = _label(path, entry, entry.suite.deal_count * entry.suite.games_a_deal)
            declared = f"trained against the panel: {entry.trained_against_panel}"
            agents.append((f"{label}, {declared}", USES.get(entry.agent, ""), results))
    rows = []
    for label, uses, results in agents:
        smallest = next(filter(None, results))
        row = [label, uses, *map(_mean, results), _milliseconds(smallest)]
        rows.append((smallest["mean"], row))
    sizes = [f"{suite.ruleset.num_players} players" for suite in suites]
    return table(
        ["agent", "uses", *sizes, "ms per game"], [row for _, row in sorted(rows, reverse=True)]
    )


def _label(path: Path, entry: Entry, usual_games: int) -> str:
    """Return a Markdown link to the entry, with any departures from the benchmark's protocol.

    The entry's name is escaped, so that it is not read as Markdown.
    """
    name = printable(entry.agent).replace("`", "'").replace("|", "\\|")
    parts = [f"[`{name}`](../../benchmarks/entries/{urllib.parse.quote(path.name)})"]
    parts += [counted(entry.games, "game")] * (entry.games != usual_games)
    return ", ".join(parts + [f"seed {entry.seed}"] * (entry.seed != 0))


def _mean(result: dict[str, Any] | None) -> str:
    if result is None:
        return ""
    return f"{result['mean']:+.2f} ± {(result['ci95'][1] - result['ci95'][0]) / 2:.2f}"


def _milliseconds(result: dict[str, Any]) -> str:
    milliseconds = 1000 * result["seconds_per_game"]
    return f"{milliseconds:.{0 if milliseconds >= 10 else 1}f}"


def _stored() -> dict[str, Any]:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def _play(pair: str) -> dict[str, Any]:
    suite = SUITES[pair.split()[0]]
    agent = agent_for(pair.split()[1], suite)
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
    """Play the chosen benchmarks again, and print the leaderboards of all stored results."""
    for agent in [agent_for(name, SOLO) for name in solo or []]:
        file = ENTRIES / (re.sub(r"[^\w-]+", "-", agent.name) + ".json.gz")
        town_envs.benchmark(agent, deals=DEALS, workers=workers, entry=file)
    pairs = [f"{suite.name} {name}" for suite in SUITES.values() if suite.panel for name in USES]
    pairs = [pair for pair in pairs if not pair.endswith("-variants") or "-variants-" in pair]
    pairs = [pair for pair in pairs if any(fnmatch.fnmatch(pair, each) for each in tables or [])]
    with open_executor(workers) as executor:
        for index, result in executor.as_finished(_play, pairs, label="tables"):
            lines = sorted((_stored() | {pairs[index]: result}).items())
            text = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in lines)
            write_atomically(RESULTS, f"{{\n{text}\n}}\n".encode())
    entries, faults = verified_entries()
    multiplayer = [multiplayer_leaderboard(game, entries) for game in ("town66", "town_builders")]
    unseen_rules = multiplayer_leaderboard("town_builders", entries, "test")
    print(solo_leaderboard(entries), *multiplayer, unseen_rules, sep="\n\n")
    if faults:
        sys.exit("\n".join(["These were left out:", *map(printable, faults)]))


if __name__ == "__main__":
    typer.run(main)
