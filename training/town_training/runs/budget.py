"""Refusing a run that would not fit in memory or in a checkpoint, before it starts."""

import itertools

from town_envs.checks import InputError
from town_envs.core.states import bytes_for
from town_envs.network.checkpoints import MOST_TENSOR_BYTES
from town_envs.network.features import features_of
from town_envs.network.policy_settings import MOVES
from town_envs.network.scorer import RIVALS
from town_envs.system.memory import require_memory
from town_training.configs.settings import PAST
from town_training.job import Job
from town_training.policies.state_dicts import as_arrays
from town_training.ppo.collector import ROWS_A_SAMPLE

# Solo has about 35 moves in a position, and the other games far fewer.
_MOVES_A_POSITION = 36
_MOVES_A_GAME = 150
_BYTES_A_SEARCHED_MOVE = 100


def check_budget(job: Job, *, is_compiled: bool) -> None:
    config, ruleset, policy_settings = job.config, job.config.tables[-1], job.config.policy
    weights, is_search = 4 * _weight_count(job), config.algorithm == "search"
    network = (
        f"policy.net_arch={policy_settings.net_arch}" if job.spec.is_compiled else "the policy"
    )
    has_past = not (is_search or ruleset.game.is_solo) and config.self_play.opponents.get(PAST)
    taken = config.total_timesteps // config.self_play.snapshot_every + 1
    snapshots = min(config.self_play.snapshots + 1, taken) if has_past else 0

    state = ruleset.game.rules.STATE.itemsize
    if is_search:
        moves = (config.search.buffer + config.search.games) * _MOVES_A_GAME
        games, batch = f"search.buffer={config.search.buffer:,} games", config.search.batch_size
        held, saved = moves * (state + 3 * _BYTES_A_SEARCHED_MOVE), moves * _BYTES_A_SEARCHED_MOVE
    else:
        games = f"num_envs={config.num_envs:,} × ppo.n_steps={config.ppo.n_steps:,} moves"
        batch = max(min(config.ppo.batch_size, config.rollout_size), config.num_envs)
        held = bytes_for(ruleset, config.num_envs, steps_held=3 * config.ppo.n_steps)
        saved = 0
    if is_compiled:
        width = features_of(ruleset.game, policy_settings.features).LAYOUT.size
        rows = _MOVES_A_POSITION if ruleset.game.is_solo else ROWS_A_SAMPLE + 4
        held, saved, batch = config.rollout_size * (state + 4 * width * rows), 0, 0
    require_memory(held, games)

    if (3 + snapshots) * weights + saved > MOST_TENSOR_BYTES:
        causes = [
            network,
            *[f"{snapshots} snapshots"] * bool(snapshots),
            *[games] * (saved > weights),
        ]
        raise InputError(
            f"with {' and '.join(causes)}, a checkpoint would be over the limit of "
            f"{MOST_TENSOR_BYTES / 1e9:.0f} GB: make one of them smaller"
        )
    units = (
        4
        * sum(policy_settings.net_arch)
        * (_MOVES_A_POSITION if policy_settings.kind == MOVES else 2)
    )
    copies = 2 * snapshots + (24 if is_compiled else 8)
    require_memory(
        held + copies * weights + 3 * batch * units,
        f"{network}, on {batch:,} positions at once, and {games}"
        if batch
        else f"{network} and {games}",
    )


def _weight_count(job: Job) -> int:
    """Our own networks are reckoned and not built, since they may be too large to build."""
    policy_settings, ruleset = job.config.policy, job.config.tables[0]
    if not job.spec.is_compiled or "net_arch" in policy_settings.kwargs:
        return sum(array.size for array in as_arrays(job.spec.policy().state_dict()).values())
    if policy_settings.kind == MOVES:
        towers = [(2 * features_of(ruleset.game, policy_settings.features).LAYOUT.size, RIVALS + 2)]
    else:
        towers = [(ruleset.layout.size, outputs) for outputs in (ruleset.action_count, 1)]
    return sum(
        (inputs + 1) * outputs
        for first, last in towers
        for inputs, outputs in itertools.pairwise([first, *policy_settings.net_arch, last])
    )
