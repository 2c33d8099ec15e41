"""The one reader of configs and studies: YAML as people save it, checked by a pydantic model.

    class Ppo(Settings):
        learning_rate: Number = Field(3e-4, gt=0)
        batch_size: WholeNumber = Field(256, ge=2)

    class Config(Settings):
        game: GameName                     # TOWN66, town-builders; kept as the registry's name
        options: GameOptions = {}          # checked against `game`, which must come before it
        total_timesteps: WholeNumber = Field(1_000_000, ge=1)
        ppo: Ppo = Ppo()

        @model_validator(mode="after")
        def _fit_together(self) -> Self:
            if self.ppo.batch_size > self.total_timesteps:
                raise MistakeError({"ppo.batch_size": "ppo.batch_size is over total_timesteps"})
            return self

    config = read_settings(find_config("quickstart"), Config, ["ppo.learning_rate=1e-3"])

`read_settings` raises one `SettingsError`, a `ValueError`, that lists every mistake with its file
and line, or with its override. In a validator, a plain `ValueError` is reported at the field or
section being checked, and a `MistakeError` at each key that it names below there. Pydantic runs a
model's own validator only once its fields are sound; a field validator that reads `info.data` is
reported together with the other fields' mistakes.

Files are UTF-8, UTF-16 or UTF-32, of at most 100 kB, 20 levels and 20,000 values with aliases
expanded. Keys are always text, an empty section means its defaults, and no tag builds an object.
A key for text gets what was written, even if that spells a number.
"""

from town_envs.settings.fields import GameName, Number, Settings, UserPath, WholeNumber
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
    "UserPath",
    "WholeNumber",
    "checked_options",
    "find_config",
    "read_option",
    "read_settings",
]
