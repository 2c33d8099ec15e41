"""Checks on the values that users pass in.

Each check returns the value as a plain Python object, or raises an `InputError`.
"""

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
    """A mistake in a user's input. Commands print it as one line, without a traceback."""

    names: tuple[str, ...] = ()  # the words in the name of the wrong value, such as an option


def _input_error(name: str, complaint: str) -> InputError:
    error = InputError(f"{name} {complaint}")
    error.names = tuple(re.findall(r"\w+", name))
    return error


def shown(value: object) -> str:
    """Return a short `repr` of a value of any size, for use in an error message."""
    if isinstance(value, int) and value.bit_length() > 200:
        return "a huge number"
    return _brief.repr(value.item() if isinstance(value, np.generic) else value)


def as_integer(value: Any) -> int | None:
    """Convert an integer of any library to an `int`. Return None for a bool or any other value."""
    try:
        return None if isinstance(value, bool | np.bool_) else int(operator.index(value))
    except TypeError:
        return None


def checked_seed(seed: object) -> int | None:
    return None if seed is None else whole_number("seed", seed, 0)


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """Check that a value is an integer within limits.

    Integers of NumPy and other libraries are accepted. Floats and bools are not.

    Args:
        name: What the error message calls the value, such as an option's name.
        value: The value to check.
        low: The smallest allowed value.
        high: The largest allowed value, or None for no upper limit.

    Returns:
        The value as a plain `int`.

    Raises:
        ValueError: If the value is not an integer, or is outside the limits.

    Example:
        >>> from town_envs.gamekit import whole_number
        >>> whole_number("num_players", 3, 2, 4)
        3
    """
    number = as_integer(value)
    if number is not None and low <= number and (high is None or number <= high):
        return number
    allowed = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise _input_error(name, f"must be a whole number {allowed}, not {shown(value)}")


def flag(name: str, value: object) -> bool:
    """Check that a value is true or false.

    Args:
        name: What the error message calls the value, such as an option's name.
        value: The value to check. It must be a bool of Python or NumPy, so 0 and 1 are refused.

    Returns:
        The value as a plain `bool`.

    Raises:
        ValueError: If the value is not a bool.
    """
    if not isinstance(value, bool | np.bool_):
        raise _input_error(name, f"must be true or false, not {shown(value)}")
    return bool(value)


def one_of(name: str, value: object, allowed: Collection[str]) -> str:
    """Check that a value is one of several strings.

    Args:
        name: What the error message calls the value, such as an option's name.
        value: The value to check.
        allowed: The allowed strings. The error message lists them.

    Returns:
        The string in `allowed` that equals the value.

    Raises:
        ValueError: If the value is not one of the allowed strings.
    """
    if not isinstance(value, str) or value not in allowed:
        raise _input_error(name, f"must be one of {', '.join(allowed)}, not {shown(value)}")
    return next(plain for plain in allowed if plain == value)


def listed(name: str, value: object, shortest: int, longest: int) -> Sequence[Any]:
    """Check that a value is a list of an allowed length. The entries are not checked.

    Args:
        name: What the error message calls the value, such as an option's name.
        value: The value to check. It may be a list, a tuple, or an array of NumPy, torch or JAX.
        shortest: The smallest allowed number of entries.
        longest: The largest allowed number of entries.

    Returns:
        The same list or tuple. An array is returned as a list.

    Raises:
        ValueError: If the value is not a list, a tuple or an array, or has a wrong length.
    """
    if hasattr(value, "tolist"):  # an array of NumPy, torch or JAX
        value = value.tolist()
    if not isinstance(value, list | tuple):
        raise _input_error(name, f"must be a list, not {shown(value)}")
    if not shortest <= len(value) <= longest:
        allowed = shortest if shortest == longest else f"{shortest} to {longest}"
        raise _input_error(name, f"must have {allowed} entries, not {len(value)}")
    return value


def with_keys(name: str, value: object, keys: Collection[str]) -> Mapping[str, Any]:
    """Check that a value is a mapping with exactly these keys, and return it."""
    if not isinstance(value, Mapping):
        raise _input_error(name, f"must be a dict with {', '.join(keys)}, not {shown(value)}")
    for key in value:
        if key not in keys:
            raise _input_error(name, f"has an unknown key {shown(key)}; {suggestion(key, keys)}")
    for key in keys:
        if key not in value:
            raise _input_error(name, f"lacks the key {key!r}")
    return value


def suggestion(wrong: object, known: Collection[str]) -> str:
    """Return the end of an error message: the closest known name, or else all the known names."""
    close = difflib.get_close_matches(wrong, known, n=1) if isinstance(wrong, str) else []
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"


class MissingExtraError(ImportError):
    """A feature was used whose optional dependencies are not installed."""


def require(module: str, extra: str, feature: str) -> ModuleType:
    """Import an optional dependency, or raise an error that names the extra to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{feature} needs {error.name}, which is not installed: install town-envs with the "
            f"[{extra}] extra, for example pip install '.[{extra}]' in its folder"
        ) from error
