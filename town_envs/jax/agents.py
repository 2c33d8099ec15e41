"""The built-in agents that can choose a move inside compiled JAX code."""

import jax
import numpy as np

from town_envs.agents.registry import checkpoint_named, pinned, versions_of
from town_envs.checks import InputError, shown
from town_envs.core.game import Ruleset
from town_envs.jax import kernels
from town_envs.jax.calling import call_kernel
from town_envs.network import scorer
from town_envs.network.features import features_of
from town_envs.network.trained import TrainedNetwork

_ACTION = jax.ShapeDtypeStruct((), np.int32)
# Each agent's kernel, and the number of games that a thread takes at a time.
_WITHOUT_NETWORK = {
    "random-v0": (kernels.choose_at_random, 1024),
    "greedy-v0": (kernels.choose_greedily, 64),
}
_NETWORK_CHUNK = 16


def choose_action(
    agent: str, ruleset: Ruleset, form: kernels.RowFormat, row: jax.Array, key: jax.Array
) -> jax.Array:
    """Return the action that the named agent chooses in the game that `row` holds."""
    game, name = ruleset.game, pinned(agent)
    if name in _WITHOUT_NETWORK:
        loop, chunk = _WITHOUT_NETWORK[name]
        return call_kernel(
            game, loop(game), constants=[form], reads=[row, key], writes=[_ACTION], chunk=chunk
        )[0]
    networks = [*versions_of("ppo"), *(f"{expert}:0" for expert in versions_of("expert"))]
    if name not in networks:
        raise InputError(
            f"act cannot play {shown(agent)}: choose random, greedy, or a shipped network without "
            "search, which is ppo or expert:0. A name may include a version, as in ppo-v0"
        )
    trained = TrainedNetwork.in_checkpoint(checkpoint_named(name, game))
    trained.check(name, ruleset)
    return call_kernel(
        game,
        kernels.choose_by_network(game, features_of(game, trained.policy_settings.features)),
        constants=[form, trained.network],
        scratch=[scorer.work_for(trained.network, ruleset)],
        reads=[row],
        writes=[_ACTION],
        chunk=_NETWORK_CHUNK,
    )[0]
