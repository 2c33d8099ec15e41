"""Finds the checkpoint for a path: a checkpoint's folder, a run's folder, or `RUN/best`."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from town_envs.checks import InputError
from town_envs.network.checkpoints import CHECKPOINTS, CONFIG, DESCRIPTION, RESUME, Checkpoint
from town_envs.system.json_files import NewerFormatError


class RunCheckpoints:
    """The checkpoints in the folder of a training run."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def folder_for(self, steps: int) -> Path:
        return self.path / CHECKPOINTS / f"step_{steps:010d}"

    def checkpoint_folders(self) -> list[Path]:
        """List the checkpoint folders named `step_NUMBER`, and ignore copies with other names."""
        folders = (self.path / CHECKPOINTS).glob("step_*")
        return sorted(folder for folder in folders if re.fullmatch(r"step_\d{10,}", folder.name))

    def checkpoints(self) -> list[Checkpoint]:
        """List the checkpoints whose `checkpoint.json` can be read, oldest first."""
        found = []
        for folder in self.checkpoint_folders():
            with _skipping_damaged():
                found.append(Checkpoint.read(folder))
        return found

    def latest(self, *, to_resume: bool = False) -> Checkpoint | None:
        """Return the newest checkpoint that is not damaged, or None if there is none."""
        return _first_undamaged(self.checkpoints()[::-1], to_resume)

    def best(self) -> Checkpoint | None:
        """Return the checkpoint with the best evaluation score. In a tie, return the newest."""
        scored = [found for found in self.checkpoints() if found.description.score is not None]
        return _first_undamaged(
            sorted(scored, key=lambda found: found.description.score or 0)[::-1]
        )


def find_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    folder = Path(os.path.expanduser(path))
    if folder.is_file():
        if not (folder.parent / DESCRIPTION).exists():
            raise InputError(f"{folder} is a file, and a checkpoint is a folder with {DESCRIPTION}")
        folder = folder.parent
    if folder.name == "best" and not folder.exists():
        found = RunCheckpoints(folder.parent).best()
    elif (folder / DESCRIPTION).exists():
        found = Checkpoint.read(folder)
    elif (folder / CONFIG).exists():
        found = RunCheckpoints(folder).latest()
    elif inner := sorted(
        [
            *folder.glob(f"*/{CONFIG}"),
            *folder.glob(f"*/seed_*/{CONFIG}"),
            *folder.glob(f"*/{DESCRIPTION}"),
        ]
    ):
        raise InputError(
            f"{folder} holds several runs or checkpoints: name one, such as {inner[0].parent}"
        )
    elif folder.exists():
        found = Checkpoint.read(folder)
    else:
        raise InputError(f"there is no checkpoint or run folder at {folder}")
    if found is None:
        raise InputError(f"{folder}: this run has no such checkpoint, or the checkpoint is damaged")
    return found


@contextlib.contextmanager
def _skipping_damaged() -> Iterator[None]:
    try:
        yield
    except NewerFormatError:
        raise
    except ValueError as damage:
        logging.getLogger(__name__).warning("skipping a checkpoint: %s", damage)
    except FileNotFoundError:  # The run is still training, and has just deleted this checkpoint.
        pass


def _first_undamaged(checkpoints: list[Checkpoint], to_resume: bool = False) -> Checkpoint | None:
    for checkpoint in checkpoints:
        with _skipping_damaged():
            checkpoint.weights()
            if to_resume:
                checkpoint.arrays(RESUME)
            return checkpoint
    return None
