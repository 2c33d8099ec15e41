"""A run's folder: claiming it, its config, and thinning its checkpoints."""

import contextlib
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from town_envs.core.checks import require
from town_envs.core.files import discard, is_draft, write_whole
from town_envs.network.finding import CHECKPOINTS, CONFIG, RunCheckpoints
from town_training.configs.settings import Config, Reading, read_config
from town_training.configs.versions import as_written_by_a_run
from town_training.runs.logs import CURVE, EVENTS, PROGRESS

LOCK = ".lock"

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


class RunFolder(RunCheckpoints):
    def thin(self, keep: int) -> None:
        best = self.best()
        for checkpoint in self.checkpoints()[:-keep]:
            if checkpoint != best:
                discard(self._set_aside(checkpoint.folder, "partial"))

    def tidy_after(self, steps: int) -> None:
        """Clear the way for the checkpoints that a run resumed at `steps` will write."""
        for draft in filter(
            is_draft, [*self.path.glob(".*"), *self.path.glob(f"{CHECKPOINTS}/.*")]
        ):
            discard(draft)
        for folder in self.checkpoint_folders():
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
        text = io.BytesIO()
        YAML().dump(config.resolved(), text)
        write_whole(self.path / CONFIG, text.getvalue())

    def config(self) -> Config | None:
        """That of the run that there is to carry on, if any."""
        if not (self.path / CONFIG).exists() or self.is_stillborn():
            return None
        lenient = Reading(any_kind=True, any_player=True)
        return as_written_by_a_run(read_config(self.path / CONFIG, reading=lenient)[0])

    def is_stillborn(self) -> bool:
        """Whether a run began here but saved nothing, so that another may take its place."""
        inside = [*self.path.glob("*"), *self.path.glob(f"{CHECKPOINTS}/*")]
        names = {path.name for path in inside if not is_draft(path)}
        own = {CONFIG, CHECKPOINTS, PROGRESS, EVENTS, CURVE, LOCK}
        return names <= own and (CONFIG not in names or bool(names & {PROGRESS, EVENTS}))

    def check_free(self, config: Config, resume: bool) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file, not a folder")
        if self.is_stillborn() and (self.path / CONFIG).exists() == any(self.path.glob("[!.]*")):
            return
        is_run = (self.path / CONFIG).exists()
        if not (resume and is_run):
            advice = "add --resume to carry it on, or choose" if is_run else "choose"
            what = "already holds a run" if is_run else "is not empty, and holds no run"
            raise ValueError(f"{self.path} {what}: {advice} another --out")
        then, now = (self.config() or config).resolved(), config.resolved()
        if any(checkpoint.description.policy is None for checkpoint in self.checkpoints()):
            now["policy"] = then["policy"]  # Such a config names a policy that the run ignored.
        if changes := _differences(then, now):
            raise ValueError(
                f"{self.path} holds a run with other settings ({'; '.join(changes)}): resume it "
                f"with its own {CONFIG}, or fine-tune in a new folder with start_from"
            )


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


def chosen_folder(out: str | os.PathLike[str] | None, name: str, *, resume: bool) -> Path:
    """`out`; or else the first free one of `runs/NAME`, `runs/NAME-2`, …; to resume, the last."""
    if out is not None:
        return Path(os.path.expanduser(out))
    folders = (Path("runs", name if n == 1 else f"{name}-{n}") for n in itertools.count(1))
    last_taken = None
    while (folder := next(folders)).exists():
        last_taken = folder
    return last_taken if resume and last_taken else folder


def home_of(source: object) -> Path | None:
    """The run whose own `config.yaml` this is, if it is one."""
    if not isinstance(source, str | os.PathLike) or Path(source).name != CONFIG:
        return None
    home = Path(os.path.expanduser(source)).parent
    return home if (home / PROGRESS).exists() or any(home.glob(f"{CHECKPOINTS}/step_*")) else None
