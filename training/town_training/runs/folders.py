"""A run's folder: claiming it, and finding and thinning its checkpoints."""

import contextlib
import io
import itertools
import logging
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from town_envs.core.checks import require
from town_envs.settings import read_settings
from town_training.configs.settings import Config
from town_training.runs.checkpoints import (
    DESCRIPTION,
    RESUME,
    Checkpoint,
    NewerFormatError,
    replace_file,
)

CONFIG, CHECKPOINTS, LOCK = "config.yaml", "checkpoints", ".lock"

# A resumed run may differ from its first config in these keys, and in no others.
_MAY_CHANGE = (
    "total_timesteps",
    "checkpoint_every",
    "keep_checkpoints",
    "device",
    "threads",
    "evaluation.every",
    "evaluation.games",
)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def folder_for(self, steps: int) -> Path:
        return self.path / CHECKPOINTS / f"step_{steps:010d}"

    def checkpoints(self) -> list[Checkpoint]:
        """Those whose description can be read, oldest first."""
        found = []
        for folder in self._checkpoint_folders():
            with _passing_over_damage():
                found.append(Checkpoint.read(folder))
        return found

    def _checkpoint_folders(self) -> list[Path]:
        """Only those that a run wrote: a user's copy under another name is left alone."""
        folders = (self.path / CHECKPOINTS).glob("step_*")
        return sorted(folder for folder in folders if re.fullmatch(r"step_\d{10,}", folder.name))

    def latest(self, *, to_resume: bool = False) -> Checkpoint | None:
        """The last whole checkpoint."""
        return _first_whole(self.checkpoints()[::-1], to_resume)

    def best(self) -> Checkpoint | None:
        """The checkpoint that did best in the periodic evaluation; among equals, the latest."""
        scored = [found for found in self.checkpoints() if found.description.score is not None]
        return _first_whole(sorted(scored, key=lambda found: found.description.score or 0)[::-1])

    def thin(self, keep: int) -> None:
        best = self.best()
        for checkpoint in self.checkpoints()[:-keep]:
            if checkpoint != best:
                doomed = self._set_aside(checkpoint.folder, "partial")
                shutil.rmtree(doomed)

    def tidy_after(self, steps: int) -> None:
        """Clear the way for the checkpoints that a run resumed at `steps` will write."""
        for partial in (self.path / CHECKPOINTS).glob(".*.partial*"):
            shutil.rmtree(partial, ignore_errors=True)
        for folder in self._checkpoint_folders():
            if folder.name > self.folder_for(steps).name:
                self._set_aside(folder, "damaged")

    def _set_aside(self, folder: Path, reason: str) -> Path:
        names = (f".{folder.name}.{reason}{number or ''}" for number in itertools.count())
        return folder.rename(next(p for p in map(folder.with_name, names) if not p.exists()))

    @contextlib.contextmanager
    def claimed(self, config: Config, *, resume: bool) -> Iterator[None]:
        """Make the folder this run's, or raise if it is another's."""
        filelock = require("filelock", "train", "training")
        self.check_free(config, resume)
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / LOCK).acquire(timeout=0)
        except filelock.Timeout:
            raise ValueError(f"another run is training in {self.path} right now") from None
        with lock:
            self.check_free(config, resume)
            yield

    def write_config(self, config: Config) -> None:
        replace_file(self.path / CONFIG, _as_yaml(config.resolved()))

    def check_free(self, config: Config, resume: bool) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file, not a folder")
        if resume and (self.path / CONFIG).exists():
            self._check_same_run(config)
        elif self.path.exists() and set(os.listdir(self.path)) - {LOCK, f".{CONFIG}.partial"}:
            is_run = (self.path / CONFIG).exists()
            advice = "add --resume to carry it on, or choose" if is_run else "choose"
            what = "already holds a run" if is_run else "is not empty, and holds no run"
            raise ValueError(f"{self.path} {what}: {advice} another --out")

    def _check_same_run(self, config: Config) -> None:
        then, now = read_settings(self.path / CONFIG, Config).resolved(), config.resolved()
        if changes := _differences(then, now):
            raise ValueError(
                f"{self.path} holds a run with other settings ({'; '.join(changes)}): resume it "
                f"with its own {CONFIG}, or fine-tune in a new folder with start_from"
            )


@contextlib.contextmanager
def _passing_over_damage() -> Iterator[None]:
    try:
        yield
    except NewerFormatError:
        raise
    except ValueError as damage:
        logging.getLogger(__name__).warning("passing over a checkpoint: %s", damage)
    except FileNotFoundError:  # The run has just thinned it out.
        pass


def _first_whole(checkpoints: list[Checkpoint], to_resume: bool = False) -> Checkpoint | None:
    for checkpoint in checkpoints:
        with _passing_over_damage():
            checkpoint.weights()
            if to_resume:
                checkpoint.arrays(RESUME)
            return checkpoint
    return None


def _differences(then: Any, now: Any, key: str = "") -> list[str]:
    if key.removesuffix(".") in _MAY_CHANGE:
        return []
    if isinstance(then, dict) and isinstance(now, dict):
        return [
            difference
            for name in then | now
            for difference in _differences(then.get(name), now.get(name), f"{key}{name}.")
        ]
    return [] if then == now else [f"{key.removesuffix('.')} was {then}, and is now {now}"]


def _as_yaml(values: dict[str, Any]) -> bytes:
    text = io.BytesIO()
    YAML().dump(values, text)
    return text.getvalue()


def chosen_folder(out: str | os.PathLike[str] | None, name: str, *, resume: bool) -> Path:
    """`out`; or else the first free one of `runs/NAME`, `runs/NAME-2`, …; to resume, the last."""
    if out is not None:
        return Path(os.path.expanduser(out))
    folders = (Path("runs", name if n == 1 else f"{name}-{n}") for n in itertools.count(1))
    last_taken = None
    while (folder := next(folders)).exists():
        last_taken = folder
    return last_taken if resume and last_taken else folder


def find_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    """A checkpoint's folder; a run's folder, for its latest; or `RUN/best`."""
    folder = Path(os.path.expanduser(path))
    if folder.is_file():
        if not (folder.parent / DESCRIPTION).exists():
            raise ValueError(f"{folder} is a file, and a checkpoint is a folder with {DESCRIPTION}")
        folder = folder.parent
    if folder.name == "best" and not folder.exists():
        found = RunFolder(folder.parent).best()
    elif (folder / CONFIG).exists() and not (folder / DESCRIPTION).exists():
        found = RunFolder(folder).latest()
    elif inner := sorted(folder.glob(f"*/{CONFIG}")):
        raise ValueError(f"{folder} holds several runs: name one, such as {inner[0].parent}")
    elif folder.exists():
        found = Checkpoint.read(folder)
    else:
        raise ValueError(f"there is no checkpoint or run folder at {folder}")
    if found is None:
        raise ValueError(f"{folder}: this run has no such checkpoint that is whole")
    return found
