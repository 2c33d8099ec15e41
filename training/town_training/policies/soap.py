"""The SOAP optimizer (Vyas and others, 2024).

Move features are strongly correlated. Adam scales each weight separately, so Adam is slow to learn
from the small differences between such features. SOAP's state consists only of tensors, so that a
checkpoint can hold the state.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_ONE_MINUS_BETA1, _ONE_MINUS_BETA2 = 0.1, 0.01
_WEIGHT_DECAY, _EPSILON, _NEGLIGIBLE = 0.01, 1e-7, 1e-18
# The eigenbases are recomputed at this interval, and at every step before the first interval ends.
_PRECONDITION_EVERY = 20
# A longer side of a matrix keeps the standard basis, because its eigendecomposition would take
# seconds.
_LONGEST_SIDE = 1024
_SIDES = "rows", "columns"

State = dict[str, Tensor]


class Soap(torch.optim.Optimizer):
    """The SOAP optimizer, which runs Adam in the eigenbasis of each weight matrix's gradients.

    A config chooses this optimizer with `optimizer: soap`. SOAP usually needs fewer updates than
    Adam, but takes longer for each, so use it with large minibatches. The betas are fixed at 0.9
    and 0.99, and the weight decay is fixed at 0.01. The method is from "SOAP: Improving and
    Stabilizing Shampoo using Adam" (Vyas and others, 2024).

    Args:
        parameters: The tensors to optimize, such as `network.parameters()`.
        lr: The learning rate.

    Example:
        >>> import torch, town_training
        >>> layer = torch.nn.Linear(4, 2)
        >>> optimizer = town_training.Soap(layer.parameters(), lr=1e-3)
        >>> layer(torch.ones(8, 4)).square().mean().backward()
        >>> optimizer.step()
    """

    __module__ = "town_training"  # Saved models refer to the class by this module.

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        """Update every parameter that has a gradient.

        Args:
            closure: An optional function that computes the loss and its gradients, and returns the
                loss.

        Returns:
            The loss that `closure` returned, or None if there is no closure.
        """
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    direction = _direction(self.state[weights], _as_matrix(weights.grad))
                    weights.mul_(1 - group["lr"] * _WEIGHT_DECAY)
                    weights.sub_(direction.reshape(weights.shape), alpha=group["lr"])
        return loss


def blank_state(weights: Tensor) -> State:
    """Return the initial optimizer state for one weight tensor.

    The second moment, `square`, is stored in the eigenbases. The first moment, `mean`, is stored in
    the original coordinates.
    """
    matrix = _as_matrix(weights)
    state = {name: matrix.new_zeros(matrix.shape) for name in ("mean", "square")}
    for side, length in zip(_SIDES, matrix.shape, strict=True):
        if 1 < length <= _LONGEST_SIDE:
            state[f"{side}_products"] = matrix.new_zeros(length, length)
            state[f"{side}_basis"] = torch.eye(length).to(matrix)
    return state | {"step": torch.zeros(())}


def _as_matrix(tensor: Tensor) -> Tensor:
    return tensor.reshape(len(tensor) if tensor.ndim else 1, -1).contiguous()


def _direction(state: State, grads: Tensor) -> Tensor:
    if not state:
        state.update(blank_state(grads))
    steps = int(state["step"].add_(1))
    for side, lines in zip(_SIDES, (grads, grads.T), strict=True):
        if f"{side}_products" in state:
            state[f"{side}_products"].addmm_(lines, lines.T, beta=1 - _ONE_MINUS_BETA2)
    if steps < _PRECONDITION_EVERY or steps % _PRECONDITION_EVERY == 0:
        _update_eigenbases(state)
        # A dead unit's state would decay to denormal numbers, on which arithmetic is very slow.
        state.update({name: tensor.hardshrink(_NEGLIGIBLE) for name, tensor in state.items()})
    rows, columns = (state.get(f"{side}_basis") for side in _SIDES)
    state["mean"].lerp_(grads, _ONE_MINUS_BETA1)
    state["square"].lerp_(_in_bases(grads, rows, columns).square(), _ONE_MINUS_BETA2)
    mean = _in_bases(state["mean"], rows, columns) / (1 - (1 - _ONE_MINUS_BETA1) ** steps)
    spread = (state["square"] / (1 - (1 - _ONE_MINUS_BETA2) ** steps)).sqrt_()
    back = (None if basis is None else basis.T for basis in (rows, columns))
    return _in_bases(mean / (spread + _EPSILON), *back)


def _in_bases(matrix: Tensor, rows: Tensor | None, columns: Tensor | None) -> Tensor:
    matrix = matrix if rows is None else rows.T @ matrix
    return matrix if columns is None else matrix @ columns


def _update_eigenbases(state: State) -> None:
    """Recompute the eigenbases, and convert the second moments to the new bases.

    Each new eigenvector takes a share of each old eigenvector's second moment. The share is the
    squared dot product of the two vectors.
    """
    overlaps: dict[str, Tensor] = {}
    for side in _SIDES:
        if (old := state.get(f"{side}_basis")) is not None:
            # Overflowed gradients are ignored here. They make the weights NaN, and the trainer
            # reports that.
            products = state[f"{side}_products"].cpu().double().nan_to_num(0, 0, 0)
            new = torch.linalg.eigh(products).eigenvectors.to(old).contiguous()
            overlaps[side], state[f"{side}_basis"] = (old.T @ new).square(), new
    state["square"] = _in_bases(state["square"], *map(overlaps.get, _SIDES))
