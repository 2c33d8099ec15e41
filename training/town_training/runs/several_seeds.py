"""`town train --seeds`: one run for each seed, here or on a cluster, and a summary of them."""

import functools
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from town_envs.arena.executor import open_executor
from town_envs.arena.intervals import mean_interval
from town_envs.arena.reports import table, with_interval
from town_training.configs.settings import Config, read_config
from town_training.runs.checkpoints import Checkpoint, replace_file
from town_training.runs.folders import RunFolder, chosen_folder
from town_training.runs.trainer import fine_tuning, train_in

SUMMARY = "summary.json"

Files = dict[str, bytes]


class _Job(NamedTuple):
    run: RunFolder
    config: Config
    origin: Checkpoint | None


def train_seeds(
    source: str,
    seeds: list[int],
    out: Path | None,
    overrides: Sequence[str],
    resume: bool,
    workers: int,
    cluster: str | None,
) -> str:
    """Each run gets the folder `seed_N` in `out`. Returns the summary as text."""
    if len(set(seeds)) < len(seeds):
        raise ValueError("--seeds names a seed twice")
    name = read_config(source, overrides)[1]
    folder = chosen_folder(out, name, resume=resume)
    configs = [read_config(source, [*overrides, f"seed={seed}"])[0] for seed in seeds]
    runs = [RunFolder(folder / f"seed_{seed}") for seed in seeds]
    _check_free(folder, resume)
    jobs = [
        _Job(run, *fine_tuning(config, run.latest()))
        for run, config in zip(runs, configs, strict=True)
    ]
    for job in jobs:
        job.run.check_free(job.config, resume)
    with open_executor(workers, cluster) as executor:
        if cluster is None:
            executor.map(functools.partial(_train_here, resume), jobs, label="runs")
        else:
            finished = executor.map(_train_away, map(_parcel, jobs), label="runs")
            for job, files in zip(jobs, finished, strict=True):
                _unpack(files, job.run.path)
                job.run.thin(job.config.keep_checkpoints)
    return _summarise(folder, seeds, runs)


def _check_free(folder: Path, resume: bool) -> None:
    names = [path.name for path in folder.glob("*")]
    is_ours = all(name == SUMMARY or name.startswith(("seed_", ".")) for name in names)
    if names and not (resume and is_ours):
        advice = "add --resume to carry its runs on, or choose" if is_ours else "choose"
        raise ValueError(f"{folder} is not empty: {advice} another --out")


def _train_here(resume: bool, job: _Job) -> None:
    train_in(*job, resume=resume, quiet=True)


def _parcel(job: _Job) -> tuple[Config, Files, Files]:
    """A cluster's worker may not share our disk, so it is sent all that the run starts from."""
    return job.config, _packed(job.run.path), _packed(job.origin.folder) if job.origin else {}


def _train_away(parcel: tuple[Config, Files, Files]) -> Files:
    config, so_far, origin = parcel
    with tempfile.TemporaryDirectory() as scratch:
        run, start = Path(scratch, "run"), Path(scratch, "start")
        _unpack(so_far, run)
        _unpack(origin, start)
        checkpoint = Checkpoint.read(start) if origin else None
        train_in(RunFolder(run), config, checkpoint, resume=True, quiet=True)
        return _packed(run)


def _packed(folder: Path) -> Files:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        replace_file(folder / name, content)


def _summarise(folder: Path, seeds: list[int], runs: list[RunFolder]) -> str:
    finals = [checkpoint.description for run in runs if (checkpoint := run.latest())]
    scores = [final.score for final in finals if final.score is not None]
    summary: dict[str, Any] = {
        "format_version": 1,
        "runs": [
            {"seed": seed, "folder": run.path.name, "steps": final.steps, "score": final.score}
            for seed, run, final in zip(seeds, runs, finals, strict=True)
        ],
        "mean": float(np.mean(scores)) if scores else None,
        "ci95": mean_interval(np.array(scores)) if len(scores) > 1 else None,
    }
    replace_file(folder / SUMMARY, json.dumps(summary, indent=2).encode() + b"\n")
    rows = [["run", "steps", "last evaluation"]] + [
        [str(run.path), f"{final.steps:,}", "none" if final.score is None else f"{final.score:.3f}"]
        for run, final in zip(runs, finals, strict=True)
    ]
    if summary["ci95"]:
        rows.append(
            ["mean [95%, over seeds]", "", with_interval(summary["mean"], summary["ci95"], ".3f")]
        )
    return table(rows)
