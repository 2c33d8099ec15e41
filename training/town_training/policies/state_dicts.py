"""Converting between torch's `state_dict`s and the arrays that a checkpoint holds.

An ordinary tensor is stored under its own name. All other values, such as an optimizer's step count
or a bfloat16 buffer, are described in JSON, and the JSON text is stored as one more array.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from town_envs.checks import InputError
from town_envs.network.layers import Arrays
from town_training.policies.soap import Soap, blank_state

_DESCRIBED, _PARTS = "__json__", "__parts__/"
_OPTIMIZER, _GROUPS = "optimiser/", "param_groups"
_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "dict": dict}
_CONTAINERS["Counter"] = lambda items: Counter(dict(items))


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def as_arrays(state: Mapping[str, Any]) -> Arrays:
    arrays = {name: _array(value) for name, value in state.items() if _is_plain(value)}
    parts: Arrays = {}
    if rest := {name: _encode(name, state[name], parts) for name in state if name not in arrays}:
        arrays[_DESCRIBED] = np.frombuffer(json.dumps(rest).encode(), np.uint8)
    return arrays | prefixed(_PARTS, parts)


def as_state(arrays: Arrays) -> dict[str, Any]:
    plain = (name for name in arrays if not name.startswith((_DESCRIBED, _PARTS)))
    rest = json.loads(arrays[_DESCRIBED].tobytes()) if _DESCRIBED in arrays else {}
    state, parts = {name: torch.tensor(arrays[name]) for name in plain}, under(_PARTS, arrays)
    return state | {name: _decode(value, parts) for name, value in rest.items()}


def weights_of(network: torch.nn.Module) -> Arrays:
    return as_arrays({_uncompiled(name): value for name, value in network.state_dict().items()})


def load_weights(network: torch.nn.Module, weights: Arrays) -> None:
    """Load the weights, ignoring the prefixes that `torch.compile` adds to parameter names."""
    names = {_uncompiled(name): name for name in network.state_dict()}
    state = {_uncompiled(name): value for name, value in as_state(weights).items()}
    network.load_state_dict({names.get(name, name): value for name, value in state.items()})


def _uncompiled(name: str) -> str:
    return name.replace("_orig_mod.", "")


def optimizer_arrays(optimizer: torch.optim.Optimizer) -> Arrays:
    saved = optimizer.state_dict()
    state = {
        f"{index}/{name}": value
        for index, own in saved["state"].items()
        for name, value in own.items()
    }
    return prefixed(_OPTIMIZER, as_arrays(state | {_GROUPS: saved[_GROUPS]}))


def restore_optimizer(optimizer: torch.optim.Optimizer, arrays: Arrays) -> None:
    saved, groups = as_state(under(_OPTIMIZER, arrays)), optimizer.state_dict()[_GROUPS]
    for group, own in zip(groups, saved.pop(_GROUPS, []), strict=False):
        group.update(own)
    weights = [weights for group in optimizer.param_groups for weights in group["params"]]
    by_index = {str(index): tensor for index, tensor in enumerate(weights)}
    state: dict[int, dict[str, Any]] = defaultdict(dict)
    for name, value in saved.items():
        index, _, part = name.partition("/")
        if index not in by_index or not _fits(optimizer, by_index[index], part, value):
            raise InputError(f"the checkpoint's {_OPTIMIZER}{name} does not fit its network")
        state[int(index)][part] = value
    optimizer.load_state_dict({"state": dict(state), _GROUPS: groups})


def _fits(optimizer: torch.optim.Optimizer, weights: torch.Tensor, part: str, value: Any) -> bool:
    if isinstance(optimizer, Soap):
        blank = blank_state(weights)
        return part in blank and value.shape == blank[part].shape
    return type(optimizer) is not torch.optim.Adam or value.shape in ((), weights.shape)


def _is_plain(value: object) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and value.layout == torch.strided
        and not value.is_complex()
        and (
            value.dtype in (torch.half, torch.float, torch.double) or not value.is_floating_point()
        )
    )


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()


def _encode(name: str, value: Any, parts: Arrays) -> Any:
    if isinstance(value, np.number | np.bool_):
        return ["scalar", _encode(name, np.array([value]), parts)]
    if isinstance(value, int | float | str | None):
        return value
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        kind = "list" if isinstance(value, list) else "tuple"
        return [kind, [_encode(name, item, parts) for item in value]]
    if isinstance(value, dict) and not isinstance(value, defaultdict):
        kind = "Counter" if isinstance(value, Counter) else "dict"
        return [kind, [_encode(name, item, parts) for item in value.items()]]
    key = str(len(parts))
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        parts[key] = value.copy()
        return ["array", key]
    if isinstance(value, torch.Tensor) and value.layout in (torch.strided, torch.sparse_coo):
        dense = value.detach().to_dense()
        dense = torch.view_as_real(dense) if value.is_complex() else dense
        parts[key] = _array(dense if _is_plain(dense) else dense.float())
        return ["tensor", [key, str(value.dtype).removeprefix("torch."), value.is_sparse]]
    of_what = f" of {value.dtype}" if isinstance(value, np.ndarray) else ""
    raise InputError(
        "a checkpoint holds tensors, arrays and plain values, in dicts, lists and tuples, and "
        f"{name} has a {type(value).__name__}{of_what}"
    )


def _decode(value: Any, parts: Arrays) -> Any:
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind == "scalar":
        return _decode(content, parts)[0]
    if kind == "array":
        return parts[content].copy()
    if kind == "tensor":
        key, dtype, is_sparse = content[0], getattr(torch, content[1]), content[2]
        tensor = torch.tensor(parts[key])
        tensor = (torch.view_as_complex(tensor) if dtype.is_complex else tensor).to(dtype)
        return tensor.to_sparse() if is_sparse else tensor
    return _CONTAINERS[kind](_decode(item, parts) for item in content)
