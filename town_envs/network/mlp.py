"""Runs the `mlp` network, which is Stable-Baselines3's `MlpPolicy`, in compiled code."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from town_envs.checks import InputError
from town_envs.core.game import Ruleset
from town_envs.core.state import list_moves
from town_envs.jit import State, compiled
from town_envs.jit.matmul import matrix, numeric
from town_envs.jit.simd import clear
from town_envs.network.layers import (
    BELOW,
    OUTPUTS,
    Arrays,
    Network,
    Work,
    apply_layer,
    check_chain,
    layer_in,
    log_softmax,
    new_work,
    pack,
    relu,
)

if TYPE_CHECKING:
    from town_envs.core.game import Observation


def build(arrays: Arrays, inputs: int, actions: int, *, uses_tanh: bool = True) -> Network:
    """Build an `mlp` network from a torch `state_dict` of NumPy arrays.

    The number and the widths of the hidden layers are read from the arrays.
    """
    towers = []
    for tower, head, outputs in (
        ("policy_net", "action_net", actions),
        ("value_net", "value_net", 1),
    ):
        numbered = (f"mlp_extractor.{tower}.{2 * number}" for number in itertools.count())
        hidden = list(itertools.takewhile(lambda name: f"{name}.bias" in arrays, numbered))
        widths = [arrays[f"{name}.bias"].size for name in hidden]
        check_chain(arrays, [*hidden, head], [inputs, *widths, outputs])
        towers.append([*hidden, head])
    actor, critic = towers
    if unknown_keys := [key for key in arrays if key.rpartition(".")[0] not in actor + critic]:
        raise InputError(f"{unknown_keys[0]} is not part of an MlpPolicy")
    return Network(*pack(arrays, actor + critic), len(actor), uses_tanh, 1.0)


def work_for(network: Network, ruleset: Ruleset) -> Work:
    units = network.layers[:, OUTPUTS].sum()
    work = new_work(ruleset.action_count, (1, ruleset.layout.size), units)
    # The caller writes the remaining inputs, which are the `history` field.
    work.counts[0] = ruleset.position_size
    return work


@numeric
def _run_tower(network: Network, first: int, stop: int, work: Work) -> int:
    """Run the actor's or the critic's layers, and return their output's index in `work.units`."""
    below, layers = work.inputs, network.layers
    for layer in range(first, stop):
        above = matrix(work.units, layers[layer, BELOW], 1, layers[layer, OUTPUTS])
        apply_layer(above, below, layer_in(network.weights, layers, layer))
        if layer + 1 < stop and network.uses_tanh:
            for unit in range(above.size):
                above[0, unit] = 1 - 2 / (np.exp(np.float32(2) * above[0, unit]) + 1)
        elif layer + 1 < stop:
            relu(above)
        below = above
    return int(layers[stop - 1, BELOW])


@compiled
def policy_and_value(observation: "Observation", network: Network, state: State, work: Work) -> int:
    clear(work.inputs[0, : work.counts[0]])
    observation.observe(state, int(state.to_move), work.inputs[0])
    actor, critic = network.policy_layers, len(network.layers)
    count, logits = list_moves(state, work.actions), _run_tower(network, 0, actor, work)
    for move in range(count):
        work.priors[move] = work.units[logits + work.actions[move]]
    log_softmax(work.priors[:count])
    value = work.units[_run_tower(network, actor, critic, work)]
    for seat in range(state.num_players):
        work.values[seat] = value if seat == state.to_move else -value / (state.num_players - 1)
    return count
