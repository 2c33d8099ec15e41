"""The base model of all settings, and the field types that forgive how values are written."""

from collections.abc import Mapping
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeGuard, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.fields import FieldInfo

from town_envs.core.checks import suggestion
from town_envs.games import find_game
from town_envs.settings.tree import number_in

_LARGEST_EXACT_FLOAT = 2**53


def as_number(value: Any) -> Any:
    """`"1e6"` and `1e6` as 1000000; whatever is no number is left for a check to refuse."""
    if isinstance(value, str):
        value = number_in(value)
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
