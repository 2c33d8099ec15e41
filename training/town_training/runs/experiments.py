"""Reading and checking a folder of seeds, or a grid of such folders."""

import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from town_envs.checks import InputError
from town_envs.system.json_files import differences, read_json, validated
from town_training.configs.grids import Setting
from town_training.runs.folders import MAY_DIFFER_BY_SEED, RunFolder

SUMMARY, GRID = "summary.json", "grid.json"


class _Setting(BaseModel):
    folder: str = Field(pattern=r"^[^/\\\x00]+$")
    values: dict[str, Any] = {}


class _Grid(BaseModel):
    settings: list[_Setting] = Field(min_length=1)
    seeds: list[int] = Field(min_length=1)


def read_grid(folder: Path) -> tuple[list[Setting], list[int]]:
    """Read a grid's `grid.json`, and return the grid's settings and seeds."""
    try:
        with (folder / GRID).open("rb") as file:
            grid = validated(_Grid, read_json(file, "a grid", 10**8, "format_version", 1))
    except InputError as error:
        raise InputError(f"{folder / GRID}: {error}") from None
    return [Setting(one.folder, one.values) for one in grid.settings], grid.seeds


def seeds_in(folder: Path) -> dict[int, RunFolder]:
    runs = [path for path in folder.glob("seed_*/") if re.fullmatch(r"seed_\d+", path.name, re.A)]
    return dict(sorted((int(run.name.removeprefix("seed_")), RunFolder(run)) for run in runs))


def check_one_experiment(configs: dict[Path, dict[str, Any]]) -> None:
    """Raise unless the runs have different seeds, and otherwise train in the same way.

    `configs` maps each run's folder to the run's resolved config.
    """
    seeds: dict[int, Path] = {}
    for path, config in configs.items():
        first, reference = next(iter(configs.items()))
        if changes := differences(reference, config, MAY_DIFFER_BY_SEED):
            raise InputError(
                f"{first} and {path} are not seeds of one experiment ({'; '.join(changes)}): "
                "keep other settings in another folder"
            )
        if (other := seeds.setdefault(config["seed"], path)) != path:
            raise InputError(f"{other} and {path} have the same seed, {config['seed']}")
