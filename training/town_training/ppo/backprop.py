"""Backpropagation for the `moves` network, in compiled code.

For a network this small, torch spends most of an update on dispatching operations and on cache
misses. `tests/training/test_ppo.py` checks that this code gives the same gradients as torch.
"""

from typing import NamedTuple

import numpy as np

from town_envs.games import GAMES
from town_envs.jit import compiled
from town_envs.jit.matmul import (
    add_product,
    aligned_zeros,
    clear,
    flat,
    matrix,
    numeric,
    viewing,
)
from town_envs.network import scorer
from town_envs.network.layers import (
    INPUTS,
    OUTPUTS,
    TRUE_OUTPUTS,
    Network,
    layer_in,
)
from town_envs.network.scorer import DIFFERENCE, POSITION, units_of

# Every kernel is cached under a game. The update's kernels are the same for all games, so they all
# use the first game.
EVERY_GAME = GAMES[0]
# The number of moves that go through the network together. The group is large enough to reuse each
# weight, and small enough to stay in the processor's cache.
GROUP = 96
_ROUNDING = 3e-6  # the rounding error that remains when a constant feature's mean is subtracted
_NARROWEST_GAP = 2  # A run of constant features is skipped only if it is longer than this.


class Scratch(NamedTuple):
    """One thread's working arrays for a group of positions."""

    means: np.ndarray
    moves: np.ndarray
    counts: np.ndarray
    units: np.ndarray
    grads: np.ndarray  # the loss's gradients, in the same layout as `units`
    priors: np.ndarray
    values: np.ndarray
    sizes: np.ndarray  # each feature's total absolute difference from its mean
    spans: np.ndarray  # the start and stop of each run of features that vary between moves


def new_scratches(network: Network, action_count: int, threads: int) -> Scratch:
    """Allocate the working arrays of all threads. Each array's first axis is the thread."""
    rows, width = GROUP + action_count, network.layers[0, INPUTS]
    units = threads * rows * network.layers[:, OUTPUTS].sum()
    return Scratch(
        np.zeros((threads, GROUP, width), np.float32),
        np.zeros((threads, rows, width), np.float32),
        np.zeros((threads, GROUP), np.int64),
        aligned_zeros(units).reshape(threads, -1),
        aligned_zeros(units).reshape(threads, -1),
        np.zeros((threads, rows)),
        np.zeros((threads, rows)),
        np.zeros((threads, width), np.float32),
        np.zeros((threads, width, 2), np.int64),
    )


@compiled
def scratch_of(every: Scratch, t: int) -> Scratch:
    means, moves, counts, units, grads, priors, values, sizes, spans = every
    return Scratch(
        means[t], moves[t], counts[t], units[t], grads[t], priors[t], values[t], sizes[t], spans[t]
    )


@numeric
def forward(network: Network, scratch: Scratch, positions: int, moves: int) -> int:
    """Run the network on a group of positions, and return the number of `scratch.spans` in use.

    In any one phase of a game, about half of the features are the same for all moves. The forward
    pass skips those features.
    """
    sizes, spans, count = scratch.sizes, scratch.spans, 0
    for feature in range(len(sizes)):
        sizes[feature] = 0
    for move in range(moves):
        for feature in range(len(sizes)):
            sizes[feature] += abs(scratch.moves[move, feature])
    for feature in range(len(sizes)):
        if sizes[feature] > _ROUNDING * moves:
            if count == 0 or feature > spans[count - 1, 1] + _NARROWEST_GAP:
                spans[count, 0], count = feature, count + 1
            spans[count - 1, 1] = feature + 1
    scorer.begin_forward(network, scratch.means[:positions], scratch.counts, scratch.units, moves)
    for span in range(count):
        start, stop = spans[span, 0], spans[span, 1]
        scorer.add_differences(network, scratch.moves[:moves], start, stop, scratch.units)
    scorer.finish_forward(network, scratch.units, moves)
    return count


@numeric
def _add_layer_gradient(gradient: np.ndarray, inputs: np.ndarray, grads: np.ndarray) -> None:
    add_product(gradient, inputs.T, grads)
    bias = gradient[len(gradient) - 1]
    for row in range(len(grads)):
        for column in range(len(bias)):
            bias[column] += grads[row, column]


@numeric
def backward(
    layers: np.ndarray,
    transposed: np.ndarray,
    scratch: Scratch,
    positions: int,
    moves: int,
    spans: int,
    gradient: np.ndarray,
) -> None:
    """Backpropagate the group's loss, and add the result to `gradient`.

    Call this after `forward`, and after writing the gradients of the heads into `scratch.grads`.
    """
    for layer in range(len(layers) - 1, DIFFERENCE, -1):
        grads = units_of(layers, layer, scratch.grads, moves)
        below = units_of(layers, layer - 1, scratch.units, moves)
        grads_below = units_of(layers, layer - 1, scratch.grads, moves)
        _add_layer_gradient(
            layer_in(gradient, layers, layer), below[:, : layers[layer, INPUTS]], grads
        )
        clear(grads_below)
        back = transposed_layer(transposed, layers, layer)
        add_product(grads_below, grads[:, : len(back)], back)
        outputs, passed = flat(below), flat(grads_below)
        for i in range(len(outputs)):
            passed[i] *= np.float32(outputs[i] > 0)
    grads = units_of(layers, DIFFERENCE, scratch.grads, moves)
    for span in range(spans):
        start, stop = scratch.spans[span, 0], scratch.spans[span, 1]
        differences = scratch.moves[:moves, start:stop].T
        add_product(layer_in(gradient, layers, DIFFERENCE)[start:stop], differences, grads)
    shared, move = units_of(layers, POSITION, scratch.grads, moves)[:positions], 0
    clear(shared)
    for position in range(positions):
        for _ in range(scratch.counts[position]):
            for column in range(shared.shape[1]):
                shared[position, column] += grads[move, column]
            move += 1
    means = scratch.means[:positions, : scratch.means.shape[1]]
    _add_layer_gradient(layer_in(gradient, layers, POSITION), means, shared)


@viewing
def transposed_layer(transposed: np.ndarray, layers: np.ndarray, layer: int) -> np.ndarray:
    view: np.ndarray = matrix(
        transposed[layer], 0, layers[layer, TRUE_OUTPUTS], layers[layer - 1, OUTPUTS]
    )
    return view
