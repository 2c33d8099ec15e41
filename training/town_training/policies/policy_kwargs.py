"""Converting a policy's constructor arguments to and from the plain values that files hold."""

import contextlib
import enum
import inspect
import json
import types
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import torch
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike

from town_envs.checks import InputError, flag, listed, one_of, shown, whole_number, with_keys
from town_envs.settings.fields import FLAG_WORDS, as_choice, as_number, number_in
from town_envs.system.signatures import signature_of


def _classes_in(module: Any, base: type) -> dict[str, type]:
    named = vars(module).items()
    return {
        f"{module.__name__}.{name}": value
        for name, value in named
        if isinstance(value, type) and issubclass(value, base)
    }


# A config or a checkpoint can name only these classes, because reading a file must never import
# code.
_OPTIMIZERS = _classes_in(torch.optim, torch.optim.Optimizer) | {"RMSpropTFLike": RMSpropTFLike}
_CLASSES = _OPTIMIZERS | _classes_in(torch.nn, torch.nn.Module)
_NAMES = {value: name for name, value in _CLASSES.items()}
_WANTED = {bool: "true or false", int: "a number", float: "a number"}
OPTIMIZER_KEYS = "optimizer_class", "optimizer_kwargs"
_MLP_KEYS = "activation_fn", "net_arch", "ortho_init", *OPTIMIZER_KEYS


def as_declared(kwargs: Mapping[str, Any], chosen: type, key: str = "policy.kwargs") -> Any:
    """Convert text such as `no` or `"8"` to the type that the constructor declares for the key."""
    hints, checked = _declared_types(chosen), {}
    for name, value in kwargs.items():
        if name == "optimizer_kwargs" and isinstance(value, Mapping):
            optimizer = _OPTIMIZERS.get(str(kwargs.get("optimizer_class")), torch.optim.Adam)
            checked[name] = as_declared(value, optimizer, f"{key}.{name}")
        else:
            checked[name] = _as_type(f"{key}.{name}", value, hints.get(name))
    return checked


def _declared_types(chosen: type) -> dict[str, Any]:
    """Return each constructor argument's annotation, or else the type of its default value.

    The constructors of base classes are included.
    """
    declared: dict[str, Any] = {}
    for base in reversed(chosen.__mro__):
        if inspect.isfunction(constructor := vars(base).get("__init__")):
            for name, parameter in signature_of(constructor).parameters.items():
                declared[name] = _declared_type(parameter, constructor) or declared.get(name)
    return declared


def _declared_type(parameter: inspect.Parameter, constructor: Any) -> Any:
    if parameter.annotation is not parameter.empty:
        alone = types.SimpleNamespace(__annotations__={"own": parameter.annotation})
        with contextlib.suppress(NameError):  # The annotation may use a `TYPE_CHECKING` import.
            return get_type_hints(alone, inspect.unwrap(constructor).__globals__)["own"]
    return None if parameter.default is parameter.empty else _type_of(parameter.default)


def _type_of(default: Any) -> Any:
    if isinstance(default, list | tuple) and default:
        return types.GenericAlias(list, _type_of(default[0]))
    return None if default is None else type(default)


def _as_type(key: str, value: Any, hint: Any) -> Any:
    is_enum = isinstance(hint, enum.EnumType)
    if is_enum or get_origin(hint) is Literal:
        choices = [each.value for each in hint] if is_enum else list(get_args(hint))
        if (chosen := as_choice(value, choices)) not in choices:
            raise InputError(f"{key} must be one of {choices}, not {shown(value)}")
        return chosen
    members = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)
    if isinstance(value, list | dict):
        inner = [get_args(each) for each in members if _holds(each, value)]
        if isinstance(value, dict):
            item = inner[0][-1] if inner else None
            return {name: _as_type(f"{key}.{name}", value[name], item) for name in value}
        return [_as_type(f"each of {key}", each, inner[0][0] if inner else None) for each in value]
    if not isinstance(value, str) or any(
        str in (each, *map(type, get_args(each))) for each in members
    ):
        return value
    if bool in members and value.lower() in FLAG_WORDS:
        return FLAG_WORDS[value.lower()]
    if (int in members or float in members) and not isinstance(number := as_number(value), str):
        return number if int in members else float(number)
    if wanted := [text for kind, text in _WANTED.items() if kind in members]:
        raise InputError(f"{key} must be {wanted[0]}, not {shown(value)}")
    if value.lower() in FLAG_WORDS or number_in(value) != value:
        raise InputError(
            f"{key} is the text {shown(value)}, and the constructor does not say which type it "
            "takes: write true, false or a number without quotes, or annotate the argument"
        )
    return value


def _holds(hint: Any, container: list[Any] | dict[str, Any]) -> bool:
    """Return whether the type hint describes this kind of container and gives its item type."""
    origin = get_origin(hint)
    kind = Mapping if isinstance(container, dict) else Sequence
    return isinstance(origin, type) and issubclass(origin, kind) and bool(get_args(hint))


def with_classes(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _CLASSES.get(value, value) if isinstance(value, str) else value
        for key, value in kwargs.items()
    }


def with_enums(kwargs: Mapping[str, Any], chosen: type) -> dict[str, Any]:
    hints = _declared_types(chosen) if kwargs else {}
    enums = {key: hint for key, hint in hints.items() if isinstance(hint, enum.EnumType)}
    return {key: enums[key](value) if key in enums else value for key, value in kwargs.items()}


def with_names(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    named = {key: _plain(value) for key, value in kwargs.items()}
    try:
        return dict(json.loads(json.dumps(named, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"a checkpoint holds only plain policy_kwargs and torch's classes ({error}): set the "
            "others in a subclass, and call town_training.register_policy for it"
        ) from None


def _plain(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    return _NAMES.get(value, value) if isinstance(value, type) else value


def for_mlp(net_arch: list[int], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Check the `policy.kwargs` of an `mlp`, and return the arguments for its constructor.

    The docstring of `PolicySettings` describes each key.
    """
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
