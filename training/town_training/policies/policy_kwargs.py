"""A policy's constructor arguments, as configs and checkpoints spell them."""

import json
from collections.abc import Mapping
from typing import Any

import torch
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike

from town_envs.checks import InputError, flag, listed, one_of, whole_number, with_keys


def _classes_in(module: Any, base: type) -> dict[str, type]:
    named = vars(module).items()
    return {
        f"{module.__name__}.{name}": value
        for name, value in named
        if isinstance(value, type) and issubclass(value, base)
    }


# The only classes that a file can name, since it may never cause an import.
_OPTIMIZERS = _classes_in(torch.optim, torch.optim.Optimizer) | {"RMSpropTFLike": RMSpropTFLike}
_CLASSES = _OPTIMIZERS | _classes_in(torch.nn, torch.nn.Module)
_NAMES = {value: name for name, value in _CLASSES.items()}
_MLP_KEYS = ("activation_fn", "net_arch", "ortho_init", "optimizer_class", "optimizer_kwargs")


def with_classes(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _CLASSES.get(value, value) if isinstance(value, str) else value
        for key, value in kwargs.items()
    }


def with_names(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    named = {
        key: _NAMES.get(value, value) if isinstance(value, type) else value
        for key, value in kwargs.items()
    }
    try:
        return dict(json.loads(json.dumps(named, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"a checkpoint holds only plain policy_kwargs and torch's classes ({error}): set the "
            "others in a subclass, and call town_training.register_policy for it"
        ) from None


def for_mlp(net_arch: list[int], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    for key in kwargs:
        one_of("each of an mlp's policy.kwargs", key, _MLP_KEYS)
    layers = kwargs.get("net_arch", net_arch)
    if isinstance(layers, Mapping):
        towers = with_keys("policy.kwargs.net_arch", {"pi": [], "vf": [], **layers}, ("pi", "vf"))
        layers = {key: _widths(f"policy.kwargs.net_arch.{key}", towers[key]) for key in towers}
    else:
        layers = _widths("policy.kwargs.net_arch, unless it is {pi: …, vf: …},", layers)
    flag("ortho_init", kwargs.get("ortho_init", True))
    if "optimizer_class" in kwargs:
        one_of("optimizer_class", kwargs["optimizer_class"], _OPTIMIZERS)
    activation = one_of("activation_fn", kwargs.get("activation_fn", "Tanh"), ("Tanh", "ReLU"))
    return with_classes(kwargs) | {
        "net_arch": layers,
        "activation_fn": getattr(torch.nn, activation),
    }


def _widths(name: str, layers: object) -> list[int]:
    return [whole_number(f"each of {name}", width, 1, 4096) for width in listed(name, layers, 0, 8)]
