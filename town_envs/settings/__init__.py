"""Reads configs and studies from YAML, and checks them with a pydantic model.

A field of the type `GameOptions` is checked against the model's `game` field, which must be
declared before it.

`read_settings` raises one `SettingsError` (a `ValueError`) that lists every mistake, each with its
file and line or with the override that caused it. If a validator raises a plain `ValueError`, the
mistake is reported at the field or section that is being checked. A `MistakeError` is reported at
each key that it names within that section.

Pydantic runs a model validator only after all the fields are valid. To report a mistake together
with those of other fields, use a field validator that reads `info.data`.

Files are UTF-8, UTF-16 or UTF-32, of at most 4 MB, 20 levels and 250,000 values with aliases
expanded. Keys are always text, an empty section means its defaults, and no tag builds an object.
A setting of type `str` gets exactly what was written, even if that looks like a number.
"""

from town_envs.settings.fields import GameName, Number, Settings, WholeNumber
from town_envs.settings.mistakes import MistakeError, SettingsError
from town_envs.settings.options import GameOptions, checked_options, checked_variants
from town_envs.settings.reader import read_option, read_settings
from town_envs.shipped import find_config

__all__ = [
    "GameName",
    "GameOptions",
    "MistakeError",
    "Number",
    "Settings",
    "SettingsError",
    "WholeNumber",
    "checked_options",
    "checked_variants",
    "find_config",
    "read_option",
    "read_settings",
]
