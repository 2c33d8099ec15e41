"""The formats of a run's config.yaml, and the migrations from the older formats."""

from collections.abc import Callable, Mapping
from typing import Any

from town_envs.agents.registry import pinned
from town_envs.network.policy_settings import FORMAT_1
from town_envs.settings import MistakeError
from town_envs.settings.fields import as_number
from town_training.configs.settings import FORMAT_VERSION, Config
from town_training.configs.versions import with_agents_renamed, with_policy_defaults

# Releases up to 0.3.0 wrote no format_version. Their files are recognised by these keys, which
# those releases always wrote, even with empty values.
_KEYS_OF_EVERY_RUN = {"options", "seed", "num_envs", "keep_checkpoints", "start_from", "threads"}


def _from_format_1(config: Config) -> Config:
    """Pin the agents and the move features to version 0, because format 1 had no versions."""
    config = with_policy_defaults(config, FORMAT_1).with_labels(config.labels)
    return with_agents_renamed(config, lambda name, _: pinned(name, newest=0))


# The function under each format number converts a config from that format to the next.
MIGRATIONS: dict[int, Callable[[Config], Config]] = {1: _from_format_1}


def format_of(values: Mapping[str, Any], *, is_stored: bool) -> int | None:
    """Return the format number of a config that a run wrote, or None for a hand-written config."""
    if "format_version" not in values:
        was_written = is_stored or values.keys() >= _KEYS_OF_EVERY_RUN
        return (2 if "algorithm" in values else 1) if was_written else None
    version = as_number(values["format_version"])
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        fault = f"format_version must be from 1 to {FORMAT_VERSION}"
        raise MistakeError({"format_version": f"{fault}: a later format needs a newer town-envs"})
    return version


def migrated(config: Config, version: int) -> Config:
    for old in range(version, FORMAT_VERSION):
        config = MIGRATIONS[old](config)
    return config.with_section_defaults(config.section_class.values_before_added)
