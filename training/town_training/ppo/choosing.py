"""Choosing the PPO implementation for a job: the compiled one if possible, or else torch."""

from town_envs.core.states import bytes_for
from town_envs.network.features import features_of
from town_envs.network.policy_settings import MOVES
from town_training.budget import MOVES_PER_POSITION, MemoryNeeds, check_budget
from town_training.job import Job
from town_training.policies.devices import usable
from town_training.ppo.base import PPO
from town_training.ppo.batched import BatchedPPO
from town_training.ppo.collector import ROWS_PER_SAMPLE, can_collect
from town_training.ppo.compiled import CompiledPPO


def choose_class(job: Job) -> type[PPO]:
    config, settings, ruleset = job.config, job.algorithm_settings, job.config.rulesets[-1]
    games = f"num_envs={config.num_envs:,} × ppo.n_steps={settings.n_steps:,} moves"
    if not _can_compile(job):
        held = bytes_for(ruleset, config.num_envs, steps_held=3 * settings.n_steps)
        check_budget(job, MemoryNeeds(games, held, batch=max(settings.batch_size, config.num_envs)))
        return BatchedPPO
    width = features_of(ruleset.game, config.policy.features).LAYOUT.size
    rows = MOVES_PER_POSITION if ruleset.game.is_solo else ROWS_PER_SAMPLE + 4
    sample = ruleset.game.rules.STATE.itemsize + 4 * width * rows
    check_budget(job, MemoryNeeds(games, config.num_envs * settings.n_steps * sample, copies=24))
    return CompiledPPO


def _can_compile(job: Job) -> bool:
    spec = job.spec
    named = [job.agents[name] for name in job.config.opponents if name in job.agents]
    return (
        spec.policy_settings.kind == MOVES
        and spec.is_compiled
        and usable(job.config.device).type == "cpu"
        and can_collect(spec.ruleset, spec.policy_settings.features or 0, named)
    )
