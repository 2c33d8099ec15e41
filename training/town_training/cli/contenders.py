"""What `town compare` is given: players, folders of several seeds, or a grid's folder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from town_envs.agents.registry import is_known_name
from town_envs.arena.curves import Curve
from town_envs.arena.progress import tell
from town_envs.arena.reports import distinct
from town_envs.core.checks import shown
from town_training.runs.logs import PROGRESS, STEPS, read_progress

_GRID, _SUMMARY = "grid.json", "summary.json"
_EVALUATED, _TRAINING = "eval/mean_reward", "rollout/ep_rew_mean"


class Named(NamedTuple):
    """One player's name, or the folder of each seed's run."""

    players: list[str]
    is_by_seed: bool


class _Setting(BaseModel):
    folder: str = Field(pattern=r"^[^/\\\x00]+$")


class _Grid(BaseModel):
    format_version: Literal[1]
    settings: list[_Setting]
    seeds: list[int] = Field(min_length=1)


def contenders_in(names: Sequence[str]) -> dict[str, Named]:
    found: list[tuple[str, Named]] = []
    for name in names:
        folder = _folder(name)
        if folder and (folder / _GRID).is_file():
            if len(names) > 1:
                raise ValueError(f"{name} is a grid: compare it alone, or name folders inside it")
            found += _settings_of(folder)
        elif folder and (runs := _runs_in(folder)):
            found.append((name, _seeds(folder, runs)))
        else:
            found.append((name, Named([name], is_by_seed=False)))
    if len(found) < 2:
        raise ValueError(
            f"there is nothing to compare {shown(found[0][0])} with: give two or more players or "
            "folders of seeds, or the folder of a grid with several settings"
        )
    return distinct(found)


def learning_curves(contenders: dict[str, Named]) -> tuple[dict[str, list[Curve]], str]:
    """The runs' evaluations; or their returns in training, if some run has no curve of those."""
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
    if all(len(curve) > 1 for runs in evaluated.values() for curve in runs):
        return evaluated, "mean return in each run's evaluations"
    drawable = {name: runs for name, runs in curves_of(_TRAINING).items() if all(map(len, runs))}
    return drawable, "mean return in training"


def _folders(named: Named) -> list[Path | None]:
    return [_folder(player) for player in named.players]


def _folder(name: str) -> Path | None:
    path = os.path.expanduser(name)
    return Path(path) if os.path.isdir(path) and not is_known_name(name) else None


def _runs_in(folder: Path) -> list[Path]:
    runs = [path for path in folder.glob("seed_*/") if re.fullmatch(r"seed_\d+", path.name, re.A)]
    return sorted(runs, key=lambda run: int(run.name.removeprefix("seed_")))


def _seeds(folder: Path, runs: list[Path]) -> Named:
    if not (folder / _SUMMARY).exists():
        tell(f"warning: {folder} has no {_SUMMARY}, so its runs may not have finished")
    return Named([str(run) for run in runs], is_by_seed=True)


def _settings_of(folder: Path) -> list[tuple[str, Named]]:
    try:
        grid = _Grid.model_validate_json((folder / _GRID).read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        what = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise ValueError(f"{folder / _GRID} is damaged, or of a later format: {what}") from None
    found = []
    for setting in grid.settings:
        runs = [folder / setting.folder / f"seed_{seed}" for seed in grid.seeds]
        if missing := [run for run in runs if not run.is_dir()]:
            raise ValueError(f"{missing[0]} is missing: finish the grid with town train --resume")
        found.append((setting.folder, _seeds(folder / setting.folder, runs)))
    if not found:
        raise ValueError(f"{folder / _GRID} lists no settings")
    return found
