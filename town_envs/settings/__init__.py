"""The one reader of configs and studies: YAML as people save it, checked by a pydantic model.

A model's `GameOptions` are checked against its `game`, which must come before them.

`read_settings` raises one `SettingsError`, a `ValueError`, that lists every mistake with its file
and line, or with its override. In a validator, a plain `ValueError` is reported at the field or
section being checked, and a `MistakeError` at each key that it names below there. Pydantic runs a
model's own validator only once its fields are sound; a field validator that reads `info.data` is
reported together with the other fields' mistakes.

Files are UTF-8, UTF-16 or UTF-32, of at most 100 kB, 20 levels and 20,000 values with aliases
expanded. Keys are always text, an empty section means its defaults, and no tag builds an object.
A key for text gets what was written, even if that spells a number.
"""

from town_envs.settings.fields import GameName, Number, Settings, WholeNumber
from town_envs.settings.mistakes import MistakeError, SettingsError
from town_envs.settings.options import GameOptions, checked_options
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
    "find_config",
    "read_option",
    "read_settings",
]
