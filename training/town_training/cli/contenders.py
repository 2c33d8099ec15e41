"""Reading the arguments of `town compare`: agents, folders of seeds, or the folder of a grid."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from town_envs.agents.registry import is_known_name
from town_envs.arena.evaluation.curves import Curve
from town_envs.arena.reports import distinct
from town_envs.checks import InputError, shown
from town_envs.core.game import Ruleset
from town_envs.system.progress import tell
from town_training.cli.references import reference_curves
from town_training.logs import PROGRESS, STEPS, read_progress
from town_training.runs.experiments import GRID, SUMMARY, check_one_experiment, read_grid, seeds_in
from town_training.runs.folders import RunFolder

_EVALUATED, _TRAINING = "eval/mean_reward", "rollout/ep_rew_mean"


class NamedAgents(NamedTuple):
    """One thing to compare: a single agent's name, or the run folders of several seeds."""

    agents: list[str]
    is_by_seed: bool


def contenders_in(names: Sequence[str], *, is_plotted: bool = False) -> dict[str, NamedAgents]:
    found: list[tuple[str, NamedAgents]] = []
    for name in names:
        folder = _folder(name)
        if folder and (folder / GRID).is_file():
            if len(names) > 1:
                raise InputError(
                    f"{name} is a grid: compare it alone to rank its settings, or name folders "
                    "inside it"
                )
            found += _settings_of(folder)
        elif folder and (runs := list(seeds_in(folder).values())):
            found.append((name, _seeds(folder, runs)))
        else:
            found.append((name, NamedAgents([name], is_by_seed=False)))
    if len(found) < 2 and not is_plotted:
        raise InputError(
            f"there is nothing to compare {shown(found[0][0])} with: give two or more agents or "
            "folders of seeds, or the folder of a grid with several settings, or add --plot"
        )
    return distinct(found)


def learning_curves(
    contenders: dict[str, NamedAgents], ruleset: Ruleset, references: Sequence[str] = ()
) -> tuple[dict[str, list[Curve]], str]:
    """Return the runs' learning curves, and a label that says what the curves measure.

    The curves show the runs' evaluations. If a run has fewer than two evaluations and there are no
    reference curves, all curves show the returns in training instead.
    """
    logs = {
        name: [read_progress(folder) for folder in folders if folder]
        for name, named in contenders.items()
        if all(folder and (folder / PROGRESS).is_file() for folder in _folders(named))
        and (folders := _folders(named))
    }

    def curves_of(column: str) -> dict[str, list[Curve]]:
        return {
            name: [
                np.array([(row[STEPS], row[column]) for row in log if column in row])
                for log in runs
            ]
            for name, runs in logs.items()
        }

    evaluated = curves_of(_EVALUATED)
    if references:
        if bare := [name for name, runs in evaluated.items() if not all(map(len, runs))]:
            raise InputError(
                f"{bare[0]} was never evaluated, so it cannot be compared with a reference curve"
            )
        runs = [
            RunFolder(Path(run).expanduser()) for name in logs for run in contenders[name].agents
        ]
        configs = [config for run in runs if (config := run.config())]
        evaluated |= {
            f"{name} (shipped)": reference_curves(name, ruleset, configs) for name in references
        }
    if references or all(len(curve) > 1 for runs in evaluated.values() for curve in runs):
        return evaluated, "mean return in each run's evaluations"
    drawable = {name: runs for name, runs in curves_of(_TRAINING).items() if all(map(len, runs))}
    return drawable, "mean return in training"


def _folders(named: NamedAgents) -> list[Path | None]:
    return [_folder(agent) for agent in named.agents]


def _folder(name: str) -> Path | None:
    path = os.path.expanduser(name)
    return Path(path) if os.path.isdir(path) and not is_known_name(name) else None


def _seeds(folder: Path, runs: list[RunFolder]) -> NamedAgents:
    check_one_experiment({run.path: found.resolved() for run in runs if (found := run.config())})
    if not (folder / SUMMARY).exists():
        tell(f"warning: {folder} has no {SUMMARY}, so its runs may not have finished")
    return NamedAgents([str(run.path) for run in runs], is_by_seed=True)


def _settings_of(folder: Path) -> list[tuple[str, NamedAgents]]:
    settings, seeds = read_grid(folder)
    found = []
    for setting in settings:
        runs = [RunFolder(folder / setting.folder / f"seed_{seed}") for seed in seeds]
        if missing := [run.path for run in runs if not run.path.is_dir()]:
            raise InputError(f"{missing[0]} is missing: finish the grid with town train --resume")
        found.append((setting.folder, _seeds(folder / setting.folder, runs)))
    return found
