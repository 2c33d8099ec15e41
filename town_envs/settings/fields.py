"""The base model of all settings, and the field types that forgive how values are written."""

from collections.abc import Mapping
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self, TypeGuard, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.fields import FieldInfo

from town_envs.core.checks import suggestion
from town_envs.games import find_game
from town_envs.settings.tree import number_in

_LARGEST_EXACT_FLOAT = 2**53
_LARGEST_NUMBER = 10**100


class _Spelt:
    """A number that prints as it was written, so that a key for text gets `007` and not `7`."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


class _SpeltInt(_Spelt, int): ...


class _SpeltFloat(_Spelt, float): ...


def spelt(value: Any, spelling: str | None) -> Any:
    """A value for a `Settings` to check, which leaves it plain again."""
    if spelling is None or type(value) not in (int, float) or str(value) == spelling:
        return value
    number = _SpeltInt(value) if isinstance(value, int) else _SpeltFloat(value)
    number.spelling = spelling
    return number


def _unspelt(value: Any) -> Any:
    if type(value) is dict:
        return {key: _unspelt(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_unspelt, value))
    return number_in(value.spelling) if isinstance(value, _Spelt) else value


def as_number(value: Any) -> Any:
    """`"1e6"` and `1e6` as 1000000; whatever is no number is left for a check to refuse."""
    value = number_in(value) if isinstance(value, str) else _unspelt(value)
    if isinstance(value, int) and abs(value) > _LARGEST_NUMBER:
        raise ValueError("this number is too large")
    whole = isinstance(value, float) and value.is_integer() and abs(value) <= _LARGEST_EXACT_FLOAT
    return int(value) if whole else value


WholeNumber = Annotated[int, Field(strict=True), BeforeValidator(as_number)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False), BeforeValidator(as_number)]
GameName = Annotated[str, AfterValidator(lambda name: find_game(name).name)]
UserPath = Annotated[Path, AfterValidator(lambda path: Path(expanduser(path)))]


class UnknownKey(NamedTuple):
    """Stands in for the value of an unknown key, to carry a hint into pydantic's error."""

    hint: str


class Settings(BaseModel):
    """A section of settings: frozen, with no unknown keys. An empty one takes its defaults."""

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
        vars(self).update(_unspelt(vars(self)))
        return self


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
