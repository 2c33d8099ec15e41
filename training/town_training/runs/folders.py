"""Managing a run's folder: locking the folder, writing the config, and deleting old checkpoints."""

import contextlib
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from ruamel.yaml import YAML

from town_envs.checks import InputError, require
from town_envs.network.checkpoints import CHECKPOINTS, CONFIG, DESCRIPTION, RESUME, WEIGHTS
from town_envs.network.finding import RunCheckpoints
from town_envs.system.files import discard, draft_of, is_draft, unused, write_atomically
from town_envs.system.json_files import differences
from town_envs.system.progress import tell
from town_training.configs.reading import read_config
from town_training.configs.settings import Config, ValidationContext
from town_training.logs import EVENTS, PROGRESS

LOCK = ".lock"
_UNSAVED = ".unsaved"  # This file marks a run that has not written a checkpoint yet.

# A resumed run may differ from its first config in these keys, and in no others.
MAY_CHANGE = (
    "total_timesteps",
    "checkpoint_every",
    "keep_checkpoints",
    "device",
    "threads",
    "evaluation.every",
    "evaluation.games",
)

# The runs in one folder of seeds may differ from each other in these keys.
MAY_DIFFER_BY_SEED = ("seed", *MAY_CHANGE[1:])


class RunFolder(RunCheckpoints):
    def thin(self, keep: int) -> None:
        """Delete all checkpoints but the best one and the latest `keep`. Call this after saving.

        A checkpoint folder in which the user has put other files is never deleted.
        """
        discard(self.path / _UNSAVED)
        best = self.best()
        for checkpoint in self.checkpoints()[:-keep]:
            folder = checkpoint.folder
            if checkpoint != best and set(os.listdir(folder)) <= {DESCRIPTION, WEIGHTS, RESUME}:
                # Windows refuses while the folder is being read.
                with contextlib.suppress(PermissionError):
                    discard(folder.rename(draft_of(folder)))

    def tidy_after(self, steps: int) -> None:
        """Delete half-written files, and rename the checkpoints that are later than `steps`."""
        for draft in filter(
            is_draft, [*self.path.glob(".*"), *self.path.glob(f"{CHECKPOINTS}/.*")]
        ):
            discard(draft)
        for folder in self.checkpoint_folders():
            if folder.name > self.folder_for(steps).name:
                aside = folder.rename(unused(folder.with_name(f"{folder.name}_set_aside")))
                tell(f"cannot resume from {folder.name}, which is now {aside}")

    @contextlib.contextmanager
    def claimed(self, config: Config, *, resume: bool) -> Iterator[None]:
        """Lock the folder for this run, or raise if the folder belongs to another run."""
        filelock = require("filelock", "train", "training")
        self.check_free(config, resume)
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / LOCK).acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"another run is training in {self.path} right now") from None
        with lock:
            self.check_free(config, resume)
            yield

    def begin(self, config: Config) -> None:
        """Write config.yaml, unless the existing file already has the same settings."""
        if not self.checkpoint_folders():
            (self.path / _UNSAVED).touch()
        if (earlier := self.config()) is None or earlier.resolved() != config.resolved():
            text = io.BytesIO()
            YAML().dump(config.resolved(), text)
            write_atomically(self.path / CONFIG, text.getvalue())

    def config(self) -> Config | None:
        """Return the config of the run in this folder, or None if there is no run to resume."""
        if not self._is_a_run() or self.is_free():
            return None
        return read_config(self.path / CONFIG, context=ValidationContext(is_stored=True))[0]

    def is_free(self) -> bool:
        """Return whether the folder is empty, or holds only a run that never wrote a checkpoint."""
        inside = [*self.path.glob("*"), *self.path.glob(f"{CHECKPOINTS}/*")]
        names = {path.name for path in inside if not is_draft(path)} - {LOCK}
        if _UNSAVED in names:
            return names <= {_UNSAVED, CONFIG, CHECKPOINTS, PROGRESS, EVENTS}
        return not names

    def _is_a_run(self) -> bool:
        return run_folder_of(self.path / CONFIG) is not None and (self.path / CONFIG).exists()

    def check_free(self, config: Config, resume: bool) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a folder")
        if self.is_free():
            return
        if (earlier := self.config()) is None:
            raise InputError(f"{self.path} is not empty, and holds no run: choose another --out")
        if not resume:
            raise InputError(
                f"{self.path} already holds a run: add --resume to continue it. To start a new "
                "run from its weights, choose another --out and set start_from"
            )
        then, now = earlier.resolved(), config.resolved()
        if any(checkpoint.description.policy is None for checkpoint in self.checkpoints()):
            # That run trained a class from `policy=`, and ignored the config's policy.
            now["policy"] = then["policy"]
        if changes := differences(then, now, MAY_CHANGE):
            raise InputError(
                f"{self.path} holds a run with other settings ({'; '.join(changes)}): resume it "
                f"with its own {CONFIG}, or fine-tune in a new folder with start_from"
            )
        if not self.has_reached(config.total_timesteps):
            self._check_can_carry_on()

    def has_reached(self, steps: int) -> bool:
        return (latest := self.latest()) is not None and latest.description.steps >= steps

    def _check_can_carry_on(self) -> None:
        latest, resumable = self.latest(), self.latest(to_resume=True)
        if latest and not (resumable and (latest.folder / RESUME).exists()):
            raise InputError(
                f"{latest.folder} has no whole {RESUME}, so the run cannot be resumed: start a "
                "new run from that checkpoint with start_from"
            )
        if not latest and (self.checkpoint_folders() or not (self.path / _UNSAVED).exists()):
            raise InputError(
                f"{self.path} has no whole checkpoint to resume from: put its {CHECKPOINTS} back, "
                "or start a new run in another --out, and set start_from to any checkpoint"
            )


def chosen_folder(out: str | os.PathLike[str] | None, name: str, *, resume: bool) -> Path:
    """Return `out`, or else the first unused folder among `runs/NAME`, `runs/NAME-2` and so on.

    With `resume`, return the last of those folders that exists.
    """
    if out is not None:
        return Path(os.path.expanduser(out))
    folders = (Path("runs", name if n == 1 else f"{name}-{n}") for n in itertools.count(1))
    last_taken = None
    while (folder := next(folders)).exists():
        last_taken = folder
    return last_taken if resume and last_taken else folder


def run_folder_of(source: object) -> Path | None:
    """If `source` is the `config.yaml` inside a run's folder, return that folder."""
    if not isinstance(source, str | os.PathLike) or Path(source).name != CONFIG:
        return None
    home = Path(os.path.expanduser(source)).parent
    return home if (home / PROGRESS).exists() or any(home.glob(f"{CHECKPOINTS}/step_*")) else None
