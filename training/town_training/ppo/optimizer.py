"""Optimizer steps on the packed weights of the `moves` network, with compiled gradients."""

import numpy as np
import torch

from town_envs.core.game import Game
from town_envs.jit import Kernel, kernel
from town_envs.jit.matmul import aligned_zeros, numeric
from town_envs.network import scorer
from town_envs.network.layers import OUTPUTS, Network, layer_in, unpack
from town_envs.network.scorer import DIFFERENCE
from town_training.policies.devices import torch_threads
from town_training.policies.move_policy import MovePolicy
from town_training.ppo.backprop import EVERY_GAME, transposed_layer


@numeric
def _transpose(network: Network, transposed: np.ndarray) -> None:
    for layer in range(DIFFERENCE + 1, len(network.layers)):
        weights = layer_in(network.weights, network.layers, layer)
        back = transposed_layer(transposed, network.layers, layer)
        for row in range(len(back)):
            for column in range(len(weights) - 1):
                back[row, column] = weights[column, row]


@numeric
def _sum_into_first(parts: np.ndarray) -> float:
    """Add all the parts into the first part, and return the norm of the sum."""
    total, squares = parts[0], np.float32(0)
    for part in range(1, len(parts)):
        for i in range(len(total)):
            total[i] += parts[part, i]
    for i in range(len(total)):
        squares += total[i] * total[i]
    return float(np.sqrt(squares))


@numeric
def _adam(
    weights: np.ndarray, moments: np.ndarray, gradient: np.ndarray, hyperparameters: np.ndarray
) -> None:
    clip_scale, one_minus_beta1, one_minus_beta2, step_size, bias_correction, epsilon = (
        hyperparameters
    )
    for i in range(len(weights)):
        grad = clip_scale * gradient[i]
        mean = moments[0, i] + one_minus_beta1 * (grad - moments[0, i])
        square = moments[1, i] + one_minus_beta2 * (grad * grad - moments[1, i])
        # A dead unit's moments would decay to denormal numbers, on which arithmetic is very slow.
        moments[0, i] = mean if abs(mean) > np.float32(1e-30) else np.float32(0)
        moments[1, i] = square if square > np.float32(1e-30) else np.float32(0)
        weights[i] -= step_size * mean / (np.sqrt(square) * bias_correction + epsilon)


@kernel
def _apply_step(game: Game) -> Kernel:
    def apply_step(
        network: Network,
        transposed: np.ndarray,
        moments: np.ndarray,
        parts: np.ndarray,
        max_grad_norm: float,
        hyperparameters: np.ndarray,
    ) -> None:
        if len(parts):
            hyperparameters[0] = min(max_grad_norm / (_sum_into_first(parts) + 1e-6), 1.0)
            _adam(network.weights, moments, parts[0], hyperparameters)
        _transpose(network, transposed)

    return apply_step


class Optimizer:
    """Packs a policy's weights for compiled code, and updates them with the policy's optimizer.

    The policy's parameters become views of the packed weights, so the policy is always up to date.
    """

    def __init__(self, policy: MovePolicy) -> None:
        self.network = network = policy.compiled().network
        self._policy, widths = policy, network.layers[:, OUTPUTS]
        self.transposed = aligned_zeros(len(widths) * widths.max() ** 2).reshape(len(widths), -1)
        for parameter, view in self._views_of(network.weights):
            parameter.data = view

    def refresh(self) -> None:
        """Recompute the transposed weights, in case other code has changed the weights."""
        nothing = np.zeros((0, 0), np.float32)
        self._call(nothing, nothing, 0.0, np.zeros(6, np.float32))

    def step(self, parts: np.ndarray, max_grad_norm: float) -> None:
        """Take one step with the gradient that is the sum of `parts`, after clipping its norm."""
        for parameter, view in self._views_of(parts.sum(axis=0)):
            parameter.grad = view
        with torch_threads(1):  # With more threads, rounding would depend on the machine.
            torch.nn.utils.clip_grad_norm_(self._policy.parameters(), max_grad_norm)
            self._policy.optimizer.step()
        self.refresh()

    def _views_of(self, packed: np.ndarray) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Pair each parameter with its part of `packed`, which has the packed weights' layout."""
        names = scorer.layer_names(len(self._policy.policy_settings.net_arch))
        views, named = unpack(packed, self.network.layers, names), self._policy.named_parameters()
        return [(parameter, torch.from_numpy(views[name])) for name, parameter in named]

    def _call(
        self,
        moments: np.ndarray,
        parts: np.ndarray,
        max_grad_norm: float,
        hyperparameters: np.ndarray,
    ) -> None:
        _apply_step(EVERY_GAME)(
            self.network, self.transposed, moments, parts, max_grad_norm, hyperparameters
        )


class CompiledAdam(Optimizer):
    """Adam in compiled code. With small minibatches, torch's Adam would take most of the time."""

    def __init__(self, policy: MovePolicy) -> None:
        super().__init__(policy)
        self._moments = aligned_zeros(2 * len(self.network.weights)).reshape(2, -1)
        self._steps = torch.zeros(())
        for moment, packed in zip(("exp_avg", "exp_avg_sq"), self._moments, strict=True):
            for parameter, view in self._views_of(packed):
                state = policy.optimizer.state[parameter]
                state[moment] = view.copy_(state.get(moment, torch.zeros(())))
                state["step"] = self._steps.copy_(state.get("step", self._steps))

    def step(self, parts: np.ndarray, max_grad_norm: float) -> None:
        (group,) = self._policy.optimizer.param_groups
        steps, (beta1, beta2) = float(self._steps.add_(1)), group["betas"]
        step_size, bias_correction = group["lr"] / (1 - beta1**steps), (1 - beta2**steps) ** -0.5
        hyperparameters = np.array(
            [1, 1 - beta1, 1 - beta2, step_size, bias_correction, group["eps"]], np.float32
        )
        self._call(self._moments, parts, float(max_grad_norm), hyperparameters)


def optimizer_for(policy: MovePolicy) -> Optimizer:
    return (CompiledAdam if type(policy.optimizer) is torch.optim.Adam else Optimizer)(policy)
