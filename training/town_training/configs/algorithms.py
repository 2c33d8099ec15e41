"""The algorithms that a config can name, each with its own section of settings.

This module does not import torch, so that a mistake in a config is reported without delay.
"""

import pkgutil
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from town_envs.settings import MistakeError, Settings


class AlgorithmSettings(Settings):
    """An algorithm's section of a config, with facts that the trainer needs about the algorithm."""

    # Whether the algorithm plays against `self_play.opponents`.
    plays_league: ClassVar[bool] = True
    # Whether a single run can play its games on a cluster.
    uses_cluster: ClassVar[bool] = False
    # A run writes every key to its config.yaml, so a key that is missing there was added in a later
    # release. Each such key is listed here, with the value that gives the algorithm's earlier
    # behaviour.
    values_before_added: ClassVar[dict[str, Any]] = {}

    @classmethod
    def defaults_for(cls, config: Any) -> dict[str, Any]:
        """Return the defaults that depend on other config keys. They override field defaults."""
        return {}

    def check_with(self, config: Any) -> None:
        """Raise `MistakeError` if these settings conflict with other keys of the config."""
        if config.policy.symmetries:
            raise MistakeError({"policy.symmetries": "policy.symmetries is for algorithm: ppo"})

    def for_algorithm(self) -> Any:
        """Return the `settings` argument for the algorithm's constructor."""
        return self


class Registration(NamedTuple):
    section: type[AlgorithmSettings]
    # This function takes a job, and returns the `Algorithm` class that trains the job. It raises if
    # the job cannot run.
    choose_class: Callable[[Any], type]


_registered: dict[str, Registration] = {}
BUILT_IN = {"ppo": "town_training.ppo", "search": "town_training.expert_iteration"}


def add(name: str, registration: Registration) -> None:
    _registered[name] = registration


def registered() -> dict[str, Registration]:
    return {name: _built_in(package) for name, package in BUILT_IN.items()} | _registered


def _built_in(package: str) -> Registration:
    def choose_class(job: Any) -> type:
        chosen: type = pkgutil.resolve_name(f"{package}.choosing:choose_class")(job)
        return chosen

    return Registration(pkgutil.resolve_name(f"{package}.settings:SECTION"), choose_class)
