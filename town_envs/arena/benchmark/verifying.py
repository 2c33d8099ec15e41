"""`verify`: checking a benchmark entry, and the player behind it."""

import json
import secrets
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from town_envs.agents import BatchedAgent, make_agent
from town_envs.agents.registry import is_built_in
from town_envs.arena.benchmark.entries import Entry
from town_envs.arena.benchmark.replaying import Check, figures_follow, game_name, replayed
from town_envs.arena.benchmark.suites import Games
from town_envs.arena.intervals import Spread, spread_interval
from town_envs.arena.reports import Report, counted, with_interval
from town_envs.checks import shown, whole_number
from town_envs.parallel.executor import Executor, open_executor

SAMPLED_GAMES = 20  # at least
SECONDS_TO_REPLAY = 60
# How often a sound entry fails on fresh deals by bad luck.
FALSE_ALARMS = 0.001


@dataclass(frozen=True)
class Verdict(Report):
    agent: str
    holds: bool
    passed: list[str]
    failed: list[str]
    settings: dict[str, Any]

    def __str__(self) -> str:
        lines = [f"ok      {finding}" for finding in self.passed]
        lines += [f"FAILED  {finding}" for finding in self.failed]
        outcome = "holds" if self.holds else "does not hold"
        return "\n".join([*lines, "", f"The entry for {shown(self.agent)} {outcome}."])


def verify(
    entry: Entry,
    agent: BatchedAgent | None = None,
    *,
    deals: int | None = None,
    seed: int | None = None,
    workers: int = 1,
    cluster: str | None = None,
    quiet: bool = False,
) -> Verdict:
    """Replay the entry; with `agent`, see too whether that plays so, here and on fresh `deals`.

    `seed` picks the sample and the fresh deals. Left out, it is one that no entrant could foresee.
    """
    suite = entry.suite
    deals = whole_number(
        "deals", (100 if suite.panel else 300) if deals is None else deals, 2, 10_000
    )
    seed = secrets.randbelow(10**9) if seed is None else whole_number("seed", seed, 0)
    if agent is not None:
        agent.check(suite.ruleset)
    checks = [replayed(entry)]
    if checks[0].holds:
        checks.append(figures_follow(entry))
    if checks[0].holds and agent is not None:
        checks += _same_name(entry, agent), _same_settings(entry, agent)
        with open_executor(workers, cluster, quiet=quiet) as executor:
            checks.append(_same_decisions(entry, agent, seed, executor))
            checks.append(_as_good_afresh(entry, agent, deals, seed, executor))
    failed = [check.finding for check in checks if not check.holds]
    passed = [check.finding for check in checks if check.holds]
    return Verdict(entry.agent, not failed, passed, failed, entry.settings)


def _same_name(entry: Entry, agent: BatchedAgent) -> Check:
    """A built-in player is known by its name. Any other's may be a path on the entrant's disk."""
    claimed, own = (name.partition("@")[0] for name in (entry.agent, agent.name))
    if is_built_in(claimed) and "@" not in entry.agent:
        try:
            named = make_agent(claimed, sample=entry.settings.get("sample") is True)
            holds = named.identity(entry.suite.ruleset) == agent.identity(entry.suite.ruleset)
        except ValueError:
            holds = False
    elif is_built_in(claimed) or (is_built_in(own) and "weights_sha256" not in entry.settings):
        holds = claimed == own
    else:
        return Check(True, f"the name {shown(entry.agent)} claims no built-in player")
    return Check(holds, f"{agent.name} is {'not ' * (not holds)}the entry's {shown(entry.agent)}")


def _same_settings(entry: Entry, agent: BatchedAgent) -> Check:
    settings = agent.settings(entry.suite.ruleset)
    for key in {**entry.settings, **settings}:
        if settings.get(key) != entry.settings.get(key):
            ours, theirs = (json.dumps(each.get(key)) for each in (settings, entry.settings))
            return Check(False, f"{shown(key)} is {theirs} in the entry and {ours} in {agent.name}")
    return Check(True, f"{agent.name} has the entry's settings")


def _same_decisions(entry: Entry, agent: BatchedAgent, seed: int, executor: Executor) -> Check:
    again, machine = _played_again(entry, agent, seed, executor)
    departing = sorted(game for game, moves in again.items() if moves != entry.moves[game])
    unit = "game" if entry.suite.panel else "deal"
    sampled = counted(len(again), unit if len(again) == len(entry.moves) else f"sampled {unit}")
    if not departing:
        return Check(True, f"{agent.name} makes the same decisions on {sampled}")
    pairs = enumerate(zip(again[departing[0]], entry.moves[departing[0]], strict=False), 1)
    turn, (ours, theirs) = next(pair for pair in pairs if pair[1][0] != pair[1][1])
    finding = (
        f"{agent.name} plays otherwise on {len(departing)} of {sampled}, first at "
        f"{game_name(entry.suite, departing[0])}, move {turn}: action {ours}, not {theirs}"
    )
    if machine != entry.hardware:
        finding += f" (the entry's {shown(entry.hardware)} may round differently)"
    return Check(False, finding)


def _played_again(
    entry: Entry, agent: BatchedAgent, seed: int, executor: Executor
) -> tuple[dict[int, list[int]], str]:
    """The moves of as many games as the time allows, in random order; and the hardware."""
    suite, chance = entry.suite, np.random.default_rng(seed)
    each, count = suite.games_a_deal, len(entry.moves) // suite.games_a_deal

    def games_of(deals: Any) -> list[int]:
        return [each * deal + game for deal in deals for game in range(each)]

    def play(deals: Any) -> Games:
        script = [entry.moves[game] for game in games_of(deals)]
        return suite.play(agent, suite.deals(deals, entry.seed), script)

    # A function's chance is seeded for a whole chunk, and a network's rounding follows its batch.
    by_chunk = agent.sees_many_games
    order: list[Any] = suite.chunks(count) if by_chunk else [[deal] for deal in range(count)]
    waiting = [order[index] for index in chance.permutation(len(order))]
    again: dict[int, list[int]] = {}
    began, size = time.monotonic(), 1 if by_chunk else -(-SAMPLED_GAMES // each)
    while size and waiting:
        sample, waiting, round_began = waiting[:size], waiting[size:], time.monotonic()
        if not by_chunk:
            deals = [deal for (deal,) in sample]
            sample = [
                deals[first::SAMPLED_GAMES] for first in range(min(len(deals), SAMPLED_GAMES))
            ]
        parts = executor.map(play, sample, label="replay")
        for deals, part in zip(sample, parts, strict=True):
            again |= zip(games_of(deals), part.moves, strict=True)
        now = time.monotonic()
        affordable = size * max(began + SECONDS_TO_REPLAY - now, 0) / max(now - round_began, 1e-6)
        size = int(min(8 * size, affordable))
    return again, parts[0].hardware


def _as_good_afresh(
    entry: Entry, agent: BatchedAgent, deals: int, seed: int, executor: Executor
) -> Check:
    suite = entry.suite
    parts = executor.map(
        lambda chunk: suite.play(agent, suite.fresh_deals(chunk, seed)).scores,
        suite.chunks(deals),
        label="fresh deals",
    )
    fresh, claimed = (
        scores.reshape(-1, suite.games_a_deal).mean(axis=1)
        for scores in (np.concatenate(parts), np.array(entry.scores))
    )
    gain, spreads = float(fresh.mean()) - entry.mean, [Spread.of(fresh), Spread.of(claimed)]
    finding = (
        f"on {counted(deals, 'fresh deal')} (seed {seed}) it scores {fresh.mean():.2f}, "
        f"{with_interval(gain, spread_interval(gain, spreads), '+.2f')} from the entry"
    )
    return Check(spread_interval(gain, spreads, tail=FALSE_ALARMS)[1] >= 0, finding)
