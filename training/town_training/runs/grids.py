"""Training a run for each seed and setting of `--seeds` and `--vary`, locally or on a cluster."""

import functools
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from town_envs.arena.intervals import mean_interval
from town_envs.arena.reports import table, with_interval
from town_envs.checks import InputError
from town_envs.network.checkpoints import CHECKPOINTS
from town_envs.parallel.executor import open_executor
from town_envs.system.files import discard, drafting, write_atomically
from town_envs.system.hardware import cores
from town_training.configs.grids import Setting, settings_of
from town_training.job import Job
from town_training.runs import planning
from town_training.runs.experiments import GRID, SUMMARY, check_one_experiment, read_grid, seeds_in
from town_training.runs.folders import LOCK, RunFolder, chosen_folder
from town_training.runs.trainer import train_in

Files = dict[str, bytes]


def train_grid(
    source: str,
    seeds: list[int],
    vary: Sequence[str],
    out: Path | None,
    overrides: Sequence[str],
    resume: bool,
    workers: int,
    cluster: str | None,
) -> str:
    """Train each run in the folder `SETTING/seed_N` inside `out`, and return a summary as text.

    With `resume`, the runs that already exist in `out` are finished too, even if the arguments do
    not name them.
    """
    if len(set(seeds)) < len(seeds):
        raise InputError("--seeds names a seed twice")
    settings = settings_of(vary)
    first, name = planning.read(source, [*overrides, *settings[0].overrides])
    folder = chosen_folder(out, name, resume=resume)
    _check_free(folder, resume, is_grid=bool(vary))
    earlier, listed = read_grid(folder) if resume and (folder / GRID).exists() else ([], [])
    settings = settings_of(vary, earlier)
    begun = [seed for setting in settings for seed in seeds_in(folder / setting.folder)] * resume
    seeds = list(dict.fromkeys([*listed, *begun, *seeds])) or [first.seed]
    share = 1 if cluster else max(cores() // max(min(workers, len(settings) * len(seeds)), 1), 1)
    runs = [
        (run, job._replace(cores=share))
        for setting in settings
        for run, job in _plan(
            source, [*overrides, *setting.overrides], folder, setting, seeds, resume
        )
    ]
    with open_executor(workers, cluster, graceful=True) as executor:
        for run, job in runs:
            if not run.has_reached(job.config.total_timesteps):
                # A summary would claim that the runs are finished.
                discard(run.path.with_name(SUMMARY))
        if vary:
            _write_grid(folder, settings, seeds)
        if cluster is None:
            executor.map(functools.partial(_train_locally, resume), runs, label="runs")
        else:
            tasks = [(job, _packed(run.path)) for run, job in runs]
            for index, files in executor.as_finished(_train_remotely, tasks, label="runs"):
                _receive(files, *runs[index])
    rows = [["run", "steps", "last evaluation"]]
    for setting in settings:
        own = [RunFolder(folder / setting.folder / f"seed_{seed}") for seed in seeds]
        rows += _summarise(folder / setting.folder, seeds, own, first.evaluation.games)
    return table(rows)


def _plan(
    source: str,
    overrides: list[str],
    folder: Path,
    setting: Setting,
    seeds: list[int],
    resume: bool,
) -> list[tuple[RunFolder, Job]]:
    """Plan the runs of one setting, and check that they differ only in their seeds."""
    runs = [RunFolder(folder / setting.folder / f"seed_{seed}") for seed in seeds]
    # If a whole section is varied, a key that the section leaves out must not be copied from
    # another setting's run.
    is_alike = not any(isinstance(value, dict) for value in setting.values.values())
    others = [RunFolder(path) for path in sorted(folder.glob("*/seed_*"))] * is_alike
    like = next((run for run in (*runs, *others) if run.config()), None)
    planned, configs = [], {}
    for seed, run in zip(seeds, runs, strict=True):
        config = planning.read(source, [*overrides, f"seed={seed}"])[0]
        job = planning.plan(source, config, run, resume=resume, like=like)
        is_finished = run.has_reached(config.total_timesteps)
        configs[run.path] = ((is_finished and run.config()) or job.config).resolved()
        planned.append((run, job))
    check_one_experiment(configs)
    finals = [checkpoint for run in runs if (checkpoint := run.latest())]
    for run, job in planned:
        if finals and not run.latest():
            planning.check_same_agents(job, finals[0])
    return planned


def _check_free(folder: Path, resume: bool, *, is_grid: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    runs = [RunFolder(path) for path in folder.glob("*/seed_*" if is_grid else "seed_*")]
    is_begun = not all(run.is_free() for run in runs)
    own = (
        {GRID, *(run.path.parent.name for run in runs)} if is_grid else {SUMMARY} if runs else set()
    )
    names = {path.name for path in folder.glob("[!.]*")} - {run.path.name for run in runs}
    is_ours = names <= own or (resume and is_begun and (GRID in names) == is_grid)
    if not is_ours or (is_begun and not resume):
        advice = "add --resume to continue its runs, or choose" if is_ours else "choose"
        raise InputError(f"{folder} is not empty: {advice} another --out")
    if GRID in names:
        read_grid(folder)  # Raise if the file is the user's own, and not a grid.


def _write_grid(folder: Path, settings: list[Setting], seeds: list[int]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    grid = {"format_version": 1, "settings": [one._asdict() for one in settings], "seeds": seeds}
    write_atomically(folder / GRID, json.dumps(grid, indent=2).encode() + b"\n")


def _train_locally(resume: bool, work: tuple[RunFolder, Job]) -> None:
    train_in(*work, resume=resume, quiet=True)


def _train_remotely(task: tuple[Job, Files]) -> Files:
    """Train one run on a cluster's worker, and return the run's files.

    The worker may not share this machine's disk, so the run's existing files are sent to it.
    """
    job, so_far = task
    with tempfile.TemporaryDirectory() as scratch:
        run = RunFolder(Path(scratch, "run"))
        _unpack(so_far, run.path)
        train_in(run, job, resume=True, quiet=True)
        return _packed(run.path)


def _receive(files: Files, run: RunFolder, job: Job) -> None:
    """Write the files that a worker returned into the run's folder.

    The checkpoints are written last, each atomically, so a run that looks finished has all its
    logs.
    """
    with run.claimed(job.config, resume=True):
        latest = run.latest(to_resume=True) or run.latest()
        run.tidy_after(latest.description.steps if latest else 0)
        checkpoints: dict[str, Files] = {}
        for name in [name for name in files if name.startswith(f"{CHECKPOINTS}/")]:
            folder, _, file = name.rpartition("/")
            checkpoints.setdefault(folder, {})[file] = files.pop(name)
        _unpack(files, run.path)
        (run.path / CHECKPOINTS).mkdir(exist_ok=True)
        for folder, own in checkpoints.items():
            if not (run.path / folder).exists():
                with drafting(run.path / folder) as draft:
                    _unpack(own, draft)
        run.thin(job.config.keep_checkpoints)


def _packed(folder: Path) -> Files:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.name != LOCK)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)


def _summarise(
    folder: Path, seeds: list[int], runs: list[RunFolder], games: int
) -> list[list[str]]:
    finals = [checkpoint.description for run in runs if (checkpoint := run.latest())]
    scores = [final.score for final in finals if final.score is not None]
    summary: dict[str, Any] = {
        "format_version": 1,
        "runs": [
            {"seed": seed, "folder": run.path.name, "steps": final.steps, "score": final.score}
            for seed, run, final in zip(seeds, runs, finals, strict=True)
        ],
        "mean": float(np.mean(scores)) if scores else None,
        "ci95": mean_interval(np.array(scores), 1 / max(games, 1)) if len(scores) > 1 else None,
    }
    write_atomically(folder / SUMMARY, json.dumps(summary, indent=2).encode() + b"\n")
    rows = [
        [str(run.path), f"{final.steps:,}", "none" if final.score is None else f"{final.score:.3f}"]
        for run, final in zip(runs, finals, strict=True)
    ]
    if summary["ci95"]:
        rows.append(
            ["mean [95%, over seeds]", "", with_interval(summary["mean"], summary["ci95"], ".3f")]
        )
    return rows
