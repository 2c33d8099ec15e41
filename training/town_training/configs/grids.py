"""Expanding `--vary KEY=[A,B]` into every combination of the listed values."""

import itertools
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from town_envs.checks import InputError, shown
from town_envs.settings import Settings, read_settings

MAX_RUNS = 10_000
_LONGEST_NAME = 120


class Setting(NamedTuple):
    folder: str
    values: dict[str, Any]

    @property
    def overrides(self) -> list[str]:
        return [
            f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in self.values.items()
        ]


class _Varied(Settings):
    values: Any = None


def settings_of(vary: Sequence[str], earlier: Sequence[Setting] = ()) -> list[Setting]:
    """Return the `earlier` settings, followed by each new combination of the `--vary` values.

    If nothing is varied, the result is a single setting that uses the grid's own folder.
    """
    choices: dict[str, list[Any]] = {}
    for text in vary:
        key, _, listed = (part.strip() for part in text.partition("="))
        try:
            values = read_settings({}, _Varied, [f"values={listed}"]).values
        except ValueError:
            values = None
        if not key or not isinstance(values, list) or not values:
            raise InputError(f"--vary takes KEY=[A,B], a key and a list, not {shown(text)}")
        if key == "seed":
            raise InputError("vary the seed with --seeds")
        if key in choices or len({json.dumps(value) for value in values}) < len(values):
            raise InputError(f"--vary names {key}, or one of its values, twice")
        choices[key] = values
    if earlier and choices.keys() != earlier[0].values.keys():
        raise InputError(
            f"this grid varies {', '.join(earlier[0].values)}: to vary other keys, choose "
            "another --out"
        )
    settings = {setting.folder.lower(): setting for setting in earlier}
    for values in itertools.product(*choices.values()):
        if len(settings) == MAX_RUNS:
            raise InputError(f"--vary gives more than {MAX_RUNS:,} settings")
        chosen = dict(zip(choices, values, strict=True))
        if any(chosen == setting.values for setting in earlier):
            continue
        name = ",".join(f"{key}={_as_text(value)}" for key, value in chosen.items())[:_LONGEST_NAME]
        names = (f"{name}~{number}" if number > 1 else name for number in itertools.count(1))
        folder = next(name for name in names if name.lower() not in settings)
        settings[folder.lower()] = Setting(folder, chosen)
    return list(settings.values())


def _as_text(value: Any) -> str:
    """Write a value using only characters that are safe in every file system and shell."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return re.sub(r"[^\w.+-]+", "_", text).strip("_").rstrip(".")
