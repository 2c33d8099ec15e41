"""Between torch's weights and optimisers, and the arrays that a checkpoint holds."""

from collections import defaultdict
from collections.abc import Mapping

import torch

from town_envs.network.layers import Arrays
from town_training.learning.soap import Soap, blank_state


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def as_tensors(arrays: Arrays) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def as_arrays(tensors: Mapping[str, torch.Tensor]) -> Arrays:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def optimiser_arrays(optimiser: torch.optim.Optimizer) -> Arrays:
    return {
        f"optimiser/{index}/{name}": array
        for index, state in optimiser.state_dict()["state"].items()
        for name, array in as_arrays(state).items()
    }


def _fits(
    optimiser: torch.optim.Optimizer, weights: torch.Tensor, part: str, tensor: torch.Tensor
) -> bool:
    if not isinstance(optimiser, Soap):
        return tensor.shape in ((), weights.shape)
    blank = blank_state(weights)
    return part in blank and tensor.shape == blank[part].shape


def restore_optimiser(optimiser: torch.optim.Optimizer, arrays: Arrays) -> None:
    state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
    weights = [weights for group in optimiser.param_groups for weights in group["params"]]
    by_index = {str(index): tensor for index, tensor in enumerate(weights)}
    for name, tensor in as_tensors(under("optimiser/", arrays)).items():
        index, _, part = name.partition("/")
        if index not in by_index or not _fits(optimiser, by_index[index], part, tensor):
            raise ValueError(f"the checkpoint's optimiser/{name} does not fit its network")
        state[int(index)][part] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(state)})
