"""`verify`: checking a benchmark entry's moves, its figures, and the player behind them."""

import gzip
import json
import secrets
import time
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from town_envs.agents import BatchedAgent, make_agent
from town_envs.agents.registry import is_built_in
from town_envs.agents.user_players import FunctionPlayer
from town_envs.arena.benchmark.solo import (
    DEALS,
    NAME,
    RULESET,
    Benchmark,
    benchmark_deals,
    play_solo,
    summarise,
)
from town_envs.arena.intervals import Spread, mean_interval, spread_interval
from town_envs.arena.matches import chunks_of, seeded_deals
from town_envs.arena.reports import FORMAT, Report, counted, with_interval
from town_envs.checks import InputError, shown, whole_number
from town_envs.core.state import NOBODY
from town_envs.core.states import States
from town_envs.parallel.executor import Executor, open_executor
from town_envs.system.json_files import read_json, validated

MOST_BYTES = 20_000_000
SAMPLED_DEALS = 20  # at least
SECONDS_TO_REPLAY = 60
# How often a sound entry fails on fresh deals by bad luck.
FALSE_ALARMS = 0.001

_FIGURES = (
    "mean",
    "ci95",
    "share_30",
    "share_30_ci95",
    "share_36",
    "share_36_ci95",
    "distribution",
)

_Ends: TypeAlias = list[float | None]


class Entry(BaseModel):
    """What a file claims."""

    model_config = ConfigDict(strict=True, frozen=True)

    benchmark: str
    agent: str
    seed: int = Field(ge=0)
    games: int
    mean: float
    ci95: _Ends
    share_30: float
    share_30_ci95: _Ends
    share_36: float
    share_36_ci95: _Ends
    seconds_per_game: float
    distribution: list[int]
    scores: list[int]
    settings: dict[str, Any]
    version: str
    hardware: str
    moves: list[list[int]] = Field(min_length=1, max_length=DEALS)

    def summary(self) -> Benchmark:
        """The figures that its scores give."""
        seconds = self.seconds_per_game * len(self.scores)
        return summarise(self.agent, np.array(self.scores), seconds, self.seed)


class Check(NamedTuple):
    holds: bool
    finding: str


@dataclass(frozen=True)
class Verdict(Report):
    agent: str
    holds: bool
    passed: list[str]
    failed: list[str]

    def __str__(self) -> str:
        lines = [f"ok      {finding}" for finding in self.passed]
        lines += [f"FAILED  {finding}" for finding in self.failed]
        outcome = "holds" if self.holds else "does not hold"
        return "\n".join([*lines, "", f"The entry for {shown(self.agent)} {outcome}."])


def read_entry(path: Path) -> Entry:
    try:
        with path.open("rb") as file:
            content: Any = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            fields = read_json(content, "an entry", MOST_BYTES, "format", FORMAT)
        if "moves" not in fields or "benchmark" not in fields:
            raise InputError("not an entry: town benchmark PLAYER --entry FILE writes one")
        if fields["benchmark"] != NAME:
            raise InputError(f"an entry for {shown(fields['benchmark'])}, not for {NAME}")
        return validated(Entry, fields)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: damaged or cut short ({error})") from None


def verify(
    entry: Entry,
    agent: BatchedAgent | None = None,
    *,
    deals: int = 300,
    seed: int | None = None,
    workers: int = 1,
    cluster: str | None = None,
    quiet: bool = False,
) -> Verdict:
    """Replay the entry; with `agent`, see too whether that plays so, here and on fresh `deals`.

    `seed` picks the sample and the fresh deals. Left out, it is one that no entrant could foresee.
    """
    deals = whole_number("deals", deals, 2, DEALS)
    seed = secrets.randbelow(10**9) if seed is None else whole_number("seed", seed, 0)
    if agent is not None:
        agent.check(RULESET)
    checks = [_replayed(entry)]
    if checks[0].holds:
        checks.append(_figures_follow(entry))
    if checks[0].holds and agent is not None:
        checks += _same_name(entry, agent), _same_settings(entry, agent)
        with open_executor(workers, cluster, quiet=quiet) as executor:
            checks.append(_same_decisions(entry, agent, seed, executor))
            checks.append(_as_good_afresh(entry, agent, deals, seed, executor))
    failed = [check.finding for check in checks if not check.holds]
    passed = [check.finding for check in checks if check.holds]
    return Verdict(entry.agent, not failed, passed, failed)


def _replayed(entry: Entry) -> Check:
    count = len(entry.moves)
    if not entry.games == len(entry.scores) == count:
        claimed = f"games is {shown(entry.games)}, with {counted(len(entry.scores), 'score')}"
        return Check(False, f"{claimed} and the moves of {counted(count, 'deal')}")
    states, everyone = States(RULESET, count), np.arange(count)
    states.deal(everyone, benchmark_deals(range(count)).keys)
    faults: dict[int, str] = {}
    going, turn = everyone.tolist(), 0
    while going := [row for row in going if row not in faults and turn < len(entry.moves[row])]:
        masks, legal = states.observe(np.array(going))[1], {}
        for row, mask in zip(going, masks, strict=True):
            action = entry.moves[row][turn]
            if 0 <= action < len(mask) and mask[action]:
                legal[row] = action
            else:
                faults[row] = f"deal {row}, move {turn + 1}: {states.illegal_move(row, action)}"
        states.play(np.array(list(legal), np.int64), np.array(list(legal.values()), np.int64))
        turn += 1
    scores = states.results(everyone).scores[:, 0].tolist()
    for row, (score, claim) in enumerate(zip(scores, entry.scores, strict=True)):
        if row in faults:
            return Check(False, faults[row])
        if states.to_move[row] != NOBODY:
            return Check(False, f"deal {row}: the moves stop before the game is over")
        if score != claim:
            return Check(False, f"deal {row}: the moves score {score}, not {shown(claim)}")
    moves = counted(sum(map(len, entry.moves)), "move")
    return Check(True, f"{moves} on {counted(count, 'deal')} are legal, and give the scores")


def _figures_follow(entry: Entry) -> Check:
    summary = entry.summary()
    true = summary.to_dict()
    plain = mean_interval(np.array(entry.scores))
    if len(entry.ci95) == 2 and np.allclose(np.array(entry.ci95, float), plain):
        true["ci95"] = entry.ci95  # Format 1 allows Student's interval with no least width.
    for key in _FIGURES:
        claimed, real = (np.array(value, float) for value in (getattr(entry, key), true[key]))
        if claimed.shape != real.shape or not np.allclose(claimed, real, 0, 1e-6, equal_nan=True):
            claim = shown(getattr(entry, key))
            return Check(False, f"the scores give a {key} of {true[key]}, not {claim}")
    mean = with_interval(summary.mean, summary.ci95, ".2f")
    return Check(True, f"the figures follow from the scores: {mean} tiles")


def _same_name(entry: Entry, agent: BatchedAgent) -> Check:
    """A built-in player is known by its name. Any other's may be a path on the entrant's disk."""
    claimed, own = (name.partition("@")[0] for name in (entry.agent, agent.name))
    if is_built_in(claimed) and "@" not in entry.agent:
        try:
            holds = make_agent(claimed, sample=entry.settings.get("sample") is True).identity(
                RULESET
            ) == agent.identity(RULESET)
        except ValueError:
            holds = False
    elif is_built_in(claimed) or (is_built_in(own) and "weights_sha256" not in entry.settings):
        holds = claimed == own
    else:
        return Check(True, f"the name {shown(entry.agent)} claims no built-in player")
    return Check(holds, f"{agent.name} is {'not ' * (not holds)}the entry's {shown(entry.agent)}")


def _same_settings(entry: Entry, agent: BatchedAgent) -> Check:
    settings = agent.settings(RULESET)
    for key in {**entry.settings, **settings}:
        if settings.get(key) != entry.settings.get(key):
            ours, theirs = (json.dumps(each.get(key)) for each in (settings, entry.settings))
            return Check(False, f"{shown(key)} is {theirs} in the entry and {ours} in {agent.name}")
    return Check(True, f"{agent.name} has the entry's settings")


def _same_decisions(entry: Entry, agent: BatchedAgent, seed: int, executor: Executor) -> Check:
    again, machine = _played_again(entry, agent, seed, executor)
    departing = sorted(deal for deal, moves in again.items() if moves != entry.moves[deal])
    sampled = counted(len(again), "deal" if len(again) == len(entry.moves) else "sampled deal")
    if not departing:
        decisions = counted(sum(map(len, again.values())), "decision")
        return Check(True, f"{agent.name} makes the same {decisions} on {sampled}")
    pairs = enumerate(zip(again[departing[0]], entry.moves[departing[0]], strict=False), 1)
    turn, (ours, theirs) = next(pair for pair in pairs if pair[1][0] != pair[1][1])
    finding = (
        f"{agent.name} plays otherwise on {len(departing)} of {sampled}, first at deal "
        f"{departing[0]}, move {turn}: action {ours}, not {theirs}"
    )
    if machine != entry.hardware:
        finding += f" (the entry's {shown(entry.hardware)} may round differently)"
    return Check(False, finding)


def _played_again(
    entry: Entry, agent: BatchedAgent, seed: int, executor: Executor
) -> tuple[dict[int, list[int]], str]:
    """The moves of as many deals as the time allows, in random order; and the hardware."""
    chance, count = np.random.default_rng(seed), len(entry.moves)
    is_function = isinstance(agent, FunctionPlayer)  # Its chance is seeded for a whole chunk.
    order = chunks_of(count) if is_function else [[deal] for deal in range(count)]
    waiting = [order[index] for index in chance.permutation(len(order))]
    again: dict[int, list[int]] = {}
    began, size = time.monotonic(), 1 if is_function else SAMPLED_DEALS
    while size and waiting:
        sample, waiting, round_began = waiting[:size], waiting[size:], time.monotonic()
        if not is_function:
            deals = [deal for (deal,) in sample]
            sample = [
                deals[first::SAMPLED_DEALS] for first in range(min(len(deals), SAMPLED_DEALS))
            ]
        parts = executor.map(
            lambda deals: play_solo(agent, benchmark_deals(deals, entry.seed)),
            sample,
            label="replay",
        )
        for deals, part in zip(sample, parts, strict=True):
            again |= zip(deals, part.moves, strict=True)
        now = time.monotonic()
        affordable = size * max(began + SECONDS_TO_REPLAY - now, 0) / max(now - round_began, 1e-6)
        size = int(min(8 * size, affordable))
    return again, parts[0].hardware


def _as_good_afresh(
    entry: Entry, agent: BatchedAgent, deals: int, seed: int, executor: Executor
) -> Check:
    def scores_on(chunk: range) -> np.ndarray:
        fresh = seeded_deals(seed, chunk, purpose="verification")
        return play_solo(agent, fresh._replace(numbers=DEALS + fresh.numbers)).scores

    fresh = np.concatenate(executor.map(scores_on, chunks_of(deals), label="fresh deals"))
    gain = float(fresh.mean()) - entry.mean
    spreads = [Spread.of(fresh), Spread.of(np.array(entry.scores))]
    interval = spread_interval(gain, spreads)
    finding = (
        f"on {counted(deals, 'fresh deal')} (seed {seed}) it places {fresh.mean():.2f} tiles, "
        f"{with_interval(gain, interval, '+.2f')} from the entry"
    )
    highest = spread_interval(gain, spreads, tail=FALSE_ALARMS)[1]
    return Check(highest >= 0, finding)
