"""`benchmark`, which plays a benchmark's games and saves the entry."""

import gzip
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from town_envs.agents import BatchedAgent, as_agent, make_agent
from town_envs.arena.benchmark import multiplayer, solo
from town_envs.arena.benchmark.suites import (
    PANEL,
    SOLO,
    Games,
    Suite,
    own_history,
    suite_for,
    trained_on_its_variants,
    trained_with_panel,
)
from town_envs.arena.benchmark.unfinished import SavedGames, Unfinished, play_on
from town_envs.arena.evaluation.rotation import ruleset_for, wide_enough
from town_envs.arena.outputs import UnsavedError, writable_file
from town_envs.arena.reports import Report
from town_envs.checks import InputError, flag, whole_number
from town_envs.core.game import Ruleset
from town_envs.parallel.executor import Executor, open_executor
from town_envs.system.files import write_atomically
from town_envs.system.progress import tell
from town_envs.system.signals import deferred_signals


def benchmark(
    player: object,
    game: str | Ruleset | None = None,
    *,
    num_players: int | None = None,
    history: int | None = None,
    variants: str | None = None,
    observe_rules: bool | None = None,
    deals: int | None = None,
    seed: int = 0,
    sample: bool = False,
    trained_against_panel: bool | None = None,
    entry: str | os.PathLike[str] | None = None,
    workers: int = 1,
    cluster: str | None = None,
    quiet: bool = False,
) -> solo.Benchmark | multiplayer.MultiplayerBenchmark:
    """Measure an agent on a benchmark's fixed deals.

    The solo benchmark has 10,000 deals, and its score is the mean number of tiles placed. A
    multiplayer benchmark has 10,800 games, and its score is the mean reward. In a multiplayer
    benchmark, the agent plays each deal from every seat against each opponent of a fixed panel:
    `greedy-v0`, `ppo-v0` and `ppo-v1`. The games have the default rules, unless you pass
    `variants`.

    Do not train or tune an agent on the benchmark's deals. Use `evaluate` for tuning.

    Args:
        player: The agent, in any form that `evaluate` accepts.
        game: The game's name or id. By default it is the game that the agent was trained on. For an
            agent that was not trained, the default is TOWN66 solo.
        num_players: The number of players. By default it is the number that the agent was trained
            with, or else the game's default.
        history: The value of TOWN66's option `history`, for an agent that needs the latest moves in
            its observation. A checkpoint supplies its own value.
        variants: `"test"` for Town Builders' generalisation benchmark, in which each deal draws its
            rules from the split `test`.
        observe_rules: The value of Town Builders' option `observe_rules`. By default it is true
            only for a network that needs the longer observation.
        deals: The number of deals to play, starting from the first deal. By default all the deals
            are played.
        seed: A non-negative integer that determines the agents' random choices. The seed does not
            change the deals.
        sample: Whether a network samples its moves, instead of playing the most likely move.
        trained_against_panel: Your statement of whether the agent was trained against the panel's
            agents. With `None`, the answer is taken from the checkpoint if the checkpoint records
            it, and is `"unstated"` otherwise. The solo benchmark ignores this argument.
        entry: A file for the benchmark entry, which holds the result and every move, and which
            `town verify` can check. If the name ends in `.gz`, the file is compressed. During play,
            the games are saved in a folder beside the file, so that the same call continues after
            an interruption.
        workers: The number of processes that play the games on this machine.
        cluster: The address of a Dask scheduler that plays the games, as in `evaluate`.
        quiet: Whether to hide the progress messages on standard error.

    Returns:
        The result. The solo benchmark and the multiplayer benchmarks have different result classes,
        and both classes have `mean`, `ci95`, `scores` and `to_dict()`.

    Raises:
        ValueError: If the agent or the game is unknown, if the game has no benchmark, if `history`
            or `trained_against_panel` contradicts what is known about the agent, if the agent was
            trained on the benchmark's variants, or if the agent chooses an illegal action.
        OSError: If the entry cannot be written. If the games were finished, the error's attribute
            `result` holds the result.

    Example:
        >>> import town_envs
        >>> result = town_envs.benchmark("greedy", deals=10, quiet=True)
        >>> result.benchmark, result.games
        ('town66_solo-benchmark-v0', 10)
    """
    agent, seed = as_agent(player, sample=sample), whole_number("seed", seed, 0)
    suite = _suite(agent, game, num_players, history, variants, observe_rules)
    count = suite.deal_count if deals is None else whole_number("deals", deals, 1, suite.deal_count)
    agent.check(suite.ruleset)
    facts: dict[str, Any] = {"settings": agent.settings(suite.ruleset)}
    if suite.panel:
        facts["against_settings"] = [
            make_agent(name).settings(suite.ruleset) for name in suite.panel
        ]
        facts["trained_against_panel"] = _declared(agent, suite.ruleset, trained_against_panel)
    path = None if entry is None else writable_file("entry", entry)
    # If the entry is a pipe or a device, there is no folder in which to save unfinished games.
    keeps_games = path is not None and (path.is_file() or not path.exists())
    unfinished = Unfinished(path, suite, agent, seed, count) if path and keeps_games else None
    try:
        with open_executor(workers, cluster, quiet=quiet) as executor:
            parts = _played(suite, agent, count, seed, executor, unfinished, cluster, quiet)
    except BaseException:
        if unfinished and unfinished.folder.exists():
            kept = f"kept the games so far in {unfinished.folder}: the same command continues"
            tell(kept, quiet=quiet)
        raise
    scores, moves, seconds, machines, forced_moves = zip(*parts, strict=True)
    result = summarise(suite, agent.name, np.concatenate(scores), sum(seconds), seed)
    hardware = "; ".join(sorted(set(machines)))
    result = replace(result, **facts, hardware=hardware, forced_moves=sum(forced_moves))
    if path is not None:
        with deferred_signals():
            _save_entry(path, result, [game for part in moves for game in part])
            if unfinished:
                unfinished.discard()
            tell(f"saved the entry in {path}", quiet=quiet)
    return result


def _played(
    suite: Suite,
    agent: BatchedAgent,
    count: int,
    seed: int,
    executor: Executor,
    unfinished: Unfinished | None,
    cluster: str | None,
    quiet: bool,
) -> list[Games]:
    """Return the games of each chunk. Saved games are reused, and the others are played now."""
    chunks = suite.chunks(count)
    kept = unfinished.load(chunks, quiet=quiet) if unfinished else {}
    done = {chunk: part.games() for chunk, part in kept.items() if part.scores is not None}
    remaining = [chunk for chunk in chunks if chunk not in done]
    # A cluster's workers cannot write to this machine's disk, so only finished chunks are saved.
    files = {chunk: unfinished.file(chunk) for chunk in remaining if unfinished and cluster is None}
    tasks = [(chunk, seed, kept.get(chunk), files.get(chunk)) for chunk in remaining]
    for index, games in executor.as_finished(
        lambda task: play_on(suite, agent, *task), tasks, label=agent.name
    ):
        done[remaining[index]] = games
        if unfinished:
            SavedGames.of(games).save(unfinished.file(remaining[index]))
    return [done[chunk] for chunk in chunks]


def summarise(suite: Suite, name: str, scores: np.ndarray, seconds: float, seed: int) -> Any:
    if suite.panel:
        return multiplayer.summarise(suite, name, scores, seconds, seed)
    return solo.summarise(name, scores, seconds, seed)


def _suite(
    agent: BatchedAgent,
    game: Any,
    num_players: int | None,
    history: int | None,
    variants: str | None,
    observe_rules: bool | None,
) -> Suite:
    if game is None and agent.trained_on is None:
        if num_players not in (None, 1):
            raise InputError(
                "the default benchmark is solo: name a game for a multiplayer benchmark"
            )
        game = SOLO.ruleset
    ruleset = ruleset_for([agent], game, {})
    asked = game if isinstance(game, Ruleset) else ruleset.game.ruleset()
    if num_players not in (None, ruleset.num_players):
        ruleset = ruleset.changed(num_players=num_players)
    own = own_history(agent, ruleset)
    if own is not None and history not in (None, own):
        raise InputError(f"{agent.name} was trained with history {own}: leave the option out")
    given = getattr(ruleset.options, "history", 0) if history is None else history
    suite = suite_for(ruleset, asked.variants if variants is None else variants)
    if trained_on_its_variants(agent, suite):
        raise InputError(
            f"{agent.name} was trained on variants of {suite.name}, which must be unseen"
        )
    if observe_rules is None:
        observe_rules = asked.observes_rules or wide_enough(suite.ruleset, [agent]).observes_rules
    return suite.with_view(given if own is None else own, flag("observe_rules", observe_rules))


def _declared(agent: BatchedAgent, ruleset: Ruleset, claim: bool | None) -> multiplayer.Declaration:
    """Decide the value of `trained_against_panel`.

    The user may not answer "no" if a checkpoint or a built-in name shows that the answer is "yes".
    """
    known = trained_with_panel(agent.name, agent.settings(ruleset), agent.trained_with, ruleset)
    if claim is not None and not flag("trained_against_panel", claim) and known:
        raise InputError(
            f"{agent.name} did train with one of {', '.join(PANEL)}, or an agent based on them"
        )
    answer = known if claim is None else claim
    return "unstated" if answer is None else "yes" if answer else "no"


def _save_entry(path: Path, result: Report, moves: list[list[int]]) -> None:
    content = (
        json.dumps(result.to_dict() | {"moves": moves}, separators=(",", ":")).encode() + b"\n"
    )
    try:
        write_atomically(path, gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)
    except OSError as error:
        raise UnsavedError.after(result, f"the entry was not saved: {error}") from None
