"""The training loop, which turns a config into a run folder."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from town_envs.checks import InputError, checked_seed, shown
from town_envs.parallel.executor import Executor, open_executor
from town_envs.system.progress import progress
from town_envs.system.signals import Interrupted, deferred_signals
from town_training.configs.reading import ConfigSource
from town_training.job import Job
from town_training.learner import Learner
from town_training.logs import CURVE, SCORE, Log, draw_learning_curve
from town_training.policies.kinds import PolicyClass
from town_training.runs import planning
from town_training.runs.folders import RunFolder, chosen_folder, run_folder_of
from town_training.sb3.callbacks import Sb3Callbacks

_TICKS = 1000  # the number of increments in the progress bar


class Stopped(Interrupted):
    """Raised when Ctrl-C or SIGTERM has stopped a run, after the run has written a checkpoint."""

    def __init__(self, signal_number: int, checkpoint: Path) -> None:
        super().__init__(signal_number)
        self.args, self.checkpoint = (signal_number, checkpoint), checkpoint


def train(
    config: ConfigSource,
    out: str | os.PathLike[str] | None = None,
    *,
    policy: PolicyClass | None = None,
    seed: int | None = None,
    overrides: Sequence[str] = (),
    resume: bool = False,
    quiet: bool = False,
    callback: Any = None,
    cluster: str | None = None,
) -> Path:
    """Train a network from a config, and write the checkpoints and logs to a run folder.

    This function does the same as the command `town train`. On one machine's CPU, the same config
    and seed always give the same weights, even if the run is stopped and resumed. The function does
    not change the state of the caller's global random generators. Ctrl-C or SIGTERM stops the run
    after the current update, and saves a checkpoint first.

    Args:
        config: The path of a YAML file, the name of a shipped config such as `"quickstart"`, or a
            dict of config keys.
        out: The run's folder. The default is a new folder in `runs/`. The folder must be new or
            empty, unless you resume a run. A folder whose run never reached a checkpoint counts as
            empty.
        policy: A network class to train in place of the config's `policy.kind`. `register_policy`
            describes which classes are allowed. If the class is not registered, you must pass it
            again as `policy=` to `load_agent`, `load_model` and a resumed `train`.
        seed: A seed to use in place of the config's `seed`.
        overrides: Changes to the config, each written as `"KEY=VALUE"`, such as
            `"ppo.learning_rate=1e-3"`.
        resume: Whether to continue the run in `out` from its last complete checkpoint. A resumed
            run may change only these keys: `total_timesteps`, `checkpoint_every`,
            `keep_checkpoints`, `device`, `threads`, `evaluation.every` and `evaluation.games`.
        quiet: Whether to hide the progress bar.
        callback: A Stable-Baselines3 callback, or a list of callbacks. The callback's `model` is a
            `MaskablePPO` that holds the run's network. Numbers that the callback records in its
            logger are added to the run's log. With PPO, `on_step` is called `n_steps` times after
            each rollout. With any other algorithm, `on_step` is called once for each rollout. If
            `on_step` returns False, the current update is finished and saved, and `train` returns.
        cluster: The address of a Dask scheduler, such as `"tcp://HOST:PORT"`, whose workers play
            the run's games. Only `algorithm: search` can use a cluster.

    Returns:
        The path of the run's folder. The path can be used wherever an agent is expected.

    Raises:
        ValueError: If the config has a mistake, if the run would not fit in memory or in a
            checkpoint, or if `out` holds other files or a run with other settings.
        OSError: If a checkpoint cannot be written. You can then continue with `resume=True`.

    Example:
        >>> import town_training
        >>> config = {"game": "town66_solo", "total_timesteps": 1024, "num_envs": 64}
        >>> run = town_training.train(config, out="runs/short", quiet=True)
        >>> (run / "progress.csv").exists()
        True
    """
    overrides = [*overrides, *([] if seed is None else [f"seed={checked_seed(seed)}"])]
    settings, name = planning.read(config, overrides, policy)
    if cluster is not None and not settings.section_class.uses_cluster:
        raise InputError(
            "a single run can use a cluster only with algorithm: search. To train several runs on "
            "a cluster, add --seeds or --vary"
        )
    if not (callback is None or callable(callback) or isinstance(callback, list | BaseCallback)):
        raise InputError(f"callback must be a Stable-Baselines3 callback, not {shown(callback)}")
    run = RunFolder(
        chosen_folder(out or (run_folder_of(config) if resume else None), name, resume=resume)
    )
    job = planning.plan(config, settings, run, policy, resume=resume)
    with (
        open_executor(cluster=cluster, quiet=True)
        if cluster
        else contextlib.nullcontext() as executor
    ):
        train_in(run, job, resume=resume, quiet=quiet, callback=callback, executor=executor)
    return run.path


def train_in(
    run: RunFolder,
    job: Job,
    *,
    resume: bool,
    quiet: bool,
    callback: Any = None,
    executor: Executor | None = None,
) -> None:
    """Train a job in the given run folder, continuing from the folder's last checkpoint."""
    config = job.config
    with run.claimed(config, resume=resume):
        is_finished = run.has_reached(config.total_timesteps)
        if not is_finished:
            learner = Learner(job, run.latest(to_resume=True), executor)
            run.begin(config)
            run.tidy_after(learner.steps)
            _learn(learner, run, callback, quiet)
        if not (is_finished and (run.path / CURVE).exists()):
            with _suggesting_resume(run):
                draw_learning_curve(run.path, config.rulesets[0].game.id)


def summary(path: Path) -> str:
    """Describe a run's latest and best checkpoints, for `town train` to print."""
    run, lines = RunFolder(path), [f"run:    {path}"]
    for label, checkpoint in ("latest:", run.latest()), ("best:  ", run.best()):
        if checkpoint:
            score = checkpoint.description.score
            scored = "" if score is None else f"  (mean return {score:.2f} in its evaluation)"
            lines.append(f"{label} {checkpoint.folder}{scored}")
    return "\n".join(lines)


def _learn(learner: Learner, run: RunFolder, callback: Any, quiet: bool) -> None:
    config, first, ticks = learner.config, learner.steps, 0
    with (
        contextlib.closing(Log(run.path, first)) as log,
        deferred_signals() as requests,
        progress(f"training {config.game}", _TICKS, quiet=quiet) as advance,
    ):
        if callback is not None:
            learner.run.callbacks = Sb3Callbacks(callback, learner)
        callbacks = learner.run.callbacks
        is_last = False
        while not is_last:
            row = learner.update()
            is_last = learner.steps >= config.total_timesteps or callbacks.has_stopped
            is_checkpoint = is_last or learner.passed(config.checkpoint_every)
            if config.evaluation.games and (
                is_checkpoint or learner.passed(config.evaluation.every)
            ):
                row |= learner.evaluate()
            for each in callbacks.log(row):
                log.write(each)
            stopping = bool(requests)
            if is_checkpoint or stopping:
                with _suggesting_resume(run):
                    learner.save(run.folder_for(learner.steps), row.get(SCORE))
                    run.thin(config.keep_checkpoints)
            if stopping:
                raise Stopped(requests[0], run.folder_for(learner.steps))
            done = min((learner.steps - first) / max(config.total_timesteps - first, 1), 1)
            while ticks < int(_TICKS * done):
                ticks += 1
                advance()
        for row in callbacks.on_training_end():
            log.write(row)


@contextlib.contextmanager
def _suggesting_resume(run: RunFolder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(f"cannot write in {run.path} ({error}); use --resume to continue") from None
