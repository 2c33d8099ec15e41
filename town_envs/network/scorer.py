"""The `moves` network, which computes a logit and a value for each move from its features.

The first layer is the sum of two linear maps. One map reads the mean of all the moves' features,
which describes the position. The other map reads each move's difference from that mean. The value
of a position is the mean of its moves' values, weighted by the policy.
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

POSITION, DIFFERENCE = 0, 1  # the indices of the two parts of the first layer
LOGIT, VALUE = 0, 1  # the indices of the heads; further heads hold the opponents' values
OPPONENT_VALUES = 4
# A solo game's returns are counts of tiles, not numbers between -1 and 1.
SOLO_VALUE_SCALE = 6.0


def layer_names(depth: int) -> list[str]:
    hidden = [f"hidden.{number}" for number in range(depth - 1)]
    return [f"scorer.{name}" for name in ("position", "difference", *hidden, "heads")]


def head_count(rival_values: bool) -> int:
    return VALUE + 1 + OPPONENT_VALUES * rival_values


def build(arrays: Arrays, widths: Sequence[int], *, solo: bool) -> Network:
    """Build a `moves` network from a torch `state_dict` of NumPy arrays.

    `widths` lists the number of features, the width of each hidden layer, and the number of heads.
    """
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
    """Return the part of `units` that holds a layer's output, with one row for each move."""
    view: np.ndarray = matrix(units, moves * layers[layer, BELOW], moves, layers[layer, OUTPUTS])
    return view


@numeric
def begin_forward(
    network: Network, means: np.ndarray, counts: np.ndarray, units: np.ndarray, moves: int
) -> None:
    """Start the first layer of every move with the term that all moves of its position share.

    That term is a linear map of `means`, the mean features of each position's moves. `counts` holds
    the number of moves in each position.
    """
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
    """Add the term for feature columns `start` to `stop` to each move's first layer.

    `differences` holds each move's scaled difference from the mean features of its position.
    """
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
    """Compute one position's log-probabilities and values from the network's output for each move.

    The values start with the current player, and follow the order of play. An opponent's value is
    minus the current player's value, divided by the number of opponents. If the network has a head
    for that opponent, the head's output is added.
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
    """Return the number of columns that remain after trailing columns of zeros are removed.

    The last features are often 0 for every move, because they describe seats that are not in the
    game, or are computed only late in a game.
    """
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
    """Rotate `values` in place, so that they start with seat 0 and not with the current player."""
    for _ in range(state.to_move):
        carried = values[0]
        for seat in range(state.num_players):
            following = seat_after(state, seat)
            carried, values[following] = values[following], carried
