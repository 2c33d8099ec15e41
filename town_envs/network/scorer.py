"""The `moves` network: it gives each move a logit and a value, from the move's features.

Its first layer adds what it makes of the position (the mean of the moves' features) to what it
makes of each move's difference from that mean. A position's value is the mean of its moves' values
under the policy.
"""

from collections.abc import Sequence

import numpy as np

from town_envs.core.game import Ruleset
from town_envs.core.state import seat_after
from town_envs.jit import State, compiled
from town_envs.jit.matmul import add_product, copy_row, matrix, numeric, viewing
from town_envs.network.features import Features, describe
from town_envs.network.layers import (
    BELOW,
    INPUTS,
    OUTPUTS,
    TRUE_OUTPUTS,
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

POSITION, DIFFERENCE = 0, 1  # layers
LOGIT, VALUE = 0, 1  # heads; any others are for the values of the seats that follow
OPPONENT_VALUES = 4
# A solo game's returns are counts of tiles, not numbers between -1 and 1.
SOLO_VALUE_SCALE = 6.0


def layer_names(depth: int) -> list[str]:
    hidden = [f"hidden.{number}" for number in range(depth - 1)]
    return [f"scorer.{name}" for name in ("position", "difference", *hidden, "heads")]


def head_count(rival_values: bool) -> int:
    return VALUE + 1 + OPPONENT_VALUES * rival_values


def build(arrays: Arrays, widths: Sequence[int], *, solo: bool) -> Network:
    """`widths` are those of the features, of each hidden layer and of the heads."""
    names = layer_names(len(widths) - 2)
    unbiased = arrays | {f"{names[DIFFERENCE]}.bias": np.zeros(widths[1], np.float32)}
    check_chain(unbiased, names[:1], widths)
    check_chain(unbiased, names[1:], widths)
    return Network(*pack(unbiased, names), len(names), False, SOLO_VALUE_SCALE if solo else 1.0)


def work_for(network: Network, ruleset: Ruleset) -> Work:
    rows, layers = ruleset.action_count + 1, network.layers
    return new_work(
        ruleset.action_count, (rows, layers[0, INPUTS]), rows * layers[:, OUTPUTS].sum()
    )


@viewing
def units_of(layers: np.ndarray, layer: int, units: np.ndarray, moves: int) -> np.ndarray:
    """Where a layer's output is left. The last layer's is the heads."""
    view: np.ndarray = matrix(units, moves * layers[layer, BELOW], moves, layers[layer, OUTPUTS])
    return view


@numeric
def begin_forward(
    network: Network, means: np.ndarray, counts: np.ndarray, units: np.ndarray, moves: int
) -> None:
    """Start each move's first layer from its position's. Positions have `counts` moves each."""
    shared = units_of(network.layers, POSITION, units, moves)[: len(means)]
    apply_layer(shared, means, layer_in(network.weights, network.layers, POSITION))
    first, move = units_of(network.layers, DIFFERENCE, units, moves), 0
    for position in range(len(means)):
        for _ in range(counts[position]):
            copy_row(first, move, shared, position)
            move += 1


@numeric
def add_differences(
    network: Network, differences: np.ndarray, start: int, stop: int, units: np.ndarray
) -> None:
    """Add to the first layer what it makes of the features from `start` to `stop`."""
    first = units_of(network.layers, DIFFERENCE, units, len(differences))
    weights = layer_in(network.weights, network.layers, DIFFERENCE)
    add_product(first, differences[:, start:stop], weights[start:stop])


@numeric
def finish_forward(network: Network, units: np.ndarray, moves: int) -> None:
    for layer in range(DIFFERENCE + 1, len(network.layers)):
        below = units_of(network.layers, layer - 1, units, moves)
        relu(below)
        weights = layer_in(network.weights, network.layers, layer)
        apply_layer(units_of(network.layers, layer, units, moves), below, weights)


@numeric
def read_heads(
    network: Network, heads: np.ndarray, seats: int, priors: np.ndarray, values: np.ndarray
) -> None:
    """One position's log-probabilities, and its value to each seat from the mover's on.

    A rival expects an equal share of what the mover loses, plus what its own head says, if any.
    """
    for move in range(len(heads)):
        priors[move] = heads[move, LOGIT]
    log_softmax(priors[: len(heads)])
    for seat in range(seats):
        values[seat] = 0
    for move in range(len(heads)):
        weight = network.value_scale * np.exp(np.float32(priors[move]))
        for seat in range(min(seats, network.layers[-1, TRUE_OUTPUTS] - VALUE)):
            values[seat] += weight * heads[move, VALUE + seat]
    for seat in range(1, seats):
        values[seat] -= values[0] / (seats - 1)


@numeric
def _width_in_use(rows: np.ndarray) -> int:
    """The last features are often 0 for every move: those of absent seats, or of a crowded town."""
    for width in range(rows.shape[1], 0, -1):
        for row in range(len(rows)):
            if rows[row, width - 1] != 0:
                return width
    return 0


@compiled
def policy_and_value(features: Features, network: Network, state: State, work: Work) -> int:
    count = work.counts[0] = describe(
        features, state, work.actions, work.inputs[0], work.inputs[1:]
    )
    begin_forward(network, work.inputs[:1], work.counts, work.units, count)
    differences = work.inputs[1 : count + 1]
    add_differences(network, differences, 0, _width_in_use(differences), work.units)
    finish_forward(network, work.units, count)
    heads = units_of(network.layers, len(network.layers) - 1, work.units, count)
    read_heads(network, heads, int(state.num_players), work.priors, work.values)
    by_seat(state, work.values)
    return count


@compiled
def by_seat(state: State, values: np.ndarray) -> None:
    """Move values that are listed from the mover's on to their seats."""
    for _ in range(state.to_move):
        carried = values[0]
        for seat in range(state.num_players):
            following = seat_after(state, seat)
            carried, values[following] = values[following], carried
