"""Measure the speed and memory of training a plain MLP in pure self-play on one thread.

    python -m benchmarks.torch_speed [OTHER_CHECKOUT]

The measurement needs idle cores. If you give another checkout, such as an earlier release, the two
checkouts are timed alternately.
"""

import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.report import table

ROLLOUT, UPDATES, ROUNDS = 4096, 20, 2
CONFIG = {
    "threads": 1,
    "policy": {"kind": "mlp", "net_arch": [256, 128]},
    "ppo": {"batch_size": 1024, "n_epochs": 1, "learning_rate": 1e-3},
    "self_play": {"opponents": {"self": 1}},
    "evaluation": {"games": 0},
}
PROGRAM = (
    "import json, resource, sys, town_training; "
    "town_training.train(json.loads(sys.argv[1]), 'run', quiet=True); "
    "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)"
)


def run(checkout: Path, game: str, updates: int) -> tuple[float, float, float]:
    """Train once, and return moves per second, the games' share of the time, and peak megabytes."""
    config = json.dumps(CONFIG | {"game": game, "total_timesteps": updates * ROLLOUT})
    paths = {"PYTHONPATH": os.pathsep.join(map(str, [checkout, checkout / "training"]))}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", PROGRAM, config]
        peak = float(subprocess.check_output(command, cwd=folder, env=os.environ | paths))
        rows = list(csv.DictReader(Path(folder, "run/progress.csv").read_text().splitlines()))
    speed, share = (
        statistics.median(float(row[column]) for row in rows[2:])
        for column in ("time/fps", "time/games_share")
    )
    return speed, share, peak


def main() -> None:
    checkouts, rows = (
        [Path(__file__).parents[1], *(Path(each).resolve() for each in sys.argv[1:2])],
        [],
    )
    for game in "town66", "town_builders":
        rounds = [[run(checkout, game, UPDATES) for checkout in checkouts] for _ in range(ROUNDS)]
        (speed, share, peak), *other = (max(runs) for runs in zip(*rounds, strict=True))
        later = run(checkouts[0], game, 10 * UPDATES)[2]
        ratio = f"{speed / other[0][0]:.1f}×" if other else ""
        rows.append([f"`{game}`", f"{speed:,.0f}", ratio, f"{share:.0%}", f"{later / peak:.2f}×"])
    heading = [
        "game",
        "moves per second",
        "speed relative to the other checkout",
        "share of time spent on the games",
        "relative peak memory of a run 10 times as long",
    ]
    print(table(heading, rows))


if __name__ == "__main__":
    main()
