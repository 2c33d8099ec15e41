"""Memory and speed as a batch grows, and memory as it runs."""

from pathlib import Path

from benchmarks.speed.plan import GAMES, Plan
from benchmarks.speed.report import table, verdict
from benchmarks.speed.worker import Worker

_MOST_MEMORY = 1.5
_LARGEST_DRIFT = 2**19  # bytes; one small object lost in each call of step() comes to more

Curves = dict[tuple[str, int], list[float]]


def growth(plan: Plan) -> str:
    rows, curves = [], Curves()
    for game in plan.games:
        with Worker() as worker:
            memory = [worker.call("footprint:footprint", game, count) for count in plan.sizes]
            for count in plan.sizes:
                for threads in 1, 2:
                    request = "footprint:steps_a_second", game, count, threads, plan.seconds
                    curves.setdefault((game, threads), []).append(worker.call(*request))
        ratios = [used / needed for needed, used in memory]
        met = verdict(f"at most {_MOST_MEMORY}×", max(ratios) <= _MOST_MEMORY)
        each = f"{memory[-1][1] / plan.sizes[-1]:,.0f}"
        rows.append([GAMES[game], *(f"{ratio:.2f}×" for ratio in ratios), each, met])
    if plan.plot:
        _plot(plan.sizes, curves, plan.plot)
    rates = [
        [GAMES[game], threads, *(f"{rate / 1e6:.1f} M" for rate in curve)]
        for (game, threads), curve in curves.items()
    ]
    sizes = [f"{count:,}" for count in plan.sizes]
    memory_table = table(["memory, by games in the batch", *sizes, "bytes a game", "target"], rows)
    return f"{memory_table}\n\n{table(['steps/s', 'threads', *sizes], rates)}"


def leaks(plan: Plan) -> str:
    rows = []
    with Worker() as worker:
        for game in plan.games:
            grown = worker.call("footprint:leak", game, plan.leak_steps)
            met = verdict(f"under {_LARGEST_DRIFT // 1024:,} KiB", grown < _LARGEST_DRIFT)
            rows.append([GAMES[game], f"{plan.leak_steps:,}", f"{grown // 1024:+,} KiB", met])
    return table(["game", "steps", "change in resident memory", "target"], rows)


def _plot(sizes: tuple[int, ...], curves: Curves, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    for (game, threads), rates in curves.items():
        axes.plot(
            sizes,
            [rate / 1e6 for rate in rates],
            "o-" if threads > 1 else ".--",
            color=f"C{list(GAMES).index(game)}",
            label=f"{GAMES[game]}, {threads} thread{'s' if threads > 1 else ''}",
        )
    axes.set(xscale="log", xlabel="games in the batch", ylabel="million steps a second")
    axes.set_xticks(sizes, [f"{count:,}" for count in sizes])
    axes.set_ylim(bottom=0)
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
