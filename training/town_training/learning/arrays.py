"""Between torch's weights and optimisers, and the arrays that a checkpoint holds."""

from collections import defaultdict
from collections.abc import Mapping

import torch

from town_envs.network.layers import Arrays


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


def restore_optimiser(optimiser: torch.optim.Optimizer, arrays: Arrays) -> None:
    state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
    weights = [weights for group in optimiser.param_groups for weights in group["params"]]
    shapes = {str(index): tensor.shape for index, tensor in enumerate(weights)}
    for name, tensor in as_tensors(under("optimiser/", arrays)).items():
        index, _, part = name.partition("/")
        if index not in shapes or tensor.shape not in ((), shapes[index]):
            raise ValueError(f"the checkpoint's optimiser/{name} does not fit its network")
        state[int(index)][part] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(state)})
