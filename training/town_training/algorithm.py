"""`Algorithm` and `register_algorithm`: how a training algorithm joins the trainer."""

import dataclasses
import functools
import inspect
import math
import re
from collections.abc import Mapping
from typing import Any, ClassVar, get_type_hints

import torch
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, create_model

from town_envs.checks import InputError, shown
from town_envs.settings import MistakeError
from town_envs.settings.fields import as_setting_type
from town_training.budget import check_budget
from town_training.configs import algorithms
from town_training.configs.algorithms import AlgorithmSettings, Registration
from town_training.configs.settings import Config
from town_training.job import Job
from town_training.policies.policy_kwargs import OPTIMIZER_KEYS
from town_training.run import Run


class Algorithm:
    """The base class of a training algorithm. `register_algorithm` lets a config name a subclass.

    The trainer builds it as `cls(run, settings)`, and calls `update` until the run has taken
    `total_timesteps` steps. The trainer also evaluates and saves `network`, and resumes the run.

    Attributes:
        Settings: A dataclass with the keys of the algorithm's section in a config.
        network: The player that is saved, evaluated, exported and frozen as `past`. It must come
            from `run.new_network()`.
        samples: Whether `past` samples its moves from the network's logits. Set it to False if
            the logits are Q-values: `past` then plays the highest one.
    """

    @dataclasses.dataclass
    class Settings:
        pass

    network: torch.nn.Module
    samples: bool = True
    # Runs in one process take turns at the global generators. Ours opt out where they need none.
    seeds_global_generators: ClassVar[bool] = True

    def __init__(self, run: Run, settings: Any) -> None:
        self.run, self.settings = run, settings

    def update(self) -> Mapping[str, Any] | None:
        """Play some games and learn from them once.

        Returns:
            Numbers by name. Each is logged as `train/NAME`.
        """
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        """Everything that a resumed run needs.

        Returns:
            Nested dicts and lists of tensors, NumPy arrays and plain values.
        """
        raise NotImplementedError

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Carry on from what `state_dict` returned. It is called on a newly built algorithm.

        Args:
            state: The saved state. Its tensors are on the CPU.
        """
        raise NotImplementedError


def register_algorithm(name: str, algorithm: type[Algorithm]) -> None:
    """Let a config say `algorithm: NAME`, and give its settings in a section called `NAME`.

    Args:
        name: Letters, digits and `_`, starting with a letter.
        algorithm: A subclass of `Algorithm`.

    Raises:
        ValueError: If the name is taken, a method is missing, or `Settings` is not a dataclass
            of plain values.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise InputError(
            f"an algorithm's name must be a letter and then letters, digits or _, not {shown(name)}"
        )
    if name in (*algorithms.BUILT_IN, *Config.model_fields, *dir(Config), "format_version"):
        raise InputError(f"the name {name} already has a meaning in a config: choose another")
    if not (inspect.isclass(algorithm) and issubclass(algorithm, Algorithm)):
        raise InputError(
            f"register_algorithm takes a subclass of Algorithm, not {shown(algorithm)}"
        )
    for method in "update", "state_dict", "load_state_dict":
        if getattr(algorithm, method) is getattr(Algorithm, method):
            raise InputError(f"{algorithm.__name__} must have the method {method}")
    section = _section_for(algorithm)
    algorithms.add(name, Registration(section, functools.partial(_within_budget, algorithm)))


def _within_budget(algorithm: type[Algorithm], job: Job) -> type[Algorithm]:
    check_budget(job)
    return algorithm


class _DataclassSection(AlgorithmSettings):
    """A section that was made from a user's dataclass."""

    model_config = ConfigDict(validate_default=True, protected_namespaces=())
    dataclass: ClassVar[type]

    def check_with(self, config: Config) -> None:
        super().check_with(config)
        # With start_from, the policy's keys may be a checkpoint's.
        kwargs = [] if config.start_from else config.policy.kwargs
        keys = [f"policy.kwargs.{key}" for key in OPTIMIZER_KEYS if key in kwargs]
        if keys := keys + ["optimizer"] * (config.optimizer != "adam"):
            fault = f"algorithm: {config.algorithm} makes its own optimizer: leave out this key"
            raise MistakeError(dict.fromkeys(keys, fault))
        try:
            self.for_algorithm()
        except (ValueError, AssertionError) as error:  # `__post_init__` has refused a value.
            raise MistakeError({config.algorithm: f"{config.algorithm}: {error}"}) from None

    def for_algorithm(self) -> Any:
        return self.dataclass(**dict(self))


def _section_for(algorithm: type[Algorithm]) -> type[AlgorithmSettings]:
    settings, label = algorithm.Settings, f"{algorithm.__name__}.Settings"
    if not (inspect.isclass(settings) and "__dataclass_fields__" in vars(settings)):
        raise InputError(f"{label} must be a dataclass: put @dataclasses.dataclass above it")
    hints, fields = get_type_hints(settings, None, dict(vars(algorithm)), True), dict[str, Any]()
    for field in filter(lambda field: field.init, dataclasses.fields(settings)):
        if field.name.startswith("_") or hasattr(BaseModel, field.name):
            raise InputError(f"{label} cannot have a field called {field.name}: rename it")
        if isinstance(field.default, float) and not math.isfinite(field.default):
            raise InputError(
                f"{label}.{field.name} is {field.default}, but a config holds only finite numbers: "
                "use None for no limit"
            )
        hint = as_setting_type(hints[field.name])
        try:
            TypeAdapter(hint).json_schema()  # It fails for a type that a file cannot hold.
        except PydanticUserError as error:
            raise InputError(
                f"{label}.{field.name} may hold only numbers, text, true or false, and lists and "
                "dicts of those"
            ) from error
        if field.default_factory is not dataclasses.MISSING:
            fields[field.name] = hint, Field(default_factory=field.default_factory)
        elif field.default is dataclasses.MISSING:
            fields[field.name] = hint, ...
        else:
            fields[field.name] = hint | None if field.default is None else hint, field.default
    section = create_model(label, __base__=_DataclassSection, **fields)
    section.dataclass = settings
    made: type[AlgorithmSettings] = section
    return made
