"""Steps a second, ours beside the peers'."""

import contextlib
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from benchmarks.speed.plan import DTYPES, GAMES, Plan
from benchmarks.speed.report import table
from benchmarks.speed.worker import Timing, Worker

_LARGE, _SMALL = 4096, 1024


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
        self._speeds: dict[Contender, list[float]] = {each: [] for each in contenders}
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
                    self._speeds[each].append(Timing(*answer).speed)

    def speed(self, contender: Contender) -> float:
        return statistics.median(self._speeds[contender])

    def ratio(self, contender: Contender, other: Contender) -> str:
        ratio = self.speed(contender) / self.speed(other)
        return f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.1f}×"

    def table(self, yardsticks: dict[str, Contender]) -> str:
        """A row for each contender, with ours compared to each yardstick."""
        rows = []
        for each, speeds in self._speeds.items():
            is_compared = not each.is_peer and each not in yardsticks.values()
            ratios = [
                self.ratio(each, other) if is_compared else "" for other in yardsticks.values()
            ]
            spread = f"{rounded(min(speeds))} to {rounded(max(speeds))}"
            rows.append([each.label, each.game, rounded(self.speed(each)), spread, *ratios])
        header = ["path", "game", "steps/s", "range", *(f"to {name}" for name in yardsticks)]
        return table(header, rows) + self._footnote


def single_environments(plan: Plan) -> str:
    pettingzoo = _peer("PettingZoo `env()`", "pettingzoo_aec")
    open_spiel = _peer("OpenSpiel", "open_spiel", True)
    maskless = _peer("OpenSpiel, no mask", "open_spiel", False)
    ours = [_single(game, copy) for copy in (True, False) for game in plan.games]
    results = Results(plan, [pettingzoo, open_spiel, maskless, *ours])
    return results.table({"PettingZoo": pettingzoo, "OpenSpiel": open_spiel})


def batches(plan: Plan) -> str:
    pgx = [
        _peer(f"Pgx, {count:,} games, {loop} loop", "pgx_batch", count, loop == "compiled")
        for count in (_SMALL, _LARGE)
        for loop in ("Python", "compiled")
    ]
    kinds = [(1, "float32"), *((2, dtype) for dtype in DTYPES)]
    ours = [batch(game, _LARGE, *kind) for kind in kinds for game in plan.games]
    results = Results(plan, [*pgx, *ours])
    return results.table({"Pgx's best": max(pgx, key=results.speed)})


def searching(plan: Plan) -> str:
    kinds = [(game, dtype) for game in plan.games for dtype in DTYPES]
    steps = {kind: batch(kind[0], _LARGE, 2, kind[1]) for kind in kinds}
    copies = {kind: each._replace(builder="ours:branching") for kind, each in steps.items()}
    results = Results(plan, [each[kind] for kind in kinds for each in (steps, copies)])
    rows = [
        [GAMES[game], *(results.ratio(steps[game, kind], copies[game, kind]) for kind in DTYPES)]
        for game in plan.games
    ]
    return table(["game", *DTYPES], rows)


def vector_environments(plan: Plan) -> str:
    plain = batch("town66_solo", _SMALL, 1, "float32")
    kinds = [
        ("Gymnasium `make_vec`", "ours:gymnasium_vector", ()),
        ("Stable-Baselines3 `VecEnv`", "ours:stable_baselines_vector", (False,)),
        ("`VecEnv` and `action_masks()`", "ours:stable_baselines_vector", (True,)),
    ]
    vectors = [
        Contender(f"{name}, {_SMALL:,} games", plain.game, builder, (_SMALL, *more))
        for name, builder, more in kinds
    ]
    return Results(plan, [plain, *vectors]).table({"the batch": plain})


def batch(game: str, count: int, threads: int, dtype: str) -> Contender:
    label = f"`batch`, {count:,} games, {threads} thread{'s' if threads > 1 else ''}, {dtype}"
    return Contender(label, GAMES[game], "ours:batch", (game, count, threads, dtype))


def _peer(label: str, builder: str, *arguments: Any) -> Contender:
    return Contender(label, "Connect Four", f"peers:{builder}", arguments)


def _single(game: str, copy: bool) -> Contender:
    suffix = "" if copy else ", `copy=False`"
    if game == "town66_solo":
        return Contender(f"`gymnasium.make`{suffix}", GAMES[game], "ours:gymnasium_solo", (copy,))
    return Contender(f"AEC `env()`{suffix}", GAMES[game], "ours:aec", (game, copy))


def rounded(speed: float) -> str:
    if speed < 1e3:
        return f"{speed:.0f}"
    return f"{speed / 1e6:.1f} M" if speed >= 999_500 else f"{speed / 1e3:.3g} k"
