"""Stores a network's weights in one array, and provides the operations of a forward pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from town_envs.checks import InputError
from town_envs.core.outcome import MAX_SEATS
from town_envs.jit.matmul import (
    add_product,
    aligned_zeros,
    copy_row,
    flat,
    matrix,
    numeric,
    padded,
    viewing,
)

Arrays = dict[str, np.ndarray]

# The columns of `Network.layers`. BELOW is the total number of outputs of the earlier layers.
START, INPUTS, OUTPUTS, TRUE_OUTPUTS, BELOW = range(5)


class Network(NamedTuple):
    """A network's weights, packed for compiled code.

    Each layer is a matrix `[inputs + 1, padded outputs]`, whose last row is the bias.
    """

    weights: np.ndarray
    layers: np.ndarray
    policy_layers: int  # the number of the actor's layers; in an `mlp`, the critic's follow them
    uses_tanh: bool
    value_scale: float


class Work(NamedTuple):
    """The arrays that one thread reuses for each forward pass of a network.

    A network's `policy_and_value` writes its results to `actions`, `priors` and `values`.
    """

    actions: np.ndarray
    priors: np.ndarray  # each action's log-probability
    values: np.ndarray  # the reward that each seat can still expect
    inputs: np.ndarray
    units: np.ndarray
    counts: np.ndarray


def new_work(action_count: int, inputs: tuple[int, int], units: int) -> Work:
    return Work(
        np.zeros(action_count, np.int64),
        np.zeros(action_count),
        np.zeros(MAX_SEATS),
        np.zeros(inputs, np.float32),
        aligned_zeros(units),
        np.zeros(1, np.int64),
    )


def pack(arrays: Arrays, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Copy torch's `NAME.weight` and optional `NAME.bias` arrays into one flat array.

    Return the flat array, and a table with each layer's offset and sizes.
    """
    layers = np.zeros((len(names), 5), np.int64)
    layers[:, [TRUE_OUTPUTS, INPUTS]] = [arrays[f"{name}.weight"].shape for name in names]
    layers[:, OUTPUTS] = [padded(outputs) for outputs in layers[:, TRUE_OUTPUTS]]
    sizes = (layers[:, INPUTS] + 1) * layers[:, OUTPUTS]
    layers[1:, START], layers[1:, BELOW] = sizes.cumsum()[:-1], layers[:-1, OUTPUTS].cumsum()
    weights = aligned_zeros(sizes.sum())
    for name, view in unpack(weights, layers, names).items():
        view[:] = arrays.get(name, 0)
    return weights, layers


def unpack(weights: np.ndarray, layers: np.ndarray, names: Sequence[str]) -> Arrays:
    """Split the flat array `weights` into NumPy views with the names and shapes that torch uses."""
    views = {}
    for name, (start, inputs, outputs, true_outputs, _) in zip(names, layers, strict=True):
        layer = weights[start : start + (inputs + 1) * outputs].reshape(-1, outputs)
        views[f"{name}.weight"] = layer[:-1, :true_outputs].T
        views[f"{name}.bias"] = layer[-1, :true_outputs]
    return views


def check_chain(arrays: Arrays, names: Sequence[str], widths: Sequence[int]) -> None:
    """Check that each layer's input size equals the previous layer's output size.

    The check is needed because compiled code does not check array bounds.
    """
    for name, inputs, outputs in zip(names, widths, widths[1:], strict=False):
        for key, shape in (f"{name}.weight", (outputs, inputs)), (f"{name}.bias", (outputs,)):
            found = arrays[key].shape if key in arrays else "missing"
            if found != shape:
                raise InputError(f"{key} should be {shape}, but is {found}")


@viewing
def layer_in(weights: np.ndarray, layers: np.ndarray, layer: int) -> np.ndarray:
    view: np.ndarray = matrix(
        weights, layers[layer, START], layers[layer, INPUTS] + 1, layers[layer, OUTPUTS]
    )
    return view


@numeric
def apply_layer(out: np.ndarray, inputs: np.ndarray, layer: np.ndarray) -> None:
    for row in range(len(out)):
        copy_row(out, row, layer, len(layer) - 1)
    add_product(out, inputs[:, : len(layer) - 1], layer)


@numeric
def relu(units: np.ndarray) -> None:
    numbers = flat(units)
    for i in range(len(numbers)):
        numbers[i] *= np.float32(numbers[i] > 0)  # An `if` would become a slow masked store.


@numeric
def argmax(priors: np.ndarray) -> int:
    best = 0
    for move in range(len(priors)):
        best = move if priors[move] > priors[best] else best
    return best


@numeric
def sample_from(priors: np.ndarray, key: np.uint64) -> int:
    """Sample the index of a move from log-probabilities, using a random key."""
    left, move = 1 - (key >> np.uint64(40)) / 2**24, 0
    for move in range(len(priors)):
        left -= np.exp(np.float32(priors[move]))
        if left <= 0:
            return move
    return argmax(priors)  # Because of rounding, the probabilities added up to less than 1.


@numeric
def log_softmax(logits: np.ndarray) -> None:
    """Turn logits into log-probabilities."""
    highest, total = logits[0], 0.0
    for logit in logits:
        highest = max(highest, logit)
    for logit in logits:
        total += np.exp(np.float32(logit - highest))
    shift = highest + np.log(total)
    for i in range(len(logits)):
        logits[i] -= shift
