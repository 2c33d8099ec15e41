"""Memory and speed as a batch grows, and memory as it runs."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.speed.plan import GAMES, Plan
from benchmarks.speed.report import table, verdict
from benchmarks.speed.worker import Worker

_MOST_MEMORY = 1.5
_LARGEST_DRIFT = 2**19  # bytes; one small object lost in each call of step() comes to more


def growth(plan: Plan) -> str:
    rows, curves = [], {}
    for game in plan.games:
        with Worker() as worker:
            needed, used, curves[game] = zip(
                *(worker.call("footprint:footprint", game, n, plan.seconds) for n in plan.sizes),
                strict=True,
            )
        ratios = [taken / least for taken, least in zip(used, needed, strict=True)]
        met = verdict(f"at most {_MOST_MEMORY}×", max(ratios) <= _MOST_MEMORY)
        rows += [
            [GAMES[game], "steps/s", *(f"{rate / 1e6:.1f} M" for rate in curves[game]), ""],
            ["", "memory, MB", *(f"{taken / 1e6:,.1f}" for taken in used), ""],
            ["", "memory ratio", *(f"{ratio:.2f}×" for ratio in ratios), met],
        ]
    if plan.plot:
        _plot(plan.sizes, curves, plan.plot)
    return table(["game", "games in the batch", *(f"{n:,}" for n in plan.sizes), "target"], rows)


def leaks(plan: Plan) -> str:
    rows = []
    with Worker() as worker:
        for game in plan.games:
            grown = worker.call("footprint:leak", game, plan.leak_steps)
            met = verdict(f"under {_LARGEST_DRIFT // 1024:,} KiB", grown < _LARGEST_DRIFT)
            rows.append([GAMES[game], f"{plan.leak_steps:,}", f"{grown // 1024:+,} KiB", met])
    return table(["game", "steps", "change in resident memory", "target"], rows)


def _plot(sizes: tuple[int, ...], curves: dict[str, Sequence[float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    for game, rates in curves.items():
        axes.plot(sizes, [rate / 1e6 for rate in rates], "o-", label=GAMES[game])
    axes.set(xscale="log", xlabel="games in the batch", ylabel="million steps/s, 2 threads")
    axes.set_xticks(sizes, [f"{count:,}" for count in sizes])
    axes.set_ylim(bottom=0)
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
