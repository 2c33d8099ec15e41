"""`verify`, which checks a benchmark entry and, optionally, the agent that made it."""

import secrets
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from town_envs.agents import BatchedAgent
from town_envs.arena.benchmark import claims
from town_envs.arena.benchmark.entries import Entry
from town_envs.arena.benchmark.replaying import Check, figures_follow, game_name, replayed
from town_envs.arena.benchmark.solo import FULL_TOWN
from town_envs.arena.benchmark.suites import Games, Suite, own_history
from town_envs.arena.intervals import difference_interval
from town_envs.arena.reports import Report, counted, with_interval
from town_envs.checks import shown, whole_number
from town_envs.parallel.executor import Executor, open_executor

SAMPLED_GAMES = 20  # the minimum number of games that the agent plays again
SECONDS_TO_REPLAY = 60
# The probability that an honest entry fails the check on fresh deals by bad luck.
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
    """Check an entry by replaying its games.

    If `agent` is given, also check that the agent repeats the entry's moves in a sample of the
    games, and that it scores about as well on `deals` fresh deals. `seed` determines the sample and
    the fresh deals. By default the seed is random, so that the entry's author cannot predict it.
    """
    suite = entry.suite
    deals = whole_number(
        "deals", (900 if suite.panel else 300) if deals is None else deals, 2, 100_000
    )
    seed = secrets.randbelow(10**9) if seed is None else whole_number("seed", seed, 0)
    named = claims.built_in_agent(entry)
    # An agent that was trained with a different `history` cannot play these games.
    can_play = agent is not None and own_history(agent, suite.ruleset) in (None, entry.history)
    if agent is not None and can_play:
        agent.check(suite.ruleset)
    checks = replayed(entry, named)
    if checks[0].holds:
        checks += figures_follow(entry), *claims.contradictions(entry, agent or named)
        if agent is not None and can_play:
            checks += claims.same_name(entry, agent), claims.same_settings(entry, agent)
            with open_executor(workers, cluster, quiet=quiet) as executor:
                checks.append(_same_decisions(entry, agent, seed, executor))
                checks.append(_check_fresh_deals(entry, agent, deals, seed, executor))
        elif named is not None:
            checks.append(claims.same_settings(entry, named))
    failed = [check.finding for check in checks if not check.holds]
    passed = [check.finding for check in checks if check.holds]
    return Verdict(entry.agent, not failed, passed, failed, entry.settings)


def _same_decisions(entry: Entry, agent: BatchedAgent, seed: int, executor: Executor) -> Check:
    again, machine, forced_moves = _played_again(entry, agent, seed, executor)
    departing = sorted(game for game, moves in again.items() if moves != entry.moves[game])
    unit = "game" if entry.suite.panel else "deal"
    sampled = counted(len(again), unit if len(again) == len(entry.moves) else f"sampled {unit}")
    if not departing:
        is_whole = len(again) == len(entry.moves)
        if forced_moves > entry.forced_moves or (is_whole and forced_moves < entry.forced_moves):
            found = f"{agent.name} has {forced_moves:,} on {sampled}"
            return Check(False, f"forced_moves is {shown(entry.forced_moves)}, but {found}")
        return Check(True, f"{agent.name} makes the same decisions on {sampled}")
    pairs = enumerate(zip(again[departing[0]], entry.moves[departing[0]], strict=False), 1)
    turn, (ours, theirs) = next(pair for pair in pairs if pair[1][0] != pair[1][1])
    finding = (
        f"{agent.name} plays differently on {len(departing)} of {sampled}, first at "
        f"{game_name(entry.suite, departing[0])}, move {turn}: action {ours}, not {theirs}"
    )
    if machine != entry.hardware:
        finding += f" (the entry's {shown(entry.hardware)} may round differently)"
    return Check(False, finding)


def _played_again(
    entry: Entry, agent: BatchedAgent, seed: int, executor: Executor
) -> tuple[dict[int, list[int]], str, int]:
    """Let the agent play as many of the entry's games as the time limit allows.

    Return the moves of each game, the hardware, and the number of forced moves.
    """
    suite, rng = entry.suite, np.random.default_rng(seed)
    each, count = suite.games_a_deal, len(entry.moves) // suite.games_a_deal

    def games_of(deals: Any) -> list[int]:
        return [each * deal + game for deal in deals for game in range(each)]

    def play(deals: Any) -> Games:
        script = [entry.moves[game] for game in games_of(deals)]
        games = suite.deals(deals, entry.seed)._replace(kept_apart=entry.deals_kept_apart)
        return suite.play(agent, games, script)

    # Some agents must replay whole chunks. A function's random generators are seeded once for each
    # chunk, and a network's rounding depends on the other games in its batch.
    by_chunk = agent.sees_many_games or (agent.runs_user_code and not agent.prefers_one_game)
    order: list[Any] = suite.chunks(count) if by_chunk else [[deal] for deal in range(count)]
    waiting = [order[index] for index in rng.permutation(len(order))]
    again: dict[int, list[int]] = {}
    forced_moves = 0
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
            forced_moves += part.forced_moves
        now = time.monotonic()
        affordable = size * max(began + SECONDS_TO_REPLAY - now, 0) / max(now - round_began, 1e-6)
        size = int(min(8 * size, affordable))
    return again, parts[0].hardware, forced_moves


def _check_fresh_deals(
    entry: Entry, agent: BatchedAgent, deals: int, seed: int, executor: Executor
) -> Check:
    suite = entry.suite
    parts = executor.map(
        lambda chunk: suite.play(agent, suite.fresh_deals(chunk, seed)).scores,
        suite.chunks(-(-deals // suite.games_a_deal)),
        label="fresh deals",
    )
    fresh = np.concatenate(parts)
    claimed = np.reshape(entry.scores, (-1, suite.games_a_deal)).mean(axis=1)
    gain = with_interval(
        fresh.mean() - entry.mean, difference_interval(fresh, claimed, *_range(suite)), "+.2f"
    )
    finding = (
        f"on {counted(len(fresh), 'fresh deal')} (seed {seed}) it scores {fresh.mean():.2f}, "
        f"{gain} from the entry"
    )
    return Check(not is_clearly_worse(suite, fresh, claimed), finding)


def is_clearly_worse(suite: Suite, fresh: np.ndarray, claimed: np.ndarray) -> bool:
    """Return whether the scores on fresh deals are significantly lower than the entry's scores.

    `fresh` has the score of each fresh game, and `claimed` has the entry's mean score on each deal.
    """
    return difference_interval(fresh, claimed, *_range(suite), tail=FALSE_ALARMS)[1] < 0


def _range(suite: Suite) -> tuple[int, int]:
    return (-1, 1) if suite.panel else (0, FULL_TOWN)
