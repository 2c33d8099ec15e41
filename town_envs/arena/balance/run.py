"""A study from its file to its report."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from town_envs.agents import make_agent
from town_envs.arena.balance.cache import Cache, write_whole
from town_envs.arena.balance.measuring import measured
from town_envs.arena.balance.results import Results, results_of
from town_envs.arena.balance.study import Resolver, Study
from town_envs.arena.balance.tables import Chunk, Table, joined
from town_envs.arena.executor import Executor, open_executor
from town_envs.core.checks import require
from town_envs.settings import find_config, read_settings


def run_study(
    study: str | Path | Mapping[str, Any],
    out: str | Path,
    overrides: Sequence[str] = (),
    *,
    cache: str | Path | None = None,
    workers: int = 1,
    cluster: str | None = None,
    quiet: bool = False,
    resolver: Resolver = lambda name, ruleset: make_agent(name),
) -> Results:
    """Play a study, write `results.json`, `report.html` and `plots/` in `out`; return the results.

    `study` is a file, a shipped study's name or a mapping. Finished games are kept in `cache`,
    by default `out/games`. `resolver` turns an agent's name into a player for a ruleset.
    """
    source = study if isinstance(study, Mapping) else find_config(study, "studies")
    settings = read_settings(source, Study, overrides, context=resolver)
    require("matplotlib", "balance", "a balance report")
    tables = {
        key: Table(
            ruleset,
            resolver(settings.agent, ruleset),
            resolver(settings.skill_against, ruleset),
            settings.seed,
        )
        for key, ruleset in settings.rulesets().items()
    }
    measures = {}
    with open_executor(workers, cluster, quiet=quiet) as executor:
        out = _writable_folder(out)
        cache = _writable_folder(out / "games" if cache is None else cache)
        for number, ((players, variant), table) in enumerate(tables.items(), 1):
            wanted = [Chunk(range(settings.games), contest=False)]
            if skill_deals := settings.skill_deals(players):
                wanted.append(Chunk(range(skill_deals), contest=True))
            label = f"{number}/{len(tables)} {variant}, {players} players"
            moves = _moves(table, wanted, Cache(cache, table), executor, label)
            measures[players, variant] = measured(table, moves)
    results = results_of(settings, tables, measures)
    _write(results, out)
    return results


def _writable_folder(path: str | Path) -> Path:
    folder = Path(os.path.expanduser(path))
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file, not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"cannot write in the folder {folder}")
    return folder


def _moves(
    table: Table, wanted: list[Chunk], cache: Cache, executor: Executor, label: str
) -> dict[Chunk, np.ndarray]:
    chunks = [chunk for whole in wanted for chunk in table.split(whole)]
    moves = cache.load(chunks)
    if missing := [chunk for chunk in chunks if chunk not in moves]:
        moves |= zip(missing, executor.map(table.play, missing, label=label), strict=True)
        cache.add(moves)
    return {whole: joined([moves[chunk] for chunk in table.split(whole)]) for whole in wanted}


def _write(results: Results, out: Path) -> None:
    from town_envs.arena.balance.plots import plot
    from town_envs.arena.balance.report import report

    text = json.dumps(results, indent=1, ensure_ascii=False, allow_nan=False)
    write_whole(out / "results.json", f"{text}\n".encode())
    plots = {key: plot(results, key) for key in results["measures"]}
    write_whole(out / "report.html", report(results, plots).encode())
    folder = _writable_folder(out / "plots")
    for key, svg in plots.items():
        write_whole(folder / f"{key}.svg", svg)
