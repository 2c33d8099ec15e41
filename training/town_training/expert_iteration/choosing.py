"""Checking that expert iteration can train a job."""

from town_envs.agents.search.agents import ExpertAgent
from town_envs.checks import InputError
from town_training.budget import MemoryNeeds, check_budget
from town_training.expert_iteration.algorithm import ExpertIteration
from town_training.job import Job
from town_training.policies.state_dicts import weights_of

_MOVES_PER_GAME, _BYTES_PER_MOVE = 150, 100


def choose_class(job: Job) -> type[ExpertIteration]:
    settings, state = job.algorithm_settings, job.spec.ruleset.game.rules.STATE.itemsize
    moves = (settings.buffer + settings.games) * _MOVES_PER_GAME
    held, saved = moves * (state + 3 * _BYTES_PER_MOVE), moves * _BYTES_PER_MOVE
    games = f"search.buffer={settings.buffer:,} games"
    check_budget(job, MemoryNeeds(games, held, saved, settings.batch_size))
    policy = job.spec.policy()
    network = job.spec.agent("network", weights_of(policy))
    ExpertAgent("algorithm: search", network).check(job.spec.ruleset)
    if getattr(policy, "reads_states", False):
        raise InputError(
            "algorithm: search has no use for a critic or an extra_loss method: remove the "
            "method, or use PPO"
        )
    return ExpertIteration
