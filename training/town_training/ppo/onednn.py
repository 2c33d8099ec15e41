"""Wide layers through oneDNN, which on some processors is twice as fast as torch's default."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

_LEAST_WEIGHTS, _LEAST_ROWS = 16_384, 32  # With fewer, converting costs more than it saves.


@contextlib.contextmanager
def quick_layers(policy: nn.Module) -> Iterator[None]:
    """Only for a while, since these cannot be copied, exported or differentiated twice."""
    swapped: list[tuple[Any, Any]] = []
    if hasattr(torch.ops.mkldnn, "_linear_pointwise") and not hasattr(
        getattr(policy, "net", None), "extra_loss"
    ):
        for layer in policy.modules():
            if type(layer) is nn.Linear and layer.weight.numel() >= _LEAST_WEIGHTS:
                swapped.append((layer, functools.partial(_linear, layer)))
            elif type(layer) is nn.Tanh:
                swapped.append((layer, _tanh))
    for layer, forward in swapped:
        layer.forward = forward
    try:
        yield
    finally:
        for layer, _ in swapped:
            del layer.forward


def _suits(inputs: Tensor) -> bool:
    is_plain = inputs.is_cpu and inputs.dtype == torch.float32 and inputs.layout == torch.strided
    return (
        is_plain
        and inputs.dim() == 2
        and len(inputs) >= _LEAST_ROWS
        and not torch.is_autocast_enabled("cpu")
    )


def _linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
    if not _suits(inputs):
        return nn.Linear.forward(layer, inputs)
    # oneDNN makes and keeps code for each shape that it meets.
    rows, spare = len(inputs), -len(inputs) % 16
    padded = nn.functional.pad(inputs, (0, 0, 0, spare)) if spare else inputs
    product: Any = _Linear.apply if torch.is_grad_enabled() else _product
    outputs: Tensor = product(padded, layer.weight, layer.bias)
    return outputs[:rows] if spare else outputs


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return product


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, grads: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), wanted = context.saved_tensors, context.needs_input_grad
        return (
            _product(grads, weight.T) if wanted[0] else None,
            _product(grads.T, inputs.T) if wanted[1] else None,
            grads.sum(0) if wanted[2] else None,
        )


def _tanh(inputs: Tensor) -> Tensor:
    return (2 * inputs).sigmoid_().mul(2).sub_(1) if _suits(inputs) else inputs.tanh()
