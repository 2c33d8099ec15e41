"""The baselines for rule variants: `python -m benchmarks.generalisation`.

It trains `town_builders_variants` in four ways with three seeds each, which takes about two hours
of one core. The runs are kept in runs/generalisation, and an interrupted command continues. It then
writes generalisation.json, the figure and one network's weights, and prints the tables.
`--what-rules-are-worth` only measures what an agent loses by assuming the default rules.
"""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typer

import town_envs
from benchmarks.baselines import NETWORKS, ROOT, SEEDS, keep_weights
from benchmarks.speed.report import table
from town_envs.agents import BatchedAgent, make_agent
from town_envs.arena.benchmark.suites import PANEL
from town_envs.arena.reports import with_interval
from town_envs.core.states import States, blank_states
from town_envs.parallel.executor import open_executor
from town_envs.system.files import write_atomically
from town_training import train
from town_training.runs.folders import RunFolder

GAME, CONFIG, RUNS = "town_builders", "town_builders_variants", Path("runs/generalisation")
RESULTS = ROOT / "benchmarks" / "generalisation.json"
FIGURE = ROOT / "docs" / "images" / "generalisation.png"
SHIPPED = "1,000 variants, rules observed"
SETTINGS: dict[str, tuple[str | None, bool]] = {  # `variants` and `observe_rules`
    "default rules": (None, False),
    "10 variants, rules observed": ("train:10", True),
    "1,000 variants": ("train:1000", False),
    SHIPPED: ("train:1000", True),
}


class AssumesDefaultRules(BatchedAgent):
    """Shows an agent its games with the default points, colour bonus and ending.

    The agent still knows the true characters, because they decide which moves are legal.
    """

    def __init__(self, agent: BatchedAgent) -> None:
        super().__init__()
        self._agent, self.name = agent, f"{agent.name}, assuming the default rules"

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        assumed, default = states.copies(rows), blank_states(states.ruleset.base)[0]
        for field in "row_vp", "max_only", "finishes_round", "ending":
            assumed.records[field] = default[field]
        return self._agent.step(assumed, np.arange(len(rows)), keys)


def cost_of_assuming() -> str:
    rows = []
    for name in "greedy-v0", "ppo-v1":
        assuming = AssumesDefaultRules(make_agent(name))
        result = town_envs.evaluate(assuming, GAME, against=name, games=6000, variants="test")
        rows.append([f"`{name}`", with_interval(result.mean, result.ci95, "+.3f")])
    return table(["agent", "mean reward when it assumes the default rules [95%]"], rows)


def panel_score(checkpoint: Path, variants: str | None, games: int) -> float:
    """Return the mean reward against the benchmark's panel, on deals that the benchmark lacks."""
    settings: dict[str, Any] = {"variants": variants, "games": games, "quiet": True}
    means = [town_envs.evaluate(checkpoint, against=each, **settings).mean for each in PANEL]
    return float(np.mean(means))


def trained(task: tuple[str, int]) -> dict[str, Any]:
    """Train one run, choose its checkpoint on the split `validation`, and score that checkpoint."""
    name, seed = task
    variants, observe_rules = SETTINGS[name]
    run = RUNS / f"{variants}-{observe_rules}".replace(":", "_") / f"seed_{seed}"
    if not (stored := run.with_suffix(".json")).exists():
        overrides = [f"variants={variants or 'none'}", f"options.observe_rules={observe_rules}"]
        train(CONFIG, run, seed=seed, overrides=overrides, resume=run.exists(), quiet=True)
        # Playing under other rules than those of training is the purpose here.
        warnings.filterwarnings("ignore", ".* plays by the rules that it was trained with")
        torch.set_num_threads(1)  # The runs share the cores.
        checkpoints = list(RunFolder(run).checkpoints())
        scores = [panel_score(each.folder, "validation", 600) for each in checkpoints]
        chosen = checkpoints[int(np.argmax(scores))]
        result = {
            "setting": name,
            "seed": seed,
            "checkpoint": chosen.folder.as_posix(),
            "cpu_seconds": max(each.description.cpu_seconds for each in checkpoints),
            "validation": max(scores),
            "train": panel_score(chosen.folder, variants, 1800),
            "test": town_envs.benchmark(chosen.folder, variants="test", quiet=True).mean,
        }
        write_atomically(stored, json.dumps(result).encode())
    return dict(json.loads(stored.read_text()))


def scores_of(results: list[dict[str, Any]], name: str, split: str) -> list[float]:
    return [result[split] for result in results if result["setting"] == name]


def draw(results: list[dict[str, Any]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7.5, 3.4), dpi=130, layout="constrained")
    axes = figure.subplots()
    styles = ("train", "its training rules", "o", -0.13), ("test", "unseen rules (test)", "D", 0.13)
    for split, label, marker, shift in styles:
        scores = np.array([scores_of(results, name, split) for name in SETTINGS])
        places = np.repeat(np.arange(len(SETTINGS)) + shift, len(SEEDS))
        axes.scatter(scores.ravel(), places, s=24, marker=marker, alpha=0.75, label=label)
    axes.set_yticks(range(len(SETTINGS)), SETTINGS)
    axes.set_xlabel("mean reward against the panel, three players (a point for each seed)")
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(FIGURE)


def summary(results: list[dict[str, Any]]) -> str:
    def cell(name: str, split: str) -> str:
        scores = scores_of(results, name, split)
        return f"{np.mean(scores):+.2f} ({', '.join(f'{score:+.2f}' for score in scores)})"

    rows = [[name, cell(name, "train"), cell(name, "test")] for name in SETTINGS]
    return table(["trained on", "on its training rules", "on the benchmark"], rows)


def main(workers: int = 2, what_rules_are_worth: bool = False) -> None:
    if what_rules_are_worth:
        print(cost_of_assuming())
        return
    tasks = [(name, seed) for seed in SEEDS for name in SETTINGS]
    with open_executor(workers) as executor:
        results = list(executor.map(trained, tasks, label="generalisation"))
    write_atomically(RESULTS, json.dumps(results, indent=1).encode() + b"\n")
    draw(results)
    shipped = Path(results[tasks.index((SHIPPED, SEEDS[0]))]["checkpoint"])
    keep_weights(shipped, NETWORKS / GAME / "equivariant-variants")
    print(summary(results), cost_of_assuming(), sep="\n\n")
    print(f"\nTraining took {sum(each['cpu_seconds'] for each in results) / 60:.0f} minutes.")


if __name__ == "__main__":
    typer.run(main)
