"""From what the user asked for to a job, with every mistake found before any work starts."""

from collections.abc import Sequence

from town_envs.agents.registry import pinned, unpinned
from town_training.configs.settings import (
    Config,
    ConfigSource,
    PolicySettings,
    Reading,
    read_config,
)
from town_training.configs.versions import with_versions
from town_training.learning.budget import check_budget
from town_training.learning.learner import Job
from town_training.learning.models import usable
from town_training.learning.policies import Policy, checked_class, kind_of
from town_training.learning.ppo_learners import is_compiled
from town_training.runs.folders import RunFolder, home_of
from town_training.runs.logs import read_progress


def read(
    source: ConfigSource, overrides: Sequence[str], policy: type[Policy] | None = None
) -> tuple[Config, str]:
    """The config with `policy` in the place of its own, and a name for its run."""
    config, name = read_config(source, overrides, Reading(any_kind=policy is not None))
    if policy is not None:
        kind = kind_of(checked_class(policy)) or policy.__name__
        if config.algorithm == "search":
            raise ValueError("algorithm: search runs only the config's own moves or mlp policy")
        if kind != config.policy.kind:
            config = config.model_copy(update={"policy": PolicySettings.model_construct(kind=kind)})
    return config, name


def plan(
    source: ConfigSource,
    config: Config,
    run: RunFolder,
    policy: type[Policy] | None = None,
    *,
    resume: bool,
) -> Job:
    spelt = config.evaluation.against
    earlier, home = run.config() if resume else None, home_of(source)
    config = with_versions(config, earlier or (RunFolder(home).config() if home else None))
    labels = dict(zip(config.evaluation.against, spelt, strict=True))
    if resume:
        labels |= _labels_in_log(run, config)
    usable(config.device)
    own_class = policy if policy and not kind_of(policy) else None
    job = Job.of(config, own_class, run.latest(to_resume=True) if resume else None, labels)
    check_budget(job, is_compiled=config.algorithm == "ppo" and is_compiled(job))
    run.check_free(job.config, resume)
    return job


def _labels_in_log(run: RunFolder, config: Config) -> dict[str, str]:
    """A column keeps the name that it began with, however the config now spells that player."""
    columns = {column for row in read_progress(run.path) for column in row}
    seats = config.tables[0].num_players
    return {
        name: label
        for name in config.evaluation.against
        for label in (unpinned(name), pinned(name))
        if f"eval/{label}_{seats}_players" in columns
    }
