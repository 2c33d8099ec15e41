"""The base model of all settings, and field types that accept any usual spelling of a number."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeGuard, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.fields import FieldInfo

from town_envs.checks import InputError, suggestion
from town_envs.games import find_game

FLAG_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_LARGEST_EXACT_FLOAT = 2**53
_LARGEST_NUMBER = 10**100


class Numeral(str):
    """A number as it was written in the file, so that a text setting gets `007` and not `7`."""

    __repr__ = str.__str__


def number_in(text: str) -> int | float | str:
    """Parse text such as `3e-4` or `1_000` as a number. Return other text unchanged."""
    if len(text) <= 100 and re.fullmatch(r"\s*[-+]?[\d.][\d._eE+-]*\s*", text):
        for kind in int, float:
            with contextlib.suppress(ValueError):
                return kind(text)
    return int(text, 0) if re.fullmatch(r"0x[\da-fA-F]{1,32}|0o[0-7]{1,32}", text, re.A) else text


def with_numbers(value: Any) -> Any:
    """Return a nested value in which each `Numeral` is replaced by its number."""
    if type(value) is dict:
        return {key: with_numbers(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(with_numbers, value))
    return number_in(value) if isinstance(value, Numeral) else value


def as_number(value: Any) -> Any:
    """Convert `"1e6"` or `1e6` to 1000000. Leave a non-number for a later check to refuse."""
    value = number_in(value) if isinstance(value, str) else value
    if isinstance(value, int) and abs(value) > _LARGEST_NUMBER:
        raise InputError("this number is too large")
    whole = isinstance(value, float) and value.is_integer() and abs(value) <= _LARGEST_EXACT_FLOAT
    return int(value) if whole else value


WholeNumber = Annotated[int, Field(strict=True), BeforeValidator(as_number)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False), BeforeValidator(as_number)]
GameName = Annotated[str, AfterValidator(lambda name: find_game(name).name)]


def as_setting_type(hint: Any) -> Any:
    """Return the annotation with `int` replaced by `WholeNumber`, and `float` by `Number`."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return Annotated[as_setting_type(arguments[0]), *arguments[1:]]
    if origin is Literal:
        return Annotated[hint, BeforeValidator(lambda value: as_choice(value, arguments))]
    if origin in (list, tuple, dict, Sequence, Union, UnionType):
        return (Union if origin is UnionType else origin)[tuple(map(as_setting_type, arguments))]
    return WholeNumber if hint is int else Number if hint is float else hint


def as_choice(value: Any, choices: Sequence[Any]) -> Any:
    return value if value in choices else as_number(value)


class UnknownKey(NamedTuple):
    """Replaces the value of an unknown key, so that a hint reaches pydantic's error."""

    hint: str


class Settings(BaseModel):
    """A frozen section of settings.

    It refuses unknown keys, and uses its defaults if it is empty.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _tidied(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return {} if given is None else given
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        return {
            key: value if key in fields else UnknownKey(_hint(key, fields))
            for key, value in given.items()
            if not (value is None and key in fields and _may_be_left_empty(fields[key]))
        }

    @model_validator(mode="after")
    def _with_plain_numbers(self) -> Self:
        vars(self).update(with_numbers(vars(self)))
        return self

    def with_defaults(self, values: Mapping[str, Any]) -> Self:
        """Return a copy that takes `values` for the keys that the user omitted or set to None."""
        given_keys = {key for key in self.model_fields_set if getattr(self, key) is not None}
        return self.model_copy(update={key: values[key] for key in values.keys() - given_keys})


def _is_section(annotation: Any) -> TypeGuard[type[Settings]]:
    is_class = get_origin(annotation) is None and isinstance(annotation, type)
    return is_class and issubclass(annotation, Settings)


def _may_be_left_empty(field: FieldInfo) -> bool:
    holds_entries = get_origin(field.annotation) in (dict, list, tuple)
    return holds_entries or _is_section(field.annotation) or field.default == ""


def _hint(key: str, fields: Mapping[str, FieldInfo]) -> str:
    for name, field in fields.items():
        if _is_section(field.annotation) and key in field.annotation.model_fields:
            return f"it belongs under {name!r}"
    return suggestion(str(key).lower(), fields)
