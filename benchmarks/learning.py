"""Measure how fast training learns.

    python -m benchmarks.learning speed      # the first three commands need idle cores
    python -m benchmarks.learning memory
    python -m benchmarks.learning train
    python -m benchmarks.learning curves     # scores and plots the checkpoints from `train`

The times are wall-clock times on all cores. They do not include start-up, compilation or scoring.
Finished results are kept in runs/learning. Delete that folder to measure again.
"""

import argparse
import json
import multiprocessing
import resource
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import town_envs
from town_envs.network.finding import find_checkpoint
from town_envs.system.files import write_atomically
from town_envs.system.hardware import cores
from town_training import new_model
from town_training.learner import Learner
from town_training.policies.devices import torch_threads
from town_training.runs import planning
from town_training.runs.folders import RunFolder

KEPT = Path("runs/learning")
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "learning-curves.png"
SEEDS, DEALS = (1, 2, 3), 1000
# Each game's quick config, and the mean return that it has to reach.
QUICK = {
    "town66_solo": ("quickstart", 29.0),
    "town66": ("town66_quick", -0.03),
    "town_builders": ("town_builders_quick", -0.03),
}
FRACTIONS = (1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)
GAMES_PER_CHECKPOINT, GAMES_AT_THE_END = 1500, 6000


def kept(name: str, run: Callable[..., Any], *arguments: Any) -> Any:
    path = KEPT / f"{name}.json"
    if not path.exists():
        result = run(*arguments)
        KEPT.mkdir(parents=True, exist_ok=True)
        write_atomically(path, json.dumps(result).encode())
    return json.loads(path.read_text())


def learner_of(config: str, overrides: Sequence[str]) -> Learner:
    def fresh() -> Learner:
        settings = planning.read(config, overrides)[0]
        return Learner(planning.plan(config, settings, RunFolder(KEPT / "none"), resume=False))

    fresh().update()
    return fresh()


def moves_per_second(update: Callable[[], int], seconds: float) -> float:
    first, started = update(), time.perf_counter()
    while True:
        steps, spent = update(), time.perf_counter() - started
        if spent > seconds:
            return (steps - first) / spent


def speed(seconds: float) -> None:
    """Compare `town train` with sb3-contrib's `MaskablePPO`, in moves per second.

    Both use the configs of `ppo-v0` with the fewest players. `MaskablePPO` has random opponents.
    """
    print("| game | stock `MaskablePPO` | `town train` | ratio |\n|---|---|---|---|")
    for game, seats in ("town66", 2), ("town_builders", 3), ("town66_solo", 1):
        overrides = [f"self_play.player_counts=[{seats}]"] * (seats > 1) + ["total_timesteps=1e12"]
        model, learner = (
            new_model(f"{game}-v0", overrides=overrides),
            learner_of(f"{game}-v0", overrides),
        )
        stock = 0.0
        for threads in {1, cores()}:
            with torch_threads(threads):
                learn = lambda: model.learn(1, reset_num_timesteps=False).num_timesteps  # noqa: B023, E731
                stock = max(stock, moves_per_second(learn, seconds))
        ours = moves_per_second(lambda: int(learner.update()["time/total_timesteps"]), seconds)  # noqa: B023
        print(f"| `{game}` | {stock:,.0f} | {ours:,.0f} | {ours / stock:.1f}× |", flush=True)


def peak_megabytes(num_envs: int, updates: int) -> float:
    overrides = [f"num_envs={num_envs}", "total_timesteps=1e12"]
    learner = learner_of("town66_quick", overrides)
    for _ in range(updates):
        learner.update()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def memory() -> None:
    print("| `num_envs` | updates | peak memory, MB |\n|---|---|---|")
    for run in (256, 10), (256, 100), (2560, 10):
        with multiprocessing.get_context("spawn").Pool(1) as process:
            print(
                "| {} | {} | {:.0f} |".format(*run, process.apply(peak_megabytes, run)), flush=True
            )


def timed_run(name: str, config: str, seed: int) -> list[float]:
    """Train, save a checkpoint at each of the `FRACTIONS`, and return the checkpoints' times."""
    learner, spent, times = learner_of(config, [f"seed={seed}"]), 0.0, []
    for index, share in enumerate(FRACTIONS):
        while learner.steps < share * learner.config.total_timesteps:
            started = time.perf_counter()
            learner.update()
            spent += time.perf_counter() - started
        learner.save(KEPT / name / str(index), None)
        times.append(spent)
    return times


def train(game: str) -> dict[str, list[float]]:
    """Train the game's quick config with each seed, and return the checkpoints' times."""
    names = {seed: f"{game}-{seed}" for seed in SEEDS}
    return {name: kept(name, timed_run, name, QUICK[game][0], seed) for seed, name in names.items()}


def strength(folder: Path, games: int, opponent: str = "ppo-v0") -> tuple[float, float]:
    """Return a checkpoint's mean return over all numbers of players, and its 95% margin."""
    game = find_checkpoint(folder).ruleset.game
    rulesets = planning.read(QUICK[game.name][0], [])[0].rulesets
    against = None if game.is_solo else opponent
    results = [
        town_envs.evaluate(
            folder, ruleset, against=against, games=games // len(rulesets), seed=DEALS, quiet=True
        )
        for ruleset in rulesets
    ]
    margin = np.hypot.reduce([np.ptp(result.ci95) / 2 for result in results]) / len(results)
    return float(np.mean([result.mean for result in results])), float(margin)


def curves() -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.4), layout="constrained")
    print("| run | seconds | steps | at the end | at the mark from |\n|---|---|---|---|---|")
    for axes, (game, (config, mark)) in zip(figure.subplots(1, 3), QUICK.items(), strict=True):
        for name, times in train(game).items():
            folders = [KEPT / name / str(index) for index in range(len(FRACTIONS))]
            games = [GAMES_PER_CHECKPOINT] * (len(FRACTIONS) - 1) + [GAMES_AT_THE_END]
            scores = [
                kept(f"{name}-{folder.name}", strength, folder, count)
                for folder, count in zip(folders, games, strict=True)
            ]
            means = [mean for mean, _ in scores]
            axes.plot(times, means, ".-", color="C0")
            held = [f"{at:.1f} s" for index, at in enumerate(times) if min(means[index:]) > mark]
            print(
                f"| `{config}`, seed {name[-1]} | {times[-1]:.1f} "
                f"| {find_checkpoint(folders[-1]).description.steps:,} "
                f"| {scores[-1][0]:.3f} ± {scores[-1][1]:.3f} | {held[0] if held else 'never'} |",
                flush=True,
            )
        axes.axhline(mark, color="0.4", linestyle=":")
        measure = "mean tiles" if mark > 1 else "mean reward against ppo-v0"
        axes.set(title=config, xlabel="seconds", ylabel=measure, xlim=(0, None))
        axes.grid(alpha=0.3)
    figure.savefig(PICTURE, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["speed", "memory", "train", "curves"])
    parser.add_argument("--seconds", type=float, default=5, help="the length of each speed run")
    parser.add_argument("--games", nargs="+", help="the games for the command `train`")
    asked = parser.parse_args()
    if asked.part == "speed":
        speed(asked.seconds)
    elif asked.part == "train":
        for game in asked.games or QUICK:
            print(train(game), flush=True)
    else:
        {"memory": memory, "curves": curves}[asked.part]()


if __name__ == "__main__":
    main()
