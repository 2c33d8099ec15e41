"""Checking, before a run starts, that the run will fit in memory and in a checkpoint."""

import itertools
from typing import NamedTuple

from town_envs.checks import InputError
from town_envs.core.states import bytes_for
from town_envs.network.checkpoints import MAX_TENSOR_BYTES
from town_envs.network.features import features_of
from town_envs.network.policy_settings import MOVES
from town_envs.network.scorer import OPPONENT_VALUES
from town_envs.system.memory import require_memory
from town_training.configs.settings import PAST
from town_training.job import Job
from town_training.policies.state_dicts import weights_of

MOVES_PER_POSITION = 36  # A solo position has about 35 moves. The other games have far fewer.


class MemoryNeeds(NamedTuple):
    """The memory and checkpoint space that an algorithm needs in addition to its network."""

    games: str  # names the settings that decide `held` and `saved`, for error messages
    held: int  # bytes in memory
    saved: int = 0  # bytes in each checkpoint
    batch: int = 0  # the positions that go through a torch network at once
    copies: int = 8  # the number of copies of the weights in memory


def check_budget(job: Job, needs: MemoryNeeds | None = None) -> None:
    """Raise if the job is too large. Without `needs`, count only the games and the network."""
    config, policy_settings, count = job.config, job.config.policy, job.config.num_envs
    games, held, saved, batch, copies = needs or MemoryNeeds(
        f"num_envs={count:,} games",
        bytes_for(config.rulesets[-1], count, steps_held=3),
        batch=count,
    )
    weights = 4 * _weight_count(job)
    network = (
        f"policy.net_arch={policy_settings.net_arch}" if job.spec.is_compiled else "the policy"
    )
    taken = config.total_timesteps // config.self_play.snapshot_every + 1
    snapshots = min(config.self_play.snapshots + 1, taken) if PAST in config.opponents else 0
    require_memory(held, games)

    if (3 + snapshots) * weights + saved > MAX_TENSOR_BYTES:
        causes = [
            network,
            *[f"{snapshots} snapshots"] * bool(snapshots),
            *[games] * (saved > weights),
        ]
        raise InputError(
            f"with {' and '.join(causes)}, a checkpoint would be over the limit of "
            f"{MAX_TENSOR_BYTES / 1e9:.0f} GB: make one of them smaller"
        )
    units = (
        4
        * sum(policy_settings.net_arch)
        * (MOVES_PER_POSITION if policy_settings.kind == MOVES else 2)
    )
    require_memory(
        held + (copies + 2 * snapshots) * weights + 3 * batch * units,
        f"{network}, on {batch:,} positions at once, and {games}"
        if batch
        else f"{network} and {games}",
    )


def _weight_count(job: Job) -> int:
    """Count the network's weights.

    For the compiled policies the count is calculated, because the network may be too large to
    build.
    """
    policy_settings, ruleset = job.config.policy, job.config.rulesets[0]
    if not job.spec.is_compiled or "net_arch" in policy_settings.kwargs:
        return sum(array.size for array in weights_of(job.spec.policy()).values())
    if policy_settings.kind == MOVES:
        towers = [
            (
                2 * features_of(ruleset.game, policy_settings.features).LAYOUT.size,
                OPPONENT_VALUES + 2,
            )
        ]
    else:
        towers = [(ruleset.layout.size, outputs) for outputs in (ruleset.action_count, 1)]
    return sum(
        (inputs + 1) * outputs
        for first, last in towers
        for inputs, outputs in itertools.pairwise([first, *policy_settings.net_arch, last])
    )
