"""`run_study`, which reads a balance study, plays its games and writes its report."""

import functools
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from town_envs.agents import BatchedAgent, as_agent
from town_envs.arena.balance.cache import Cache
from town_envs.arena.balance.fairness import Round, screened, unfairness
from town_envs.arena.balance.matchups import Chunk, Matchup, joined
from town_envs.arena.balance.measuring import measured
from town_envs.arena.balance.results import results_of
from town_envs.arena.balance.study import Resolver, Study
from town_envs.arena.balance.wording import Results
from town_envs.checks import require
from town_envs.core.measures import Measure
from town_envs.parallel.executor import Executor, open_executor
from town_envs.settings import find_config, read_settings
from town_envs.system.signals import deferred_signals


def run_study(
    study: str | Path | Mapping[str, Any],
    out: str | Path,
    overrides: Sequence[str] = (),
    *,
    cache: str | Path | None = None,
    workers: int = 1,
    cluster: str | None = None,
    quiet: bool = False,
    resolver: Resolver | None = None,
) -> Results:
    """Run a balance study, which compares variants of a game's rules on the same deals.

    This function does the same as the command `town balance`, and needs the extra `balance`.

    Args:
        study: The study's YAML file, the name of a shipped study, or a dict with the study's keys.
        out: The folder in which `results.json`, `report.html` and `plots/` are written.
        overrides: Changes to the study's keys, each written as `"KEY=VALUE"`.
        cache: The folder that stores finished games, so that a later study does not play them
            again. By default it is the folder `games` inside `out`.
        workers: The number of processes that play the games on this machine.
        cluster: The address of a Dask scheduler that plays the games, as in `evaluate`.
        quiet: Whether to hide the progress messages on standard error.
        resolver: A function `(name, ruleset)` that returns the agent for a name in the study. By
            default the names are those that `make_agent` accepts.

    Returns:
        The contents of `results.json`, as a dict.

    Raises:
        ValueError: If the study cannot be found, or if a key has a wrong value.
        OSError: If a folder cannot be written.
    """
    resolve = resolver or once_for_each_name(as_agent)
    source = study if isinstance(study, Mapping) else find_config(study, "studies")
    settings = read_settings(source, Study, overrides, context=resolve)
    require("matplotlib", "balance", "a balance report")
    matchups = {
        key: Matchup(
            ruleset,
            resolve(settings.agent, ruleset),
            resolve(settings.skill_against, ruleset),
            settings.seed,
        )
        for key, ruleset in settings.rulesets().items()
    }
    measures = {}
    with open_executor(workers, cluster, quiet=quiet) as executor:
        out = _writable_folder(out)
        cache = _writable_folder(out / "games" if cache is None else cache)
        measure = _StudyRunner(cache, executor).measure
        rounds = _screen(settings, matchups, measure)
        if rounds:
            finalists = {*rounds[-1].kept, *map(settings.reference_of, rounds[-1].kept)}
            matchups = {key: matchup for key, matchup in matchups.items() if key[1] in finalists}
        for number, ((players, variant), matchup) in enumerate(matchups.items(), 1):
            wanted = [Chunk(range(settings.games), contest=False)]
            if skill_deals := settings.skill_deals(players):
                wanted.append(Chunk(range(skill_deals), contest=True))
            label = f"{number}/{len(matchups)} {variant}, {players} players"
            measures[players, variant] = measure(matchup, wanted, label)
    results = results_of(settings, matchups, measures, rounds)
    _write(results, out)
    return results


def once_for_each_name(agent_named: Callable[[str], BatchedAgent]) -> Resolver:
    """Return a resolver that loads each agent only once.

    All the matchups then use the same weights, even if the agent's run is still training.
    """
    once = functools.cache(agent_named)
    return lambda name, ruleset: once(name)


def _screen(
    study: Study,
    matchups: dict[tuple[int, str], Matchup],
    measure: Callable[[Matchup, list[Chunk], str], dict[str, Measure]],
) -> list[Round]:
    @functools.cache
    def unfairness_of(variant: str, games: int) -> float:
        wanted = [Chunk(range(games), contest=False, screening=True)]
        return max(
            unfairness(measure(matchup, wanted, f"screening {name}, {players} players")).value
            for (players, name), matchup in matchups.items()
            if name == variant
        )

    variants = list(dict.fromkeys(variant for _, variant in matchups))
    return screened(variants, study.shortlist or len(variants), study.games, unfairness_of)


def _writable_folder(path: str | Path) -> Path:
    folder = Path(os.path.expanduser(path))
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file, not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"cannot write in the folder {folder}")
    return folder


class _StudyRunner:
    """Measures matchups, and plays only the games that are not in the cache yet."""

    def __init__(self, cache: Path, executor: Executor) -> None:
        self._cache, self._executor, self._series = cache, executor, itertools.count()

    def measure(self, matchup: Matchup, wanted: list[Chunk], label: str) -> dict[str, Measure]:
        parts = {whole: matchup.split(whole) for whole in wanted}
        moves = self._moves(matchup, list(itertools.chain(*parts.values())), label)
        return measured(
            matchup, {whole: joined([moves[chunk] for chunk in parts[whole]]) for whole in wanted}
        )

    def _moves(self, matchup: Matchup, chunks: list[Chunk], label: str) -> dict[Chunk, np.ndarray]:
        cache = Cache(self._cache, matchup)
        moves = cache.load(chunks)
        if missing := [chunk for chunk in chunks if chunk not in moves]:
            play = functools.partial(matchup.play, series=next(self._series))
            try:
                for index, played in self._executor.as_finished(play, missing, label=label):
                    moves[missing[index]] = played
            finally:
                if any(chunk in moves for chunk in missing):
                    with deferred_signals():
                        cache.add(moves)
        return moves


def _write(results: Results, out: Path) -> None:
    from town_envs.arena.balance.publishing import publish  # This import needs Matplotlib.

    publish(results, out, _writable_folder(out / "plots"))
