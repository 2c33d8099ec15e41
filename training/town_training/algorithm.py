"""The base class of training algorithms, and the function that registers a new algorithm."""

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
    """The base class of a training algorithm.

    To write an algorithm, make a subclass that sets `self.network` in its constructor and has the
    methods `update`, `state_dict` and `load_state_dict`. Then give the subclass to
    `register_algorithm`. The trainer builds the algorithm as `cls(run, settings)`, and calls
    `update` until the run has taken `total_timesteps` steps. The trainer also evaluates `network`,
    writes the checkpoints and the logs, and resumes a stopped run.

    The trainer seeds the global random generators of Python, NumPy and torch before it builds the
    algorithm, and again before each update. A resumed run therefore gives the same result as an
    uninterrupted run, provided that `state_dict` returns the algorithm's whole state.

    Your algorithm makes its own optimizer, so its config may not choose an optimizer. The config
    may not set `policy.symmetries` either. The config key `anneal` has no effect unless your
    algorithm reads `run.config.anneal`.

    Args:
        run: The training run, which makes networks, plays games and counts steps.
        settings: An instance of `Settings`, filled from the algorithm's section of the config.
            Changes that you make to this instance are not saved in checkpoints. If a value changes
            during training, such as an exploration rate, return the value from `state_dict`.

    Attributes:
        network: The network that the trainer evaluates and saves in checkpoints. The trainer also
            makes frozen copies of this network, which play as the opponent `past`. Your constructor
            must set this attribute to a network from `run.new_network()`.
        samples: Whether the opponent `past` samples its moves from the network's logits. Set this
            attribute to False if the network outputs Q-values. `past` then plays the legal action
            with the highest Q-value.
        run: The constructor's argument `run`.
        settings: The constructor's argument `settings`.
    """

    @dataclasses.dataclass
    class Settings:
        """The keys of the algorithm's section in a config. By default there are none.

        To add keys, define a dataclass called `Settings` inside your subclass, with one field for
        each key. A field may hold a number, a string, a bool, a `Literal`, an `Enum` or None, or a
        list, tuple or dict of such values. The values in a config are checked against the fields'
        types. To refuse a value, raise `ValueError` in `__post_init__`.
        """

        pass

    network: torch.nn.Module
    samples: bool = True
    # Whether each update seeds the global random generators. That takes a lock, so other runs in
    # the process must wait. The built-in algorithms that use no global generator set this to False.
    seeds_global_generators: ClassVar[bool] = True
    # Whether move features come from the games' states, and not from observations.
    _reads_states: ClassVar[bool] = False

    def __init__(self, run: Run, settings: Any) -> None:
        self.run, self.settings = run, settings

    def update(self) -> Mapping[str, Any] | None:
        """Play some games, and learn from them. The trainer calls this method repeatedly.

        Each call must take at least one step, by calling `run.collect` or `run.add_steps`.

        Returns:
            A dict of numbers to log, or None. The number with the key `NAME` is logged in the
            column `train/NAME`.
        """
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        """Return the algorithm's whole state, so that a stopped run can be resumed.

        Include the networks, the optimizers, any replay buffer, and the state of any random
        generator that you made yourself. The trainer calls this method for each checkpoint. The
        trainer also calls it after the first update, so that a state that cannot be saved is
        reported early.

        Returns:
            A dict with string keys. Its values may be tensors, NumPy arrays, numbers, strings and
            None, or nested dicts, lists and tuples of such values. The total size may be up to 2
            GB.
        """
        raise NotImplementedError

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the state that `state_dict` returned.

        When a run is resumed, the trainer builds a new algorithm and then calls this method.

        Args:
            state: The saved state. Its tensors are on the CPU.
        """
        raise NotImplementedError


def register_algorithm(name: str, algorithm: type[Algorithm]) -> None:
    """Register a training algorithm, so that a config can choose it with `algorithm: NAME`.

    The config gives the algorithm's settings in a section that is also called `NAME`. On the
    command line, add `--import MODULE` to `town train`, where `MODULE` is the module that calls
    this function.

    Args:
        name: The algorithm's name in configs. The name starts with a letter, and may contain
            letters, digits and `_`.
        algorithm: A subclass of `Algorithm`.

    Raises:
        ValueError: If the name is invalid, or is already the name of a built-in algorithm or a
            config key. Also if the class lacks a required method, or if its `Settings` is not a
            dataclass whose values a YAML file can hold.

    Example:
        >>> import town_training
        >>> class PlayOnly(town_training.Algorithm):
        ...     def __init__(self, run, settings):
        ...         self.run, self.network = run, run.new_network()
        ...
        ...     def update(self):
        ...         batch = self.run.collect(lambda _, masks: masks.int().argmax(1), steps=64)
        ...         return {"mean_reward": batch.rewards.mean().item()}
        ...
        ...     def state_dict(self):
        ...         return {"network": self.network.state_dict()}
        ...
        ...     def load_state_dict(self, state):
        ...         self.network.load_state_dict(state["network"])
        >>> town_training.register_algorithm("play_only", PlayOnly)
        >>> config = {"game": "town66_solo", "algorithm": "play_only", "total_timesteps": 64}
        >>> town_training.train(config, "runs/play_only", quiet=True).name
        'play_only'
    """
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise InputError(
            f"an algorithm's name must be a letter and then letters, digits or _, not {shown(name)}"
        )
    if name in (*algorithms.BUILT_IN, *Config.model_fields, *dir(Config), "format_version"):
        raise InputError(f"the name {name} already has a meaning in a config: choose another name")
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
    """A config section whose keys come from the `Settings` dataclass of a user's algorithm."""

    model_config = ConfigDict(validate_default=True, protected_namespaces=())
    dataclass: ClassVar[type]

    def check_with(self, config: Config) -> None:
        super().check_with(config)
        # With `start_from`, `policy.kwargs` may come from the checkpoint and not from the user.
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
            TypeAdapter(hint).json_schema()  # This fails for a type that YAML cannot hold.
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
