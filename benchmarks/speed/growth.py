"""Speed and memory as a batch grows, and memory as it runs."""

from benchmarks.speed.plan import DTYPES, GAMES, Plan
from benchmarks.speed.report import table
from benchmarks.speed.speeds import Results, batch
from benchmarks.speed.worker import Worker

_WEIGHED = 65536  # games


def growth(plan: Plan) -> str:
    rows = []
    for game in plan.games:
        for dtype in DTYPES:
            sizes = [batch(game, count, 2, dtype) for count in plan.sizes]
            results = Results(plan, sizes)
            best = max(sizes, key=results.speed)
            rows.append([GAMES[game], dtype, *(results.ratio(each, best) for each in sizes)])
    return table(["game", "dtype", *(f"{count:,}" for count in plan.sizes)], rows)


def memory(plan: Plan) -> str:
    rows = []
    for game in plan.games:
        with Worker() as worker:
            used = [worker.call("footprint:footprint", game, _WEIGHED, dtype) for dtype in DTYPES]
            grown = worker.call("footprint:leak", game, plan.leak_steps)
        each = (f"{size / _WEIGHED:,.0f}" for size in used)
        rows.append([GAMES[game], *each, f"{grown // 1024:+,} KiB"])
    sizes = (f"bytes a game, {dtype}" for dtype in DTYPES)
    return table(["game", *sizes, f"growth over {plan.leak_steps:,} steps"], rows)
