"""`train`: from a config to a run folder."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from town_envs.arena.progress import progress
from town_envs.core.memory import check_fits
from town_training.agents import checkpoint_named
from town_training.configs.settings import Config, ConfigSource, read_config
from town_training.learning.learner import SCORE, Learner
from town_training.learning.models import usable
from town_training.learning.policies import Policy, policy_recipe
from town_training.players import check_same_shape, torch_threads
from town_training.runs.checkpoints import RESUME, Checkpoint
from town_training.runs.folders import CONFIG, RunFolder, chosen_folder
from town_training.runs.logs import CURVE, PROGRESS, Log, draw_learning_curve


class Stopped(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended a run, after its checkpoint was written."""

    def __init__(self, signal_number: int, checkpoint: Path) -> None:
        super().__init__(signal_number, checkpoint)
        self.signal_number, self.checkpoint = signal_number, checkpoint


def train(
    config: ConfigSource,
    out: str | os.PathLike[str] | None = None,
    *,
    policy: type[Policy] | None = None,
    seed: int | None = None,
    overrides: Sequence[str] = (),
    resume: bool = False,
    quiet: bool = False,
) -> Path:
    """Train from a YAML file, a shipped config's name or a dict, and return the run's folder.

    `policy` is one's own `MaskableActorCriticPolicy` subclass; `overrides` are like `--set`'s.
    """
    settings, name = read_config(config, [*overrides, *([] if seed is None else [f"seed={seed}"])])
    if resume and out is None and not isinstance(config, Mapping) and Path(config).name == CONFIG:
        home = Path(os.path.expanduser(config)).parent
        out = home if (home / PROGRESS).exists() else None
    run = RunFolder(chosen_folder(out, name, resume=resume))
    settings, origin = fine_tuning(settings, run.latest(to_resume=True) if resume else None)
    train_in(run, settings, origin, policy, resume=resume, quiet=quiet)
    return run.path


def train_in(
    run: RunFolder,
    config: Config,
    origin: Checkpoint | None,
    policy: type[Policy] | None = None,
    *,
    resume: bool,
    quiet: bool,
) -> None:
    usable(config.device)
    policy_recipe(policy or config.policy, config.tables[0])
    check_fits(config.tables[-1], config.num_envs, steps_held=3 * config.ppo.n_steps)
    with run.claimed(config, resume=resume), torch_threads(config.threads):
        latest = run.latest()
        is_finished = latest and latest.description.steps >= config.total_timesteps
        if latest and not is_finished and not (latest.folder / RESUME).exists():
            raise ValueError(
                f"{latest.folder} has no {RESUME}, so the run cannot carry on: start a new one "
                "from it with start_from"
            )
        if not is_finished:
            resumed = run.latest(to_resume=True)
            learner = Learner(config, policy, resumed)
            if origin and not resumed:
                learner.take_weights(origin)
            run.write_config(config)
            run.tidy_after(learner.steps)
            try:
                _learn(learner, run, quiet)
            except OSError as error:
                raise OSError(
                    f"cannot write in {run.path} ({error}); --resume carries on"
                ) from None
        if not (is_finished and (run.path / CURVE).exists()):
            draw_learning_curve(run.path, config.tables[0].game.id)


def fine_tuning(
    config: Config, resumed: Checkpoint | None = None
) -> tuple[Config, Checkpoint | None]:
    """The checkpoint that `start_from` names, if any, and the config with that one's policy."""
    if config.start_from is None:
        return config, None
    origin = resumed or checkpoint_named(config.start_from, config.tables[0].game)
    check_same_shape(config.start_from, origin.ruleset, config.tables[0])
    policy = origin.description.policy or config.policy
    if "policy" in config.model_fields_set and config.policy != policy:
        raise ValueError(f"start_from has the policy {policy}: leave policy out, or make it match")
    origin.weights()
    return config.model_copy(update={"policy": policy}), origin


def summary(path: Path) -> str:
    run, lines = RunFolder(path), [f"run:    {path}"]
    for label, checkpoint in ("latest:", run.latest()), ("best:  ", run.best()):
        if checkpoint:
            score = checkpoint.description.score
            scored = "" if score is None else f"  (mean return {score:.2f} in its evaluation)"
            lines.append(f"{label} {checkpoint.folder}{scored}")
    return "\n".join(lines)


def _learn(learner: Learner, run: RunFolder, quiet: bool) -> None:
    config = learner.config
    updates = -(-(config.total_timesteps - learner.steps) // config.rollout_size)
    with (
        contextlib.closing(Log(run.path, learner.steps)) as log,
        _stop_requests() as requests,
        progress(f"training {config.game}", updates, quiet=quiet) as advance,
    ):
        for updates_left in reversed(range(updates)):
            row = learner.update()
            is_checkpoint = updates_left == 0 or learner.passed(config.checkpoint_every)
            is_evaluation = is_checkpoint or learner.passed(config.evaluation.every)
            if is_evaluation and config.evaluation.games:
                row |= learner.evaluate()
            log.write(row)
            stopping = bool(requests)
            if is_checkpoint or stopping:
                learner.save(run.folder_for(learner.steps), row.get(SCORE))
                run.thin(config.keep_checkpoints)
            if stopping:
                raise Stopped(requests[0], run.folder_for(learner.steps))
            advance()


@contextlib.contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the update is finished and saved. Three stop it."""
    requests: list[int] = []

    def note(number: int, _: object) -> None:
        requests.append(number)
        if len(requests) > 2:
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {number: signal.signal(number, note) for number in numbers}
    try:
        yield requests
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
