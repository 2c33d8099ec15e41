"""The algorithms that a config can name, each with its own section of settings.

Nothing here imports torch, so that a mistake in a config is reported at once.
"""

import pkgutil
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from town_envs.settings import MistakeError, Settings


class AlgorithmSettings(Settings):
    """An algorithm's section of a config, with what the trainer must know before it builds it."""

    # Whether it plays against `self_play.opponents`.
    plays_league: ClassVar[bool] = True
    # Whether one run can share its games out to a cluster.
    uses_cluster: ClassVar[bool] = False
    # A run writes every key to its config.yaml, so a key that is missing there was added later.
    # Such a key is listed here, with the value that trains as the algorithm did without it.
    values_before_added: ClassVar[dict[str, Any]] = {}

    @classmethod
    def defaults_for(cls, config: Any) -> dict[str, Any]:
        """The defaults that depend on the rest of the config. They replace the fields' own."""
        return {}

    def check_with(self, config: Any) -> None:
        """Raise `MistakeError` if these settings and the rest of the config do not fit together."""
        if config.policy.symmetries:
            raise MistakeError({"policy.symmetries": "policy.symmetries is for algorithm: ppo"})

    def for_algorithm(self) -> Any:
        """The `settings` argument of the algorithm's constructor."""
        return self


class Registration(NamedTuple):
    section: type[AlgorithmSettings]
    # It takes a job, refuses one that cannot run, and returns the `Algorithm` class that trains it.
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
