"""Reading, migrating and checking a config. Every config is loaded through this module."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo, create_model, model_validator

from town_envs.settings import MistakeError, find_config, read_settings
from town_envs.settings.fields import with_numbers
from town_training.configs.algorithms import AlgorithmSettings, registered
from town_training.configs.migrations import format_of, migrated
from town_training.configs.settings import Config, ValidationContext, context_of

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]


def read_config(
    source: ConfigSource, overrides: Sequence[str] = (), context: ValidationContext | None = None
) -> tuple[Config, str]:
    """Read and check a config, and return the config with a default name for its run folder."""
    if isinstance(source, Mapping):
        config = read_settings(source, file_model(), overrides, context=context)
        return config, config.game
    path = find_config(Path(source))
    return read_settings(path, file_model(), overrides, context=context), path.stem


def file_model() -> type[Config]:
    """Return a pydantic model of all keys that a file may have. Validation gives a `Config`."""
    return _file_model(tuple((name, known.section) for name, known in registered().items()))


@functools.lru_cache(maxsize=1)
def _file_model(sections: tuple[tuple[str, type[AlgorithmSettings]], ...]) -> type[Config]:
    fields: dict[str, Any] = {name: (section, None) for name, section in sections}
    model: type[Config] = create_model("ConfigFile", __base__=_ConfigFile, **fields)
    return model


class _ConfigFile(Config):
    @model_validator(mode="wrap")
    @classmethod
    def _as_config(cls, given: Any, validate: Callable[[Any], Any], info: ValidationInfo) -> Any:
        if not isinstance(given, Mapping):
            return validate(given)
        context = context_of(info)
        version = format_of(given, is_stored=context.is_stored)
        values = {key: value for key, value in given.items() if key != "format_version"}
        if context.policy_kind:
            values["policy"] = _policy_of_kind(context.policy_kind, values.get("policy") or {})
        name = str(values.get("algorithm", "ppo"))
        # An empty section is checked too, since it may lack a required key.
        if name in registered():
            file = validate(values | {name: values.get(name) or {}})
            section = getattr(file, name).model_dump(mode="json", exclude_unset=True)
        else:
            section = with_numbers(values.pop(name, None) or {})
            file = validate(values)
        _refuse_other_sections(file)
        shared = {key: getattr(file, key) for key in Config.model_fields}
        config = Config.model_construct(file.model_fields_set & shared.keys(), **shared)
        config = config.with_section_defaults(section)
        config = config if version is None else migrated(config, version)
        if name in registered():
            config.section.check_with(config)
        return config


def _policy_of_kind(kind: str, policy: Any) -> Any:
    """Change the kind in a `policy` section, and drop the keys that were meant for the old kind."""
    if not isinstance(policy, Mapping) or policy.get("kind") == kind:
        return policy
    kept = {"symmetries"} if "kind" in policy else {"symmetries", "kwargs"}
    return {key: policy[key] for key in kept & policy.keys()} | {"kind": kind}


def _refuse_other_sections(file: Config) -> None:
    for name in registered().keys() - {file.algorithm}:
        section = getattr(file, name)
        if section is not None and section.model_dump(exclude_defaults=True):
            fault = f"{name} is read only with algorithm: {name}"
            reads = f"algorithm: {file.algorithm} reads the section {file.algorithm}, not {name}"
            raise MistakeError({name: f"{fault}; {reads}"})
