"""How fast PPO learns, and how exploitable the shipped players are.

    python -m benchmarks.learning curves     # 20 minutes of one core
    python -m benchmarks.learning exploit    # 40 minutes of one core

Training is timed in seconds of one core, so other work on the machine does not shorten it.
Finished runs are kept in runs/learning and not repeated; delete that folder to start again.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from sb3_contrib import MaskablePPO

import town_envs
from town_envs.arena.reports import with_interval
from town_envs.games import find_game
from town_training import load_agent, make_vec_env
from town_training.configs.settings import read_config
from town_training.learning.learner import Learner
from town_training.players import NetworkAgent

KEPT = Path("runs/learning")
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "learning-curves.png"
SOLO = find_game("town66_solo").ruleset()
SEED = 1000


def kept(name: str, run: Callable[[], Any]) -> Any:
    path = KEPT / f"{name}.json"
    if not path.exists():
        result = run()
        KEPT.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def train_for(
    seconds: float, update: Callable[[float], object], look: Callable[[], Any], looks: int
) -> list[tuple[float, Any]]:
    """What `look` sees at even intervals. The time that it takes is not counted."""
    spent, seen = 0.0, []
    for number in range(1, looks + 1):
        while spent < seconds * number / looks:
            started = time.process_time()
            update(spent / seconds)
            spent += time.process_time() - started
        seen.append((spent, look()))
    return seen


def solo_curve(seed: int | None, seconds: float) -> list[tuple[float, Any]]:
    """With no seed, the curve of Stable-Baselines3's stock policy and settings."""
    if seed is None:
        model = MaskablePPO("MlpPolicy", make_vec_env("town66_solo", 4, seed=0), seed=0)

        def update(done: float) -> object:
            return model.learn(1, reset_num_timesteps=False)
    else:
        learner = Learner(read_config("town66_solo", [f"seed={seed}"])[0], None, None)
        model, update = learner.model, learner.update
    agent = NetworkAgent("learner", model.policy, SOLO)

    def look() -> tuple[int, float]:
        result = town_envs.evaluate(agent, SOLO, games=1000, seed=SEED, quiet=True)
        return model.num_timesteps, result.mean

    return train_for(seconds, update, look, looks=10)


def curves(seconds: float) -> None:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    print("| run | steps | mean tiles |\n|---|---|---|")
    for seed in 1, 2, 3, None:
        label = "stock MlpPolicy" if seed is None else f"town66_solo.yaml, seed {seed}"
        curve = kept(f"curve-{seed}-{seconds:g}", lambda seed=seed: solo_curve(seed, seconds))  # type: ignore[misc]
        axes.plot([at / 60 for at, _ in curve], [mean for _, (_, mean) in curve], ".-", label=label)
        print("| {} | {:,} | {:.2f} |".format(label, *curve[-1][1]), flush=True)
    greedy = town_envs.evaluate("greedy", SOLO, games=1000, seed=SEED, quiet=True).mean
    axes.axhline(greedy, color="0.4", linestyle=":", label="greedy")
    axes.set(xlabel="minutes of one core", ylabel="mean tiles", xlim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend(loc="center right")
    figure.savefig(PICTURE, dpi=110)


def best_response(game: str, target: str, seconds: float) -> tuple[int, str]:
    ruleset = find_game(game).ruleset()
    overrides = [
        "seed=1",
        f"self_play.player_counts=[{ruleset.num_players}]",
        f"self_play.opponents={{{target}: 1}}",
    ]
    learner = Learner(read_config(game, overrides)[0], None, None)
    agent = NetworkAgent("learner", learner.model.policy, ruleset)

    def look() -> tuple[int, str]:
        against = load_agent(target, game)
        result = town_envs.evaluate(agent, ruleset, against=against, games=3000, seed=SEED)
        return learner.steps, with_interval(result.mean, result.ci95, "+.3f")

    outcome: tuple[int, str] = train_for(seconds, learner.update, look, looks=1)[0][1]
    return outcome


def exploit(seconds: float, games: list[str], targets: list[str]) -> None:
    print("| game | frozen opponent | steps | the fresh player's mean reward |\n|---|---|---|---|")
    for game in games:
        for target in targets:
            steps, reward = kept(
                f"exploit-{game}-{target}-{seconds:g}",
                lambda game=game, target=target: best_response(game, target, seconds),  # type: ignore[misc]
            )
            print(f"| `{game}` | `{target}` | {steps:,} | {reward} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["curves", "exploit"])
    parser.add_argument("--minutes", type=float, help="for each run; 5 for curves, 10 for exploit")
    parser.add_argument("--games", nargs="+", default=["town66", "town_builders"])
    parser.add_argument("--targets", nargs="+", default=["ppo", "greedy"])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    if arguments.part == "curves":
        curves(60 * (arguments.minutes or 5))
    else:
        exploit(60 * (arguments.minutes or 10), arguments.games, arguments.targets)


if __name__ == "__main__":
    main()
