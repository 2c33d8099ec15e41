"""Checks on what users pass in. Each returns the value in plain form or raises `InputError`."""

import difflib
import importlib
import operator
import re
import reprlib
from collections.abc import Collection, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

_brief = reprlib.Repr()
_brief.maxstring = 60
_brief.maxlevel = 2


class InputError(ValueError):
    """A user's mistake, which needs one line and no traceback."""

    names: tuple[str, ...] = ()  # each word of what the value was called, such as an option


def _refusal(name: str, complaint: str) -> InputError:
    error = InputError(f"{name} {complaint}")
    error.names = tuple(re.findall(r"\w+", name))
    return error


def shown(value: object) -> str:
    """A value as an error message quotes it, however large it is."""
    if isinstance(value, int) and value.bit_length() > 200:
        return "a huge number"
    return _brief.repr(value.item() if isinstance(value, np.generic) else value)


def as_integer(value: Any) -> int | None:
    """An integer of any library as a plain `int`. Anything else, even a bool, gives None."""
    try:
        return None if isinstance(value, bool | np.bool_) else int(operator.index(value))
    except TypeError:
        return None


def checked_seed(seed: object) -> int | None:
    return None if seed is None else whole_number("seed", seed, 0)


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    number = as_integer(value)
    if number is not None and low <= number and (high is None or number <= high):
        return number
    allowed = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise _refusal(name, f"must be a whole number {allowed}, not {shown(value)}")


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise _refusal(name, f"must be true or false, not {shown(value)}")
    return bool(value)


def one_of(name: str, value: object, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise _refusal(name, f"must be one of {', '.join(allowed)}, not {shown(value)}")
    return next(plain for plain in allowed if plain == value)


def listed(name: str, value: object, shortest: int, longest: int) -> Sequence[Any]:
    if hasattr(value, "tolist"):  # an array of NumPy, torch or JAX
        value = value.tolist()
    if not isinstance(value, list | tuple):
        raise _refusal(name, f"must be a list, not {shown(value)}")
    if not shortest <= len(value) <= longest:
        allowed = shortest if shortest == longest else f"{shortest} to {longest}"
        raise _refusal(name, f"must have {allowed} entries, not {len(value)}")
    return value


def with_keys(name: str, value: object, keys: Collection[str]) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise _refusal(name, f"must be a dict with {', '.join(keys)}, not {shown(value)}")
    for key in value:
        if key not in keys:
            raise _refusal(name, f"has an unknown key {shown(key)}; {suggestion(key, keys)}")
    for key in keys:
        if key not in value:
            raise _refusal(name, f"lacks the key {key!r}")
    return value


def suggestion(wrong: object, known: Collection[str]) -> str:
    close = difflib.get_close_matches(wrong, known, n=1) if isinstance(wrong, str) else []
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"


class MissingExtraError(ImportError):
    """A feature was used whose optional dependencies are not installed."""


def require(module: str, extra: str, feature: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{feature} needs {error.name}, which is not installed: install town-envs with the "
            f"[{extra}] extra, for example pip install '.[{extra}]' in its folder"
        ) from error
