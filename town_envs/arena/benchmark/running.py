"""`benchmark`: playing a suite, and saving the entry."""

import gzip
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from town_envs.agents import BatchedAgent, as_agent, make_agent
from town_envs.agents.registry import is_built_in, pinned
from town_envs.arena.benchmark import solo, tables
from town_envs.arena.benchmark.suites import PANEL, SOLO, Suite, suite_for
from town_envs.arena.evaluation.rotation import table_for
from town_envs.arena.outputs import UnsavedError, writable_file
from town_envs.arena.reports import Report
from town_envs.checks import InputError, flag, whole_number
from town_envs.core.game import Ruleset
from town_envs.parallel.executor import open_executor
from town_envs.system.files import write_whole
from town_envs.system.progress import tell
from town_envs.system.signals import deferred_signals


def benchmark(
    player: object,
    game: str | Ruleset | None = None,
    *,
    num_players: int | None = None,
    history: int | None = None,
    deals: int | None = None,
    seed: int = 0,
    sample: bool = False,
    trained_against_panel: bool | None = None,
    entry: str | os.PathLike[str] | None = None,
    workers: int = 1,
    cluster: str | None = None,
    quiet: bool = False,
) -> Any:
    """Play a benchmark's first `deals` deals. `seed` changes the players' chance, not the deals.

    With no `game` it is that of a trained player, or else solo. Players are as in `evaluate`.
    `entry` is a file for the result with every move, which `town verify` checks.
    """
    agent, seed = as_agent(player, sample=sample), whole_number("seed", seed, 0)
    suite = _suite(agent, game, num_players, history)
    count = suite.deal_count if deals is None else whole_number("deals", deals, 1, suite.deal_count)
    agent.check(suite.ruleset)
    facts: dict[str, Any] = {"settings": agent.settings(suite.ruleset)}
    if suite.panel:
        facts["against_settings"] = [
            make_agent(name).settings(suite.ruleset) for name in suite.panel
        ]
        facts["trained_against_panel"] = _declared(agent, trained_against_panel)
    path = None if entry is None else writable_file("entry", entry)
    with open_executor(workers, cluster, quiet=quiet) as executor:
        parts = executor.map(
            lambda chunk: suite.play(agent, suite.deals(chunk, seed)),
            suite.chunks(count),
            label=agent.name,
        )
    scores, moves, seconds, machines, forced_moves = zip(*parts, strict=True)
    result = summarise(suite, agent.name, np.concatenate(scores), sum(seconds), seed)
    hardware = "; ".join(sorted(set(machines)))
    result = replace(result, **facts, hardware=hardware, forced_moves=sum(forced_moves))
    if path is not None:
        with deferred_signals():
            _save_entry(path, result, [game for part in moves for game in part])
            tell(f"saved the entry in {path}", quiet=quiet)
    return result


def summarise(suite: Suite, name: str, scores: np.ndarray, seconds: float, seed: int) -> Any:
    if suite.panel:
        return tables.summarise(suite, name, scores, seconds, seed)
    return solo.summarise(name, scores, seconds, seed)


def _suite(agent: BatchedAgent, game: Any, num_players: int | None, history: int | None) -> Suite:
    if game is None and agent.trained_on is None:
        if num_players not in (None, 1):
            raise InputError("with no game the benchmark is solo's: name a game for a table")
        game = SOLO.ruleset
    ruleset = table_for([agent], game, {})
    if num_players not in (None, ruleset.num_players):
        ruleset = ruleset.changed(num_players=num_players)
    own = getattr(ruleset.options, "history", 0)
    return suite_for(ruleset).with_history(own if history is None else history)


def _declared(agent: BatchedAgent, claim: bool | None) -> tables.Declaration:
    """What a checkpoint or a built-in name tells comes before the entrant's word."""
    is_ours = is_built_in(agent.name) and "@" not in agent.name
    met, known = [agent.name] if is_ours else agent.trained_with, None
    # Every built-in player but `random` was tuned or trained against `greedy`.
    if met and any(is_built_in(each) and pinned(each) != "random-v0" for each in met):
        known = True
    elif met is not None and set(met) <= {"self", "past", "random-v0"}:
        known = False
    if claim is not None and not flag("trained_against_panel", claim) and known:
        raise InputError(
            f"{agent.name} did train with one of {', '.join(PANEL)}, or a player built on them"
        )
    answer = known if claim is None else claim
    return "unstated" if answer is None else "yes" if answer else "no"


def _save_entry(path: Path, result: Report, moves: list[list[int]]) -> None:
    content = (
        json.dumps(result.to_dict() | {"moves": moves}, separators=(",", ":")).encode() + b"\n"
    )
    try:
        write_whole(path, gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)
    except OSError as error:
        raise UnsavedError.after(result, f"the entry was not saved: {error}") from None
