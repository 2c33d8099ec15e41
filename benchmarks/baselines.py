"""Train the baselines that see only the observation: `python -m benchmarks.baselines`.

For each game, the program trains the game's `_raw` config and `mlp_baseline`, with the same
opponents and three seeds each. This takes about an hour on one core. The runs are kept in
runs/baselines, and are resumed if the program is started again. The program then writes the
learning curves to configs/curves, copies the weights of each first seed to benchmarks/networks, and
prints a table of results.
"""

import csv
import io
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import typer

import town_envs
from benchmarks.speed.report import table
from town_envs.network.checkpoints import DESCRIPTION, WEIGHTS
from town_envs.network.finding import find_checkpoint
from town_envs.parallel.executor import open_executor
from town_training import train
from town_training.configs.reading import read_config
from town_training.logs import STEPS, read_progress

ROOT, RUNS = Path(__file__).parents[1], Path("runs/baselines")
NETWORKS = ROOT / "benchmarks" / "networks"
GAMES, MLP, SEEDS = ("town66", "town_builders", "town66_solo"), "mlp_baseline", (1, 2, 3)
SECONDS = "time/cpu_seconds"


def trained(task: tuple[str, str, int]) -> tuple[Path, float]:
    """Train one run, and return its folder and its mean result.

    A multiplayer game is scored against `greedy`, with the smallest number of players.
    """
    game, config, seed = task
    overrides = [f"game={game}"]
    if game != "town66_solo":
        overrides.append(f"self_play={read_config(f'{game}_raw')[0].self_play.model_dump_json()}")
    run = RUNS / game / config / f"seed_{seed}"
    train(config, run, seed=seed, overrides=overrides, resume=run.exists(), quiet=True)
    return run, town_envs.evaluate(run, games=3000, seed=3000, quiet=True).mean


def curve(game: str, seed: int, run: Path) -> list[dict[str, Any]]:
    return [
        {"game": game, "seed": seed, STEPS: int(row[STEPS]), SECONDS: round(row[SECONDS], 1)}
        | {name: round(value, 4) for name, value in row.items() if name.startswith("eval/")}
        for row in read_progress(run)
        if "eval/mean_reward" in row
    ]


def write_curves(config: str, rows: list[dict[str, Any]]) -> None:
    text = io.StringIO()
    columns = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    (ROOT / "configs" / "curves").mkdir(exist_ok=True)
    (ROOT / "configs" / "curves" / f"{config}.csv").write_text(text.getvalue())


def keep_weights(run: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in DESCRIPTION, WEIGHTS:
        shutil.copy(find_checkpoint(run).folder / name, folder)


def main(workers: int = 2) -> None:
    pairs = [(game, f"{game}_raw") for game in GAMES] + [(game, MLP) for game in GAMES]
    tasks = [(*pair, seed) for seed in SEEDS for pair in pairs]
    with open_executor(workers) as executor:
        results = dict(zip(tasks, executor.map(trained, tasks, label="baselines"), strict=True))
    curves: dict[str, list[dict[str, Any]]] = {}
    rows = []
    for game, config in pairs:
        runs, means = zip(*(results[game, config, seed] for seed in SEEDS), strict=True)
        for seed, run in zip(SEEDS, runs, strict=True):
            curves.setdefault(config, []).extend(curve(game, seed, run))
        keep_weights(runs[0], NETWORKS / game / ("mlp" if config == MLP else "equivariant"))
        ends = [find_checkpoint(run).description for run in runs]
        minutes = np.mean([end.cpu_seconds for end in ends]) / 60
        scores = ", ".join(f"{mean:{'.2f' if game == 'town66_solo' else '+.2f'}}" for mean in means)
        rows.append(
            [f"`{game}`", f"`{config}`", f"{ends[0].steps / 1e6:.1f} M", f"{minutes:.1f}", scores]
        )
    for config, points in curves.items():
        write_curves(config, points)
    print(table(["game", "config", "steps", "processor minutes", "result of each seed"], rows))


if __name__ == "__main__":
    typer.run(main)
