"""Turning a user's request into a job, and finding every mistake before any work starts."""

import warnings
from collections.abc import Sequence

from town_envs.agents.registry import pinned, unpinned
from town_envs.checks import InputError
from town_envs.core.variants import overridden
from town_envs.network.checkpoints import Checkpoint
from town_training.configs.reading import ConfigSource, read_config
from town_training.configs.settings import Config, ValidationContext
from town_training.configs.versions import with_versions
from town_training.job import Job
from town_training.logs import read_progress
from town_training.policies.devices import usable
from town_training.policies.kinds import PolicyClass, checked_class, kind_of, with_checked_kwargs
from town_training.runs.folders import RunFolder, run_folder_of


def read(
    source: ConfigSource, overrides: Sequence[str], policy: PolicyClass | None = None
) -> tuple[Config, str]:
    """Read a config, with `policy` in place of its policy. Also return a name for the run."""
    kind = None if policy is None else kind_of(checked_class(policy)) or policy.__name__
    return read_config(source, overrides, ValidationContext(policy_kind=kind))


def plan(
    source: ConfigSource,
    config: Config,
    run: RunFolder,
    policy: PolicyClass | None = None,
    *,
    resume: bool,
    like: RunFolder | None = None,
) -> Job:
    """Complete and check a config, and return the job that trains it in the folder `run`.

    `like` is another run of the same experiment. A new run takes its pinned versions from that run.
    """
    written, home = config.labels, run_folder_of(source)
    earlier = [run] * resume + [like or RunFolder(home or run.path)] * bool(like or home)
    begun = next(filter(None, (each.config() for each in earlier)), None)
    own_class = policy if policy and not kind_of(policy) else None
    # An older run may have begun before `kwargs` were converted to their declared types. Such a run
    # keeps its original values.
    if config.policy.kwargs and not (begun and begun.policy.kwargs == config.policy.kwargs):
        config = config.model_copy(update={"policy": with_checked_kwargs(config.policy, own_class)})
    config = with_versions(config, begun)
    labels = dict(zip(config.evaluation.against, written, strict=True))
    if resume:
        labels |= _labels_in_log(run, config)
    usable(config.device)
    _warn_of_overridden_options(config)
    resumed = run.latest(to_resume=True) if resume else None
    job = Job.of(config, own_class, resumed, labels)
    run.check_free(job.config, resume)
    if resumed and resumed.description.steps < config.total_timesteps:
        check_same_agents(job, resumed)
    return job


def check_same_agents(job: Job, checkpoint: Checkpoint) -> None:
    for name, then in checkpoint.description.players.items():
        if job.settings.get(name, then) != then:
            raise InputError(
                f"{name} has changed since {checkpoint.folder} was trained: it had {then}, and "
                f"now has {job.settings[name]}. Restore the earlier agent, or begin a new run "
                "with start_from"
            )


def _labels_in_log(run: RunFolder, config: Config) -> dict[str, str]:
    """Return the opponents' names in the existing log, so that a resumed run keeps its columns."""
    columns = {column for row in read_progress(run.path) for column in row}
    seats = config.rulesets[0].num_players
    return {
        name: label
        for name in config.evaluation.against
        for label in (unpinned(name), pinned(name))
        if f"eval/{label}_{seats}_players" in columns
    }


def _warn_of_overridden_options(config: Config) -> None:
    """Warn about each option in the config that every variant overrides.

    This is not an error, because such an option may be needed to make other options valid.
    """
    ruleset = config.rulesets[0]
    defaults = ruleset.game.ruleset().option_values()
    changed = [name for name, value in config.options.items() if value != defaults[name]]
    for name in overridden(ruleset, changed):
        warnings.warn(f"options.{name} has no effect, because every variant sets it", stacklevel=2)
