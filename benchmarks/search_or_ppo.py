"""Train `ppo-v1` further by expert iteration and by PPO, for about the same processor time.

    python -m benchmarks.search_or_ppo [CONFIG]...

Each run uses one core. The runs are kept in runs/learning, and are resumed from there. Without a
CONFIG, the program trains, scores and plots all four runs, which takes about an hour.
"""

import sys
from pathlib import Path

from benchmarks.learning import KEPT, PICTURE, kept, strength
from benchmarks.speed.report import table
from town_envs.agents.evaluators import shipped_checkpoint
from town_envs.games import find_game
from town_envs.network.finding import find_checkpoint
from town_training import train
from town_training.runs.folders import RunFolder

ALGORITHMS = {"search": "expert iteration", "continued": "PPO"}
GAMES, GAMES_AT_THE_END = 6000, 30_000


def curve(config: str) -> list[tuple[float, float, float]]:
    """Return the processor minutes, the mean return and its 95% margin at each checkpoint."""
    run = RunFolder(train(config, KEPT / config, overrides=["threads=1"], resume=True))
    *earlier, last = sorted(run.checkpoint_folders())
    return [*(point(folder, GAMES) for folder in earlier), point(last, GAMES_AT_THE_END)]


def point(folder: Path, games: int) -> tuple[float, float, float]:
    minutes = find_checkpoint(folder).description.cpu_seconds / 60
    return minutes, *strength(folder, games, "ppo-v1")


def draw() -> None:
    from matplotlib.figure import Figure

    figure, rows = Figure(figsize=(9, 3.4), layout="constrained"), []
    for axes, game in zip(figure.subplots(1, 2), ["town_builders", "town66_solo"], strict=True):
        start = shipped_checkpoint("ppo-v1", find_game(game)).folder
        first = 0.0, *kept(f"{game}-start", point, start, GAMES_AT_THE_END)[1:]
        rows.append([f"`{game}`", "`ppo-v1` as it is", "0", f"{first[1]:.3f} ± {first[2]:.3f}"])
        for suffix, algorithm in ALGORITHMS.items():
            config = f"{game}_{suffix}"
            minutes, means, margins = zip(first, *kept(config, curve, config), strict=True)
            axes.errorbar(minutes, means, margins, marker=".", capsize=2, label=algorithm)
            end = f"{means[-1]:.3f} ± {margins[-1]:.3f}"
            rows.append([f"`{config}`", algorithm, f"{minutes[-1]:.0f}", end])
        measure = "mean tiles" if game == "town66_solo" else "mean reward against ppo-v1"
        axes.set(title=game, xlabel="extra processor minutes", ylabel=measure)
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(PICTURE.with_name("search-or-ppo.png"), dpi=110)
    print(table(["config", "algorithm", "processor minutes", "at the end"], rows))


if __name__ == "__main__":
    for each in sys.argv[1:]:
        print(each, kept(each, curve, each))
    if not sys.argv[1:]:
        draw()
