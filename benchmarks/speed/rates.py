"""Steps a second, ours beside the peers', and the targets for their ratios."""

import contextlib
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from benchmarks.speed.plan import GAMES, Plan
from benchmarks.speed.report import table, verdict
from benchmarks.speed.worker import Timing, Worker

_LARGE, _SMALL = 4096, 1024
_MULTIPLES_OF_PGX = {"town66": (1.5, 3), "town66_solo": (1.5, 3), "town_builders": (1, 2)}


class Contender(NamedTuple):
    label: str
    game: str
    builder: str
    arguments: tuple[Any, ...]

    @property
    def is_peer(self) -> bool:
        return self.builder.startswith("peers:")


class Results:
    """Every contender timed once in each round, so that the machine's drift hits all alike."""

    def __init__(self, plan: Plan, contenders: Sequence[Contender]) -> None:
        self._timings: dict[Contender, list[Timing]] = {each: [] for each in contenders}
        self._footnote = ""
        with contextlib.ExitStack() as workers:
            ours = workers.enter_context(Worker())
            if any(each.is_peer for each in contenders):
                peers = workers.enter_context(Worker(plan.peers))
                self._footnote = f"\n\nPeers: {peers.call('peers:versions')}."
            for round_number in range(plan.rounds):
                for each in reversed(contenders) if round_number % 2 else contenders:
                    request = "worker:time_loop", plan.seconds, each.builder, *each.arguments
                    answer = (peers if each.is_peer else ours).call(*request)
                    self._timings[each].append(Timing(*answer))

    def rate(self, contender: Contender) -> float:
        return statistics.median(self._rates(contender))

    def ratio(self, contender: Contender, other: Contender) -> float:
        return self.rate(contender) / self.rate(other)

    def table(self) -> str:
        header = "path", "game", "observation", "actions", "steps/s", "range", "steps/CPU-s"
        return table(header, map(self._row, self._timings)) + self._footnote

    def _rates(self, contender: Contender) -> list[float]:
        return [timing.rate for timing in self._timings[contender]]

    def _row(self, contender: Contender) -> list[object]:
        timings, rates = self._timings[contender], self._rates(contender)
        per_cpu = sum(each.steps for each in timings) / sum(each.cpu_seconds for each in timings)
        sizes = timings[0].observation_size, timings[0].action_count
        spread = f"{_rounded(min(rates))} to {_rounded(max(rates))}"
        figures = _rounded(self.rate(contender)), spread, _rounded(per_cpu)
        return [contender.label, contender.game, *sizes, *figures]


def single_environments(plan: Plan) -> str:
    pettingzoo = {
        samples: _peer(f"PettingZoo `env()`{_suffix(samples)}", "pettingzoo_aec", samples)
        for samples in (False, True)
    }
    open_spiel = _peer("OpenSpiel", "open_spiel", True)
    maskless = _peer("OpenSpiel, no mask", "open_spiel", False)
    ours = [(_single(game, samples), samples) for samples in (False, True) for game in plan.games]
    results = Results(plan, [*pettingzoo.values(), open_spiel, maskless, *dict(ours)])

    rows = []
    for each, samples in ours:
        ahead = results.ratio(each, pettingzoo[samples])
        level = results.ratio(each, open_spiel)
        verdicts = verdict("10× PettingZoo", ahead >= 10), verdict("ahead of OpenSpiel", level > 1)
        ratios = _times(ahead), _times(level), _times(results.ratio(each, maskless))
        rows.append([each.label, each.game, *ratios, *verdicts])
    header = "path", "game", "to PettingZoo", "to OpenSpiel", "to OpenSpiel, no mask"
    return f"{results.table()}\n\n{table([*header, 'target', 'aim'], rows)}"


def batches(plan: Plan) -> str:
    pgx = [
        _peer(f"Pgx, {count:,} games, {loop} loop", "pgx_batch", count, loop == "compiled")
        for count in (_SMALL, _LARGE)
        for loop in ("Python", "compiled")
    ]
    one, two = ({game: _batch(game, _LARGE, threads) for game in plan.games} for threads in (1, 2))
    results = Results(plan, [*pgx, *one.values(), *two.values()])

    best = max(pgx, key=results.rate)
    targets = [(two[game], best, *_MULTIPLES_OF_PGX[game]) for game in plan.games]
    targets += [(two[game], one[game], 1.5, 1.9) for game in plan.games]
    return _with_targets(results, targets)


def vector_environments(plan: Plan) -> str:
    batch = _batch("town66_solo", _SMALL, 1)
    builders = {
        "Gymnasium `make_vec`": "ours:gymnasium_vector",
        "Stable-Baselines3 `VecEnv`": "ours:stable_baselines_vector",
    }
    vectors = [
        Contender(f"{name}, {_SMALL:,} games", batch.game, builder, (_SMALL,))
        for name, builder in builders.items()
    ]
    results = Results(plan, [batch, *vectors])
    return _with_targets(results, [(vector, batch, 1 / 3, 2 / 3) for vector in vectors])


def _with_targets(
    results: Results, targets: list[tuple[Contender, Contender, float, float]]
) -> str:
    rows = []
    for contender, other, *wanted in targets:
        ratio = results.ratio(contender, other)
        verdicts = [verdict(f"{least:.2g}×", ratio >= least) for least in wanted]
        rows.append([contender.label, contender.game, other.label, _times(ratio), *verdicts])
    header = "path", "game", "compared with", "ratio", "target", "aim"
    return f"{results.table()}\n\n{table(header, rows)}"


def _peer(label: str, builder: str, *arguments: Any) -> Contender:
    return Contender(label, "Connect Four", f"peers:{builder}", arguments)


def _single(game: str, samples: bool) -> Contender:
    suffix = _suffix(samples)
    if game == "town66_solo":
        return Contender(
            f"`gymnasium.make`{suffix}", GAMES[game], "ours:gymnasium_solo", (samples,)
        )
    return Contender(f"AEC `env()`{suffix}", GAMES[game], "ours:aec", (game, samples))


def _batch(game: str, count: int, threads: int) -> Contender:
    label = f"`batch`, {count:,} games, {threads} thread{'s' if threads > 1 else ''}"
    return Contender(label, GAMES[game], "ours:batch", (game, count, threads))


def _suffix(space_samples: bool) -> str:
    return ", `sample(mask)`" if space_samples else ""


def _rounded(rate: float) -> str:
    return f"{rate / 1e6:.2f} M" if rate >= 1e6 else f"{rate / 1e3:.1f} k"


def _times(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.1f}×"
