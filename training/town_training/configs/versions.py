"""Pinning a run's agents and defaults, so that a later release cannot change the run."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from town_envs.agents.registry import pinned, unpinned
from town_envs.network.policy_settings import FORMAT_1
from town_training.configs.settings import Config


def with_versions(config: Config, earlier: Config | None = None) -> Config:
    """Fill in missing versions and defaults from the `earlier` run, or else use the newest ones."""

    def rename(name: str, key: str) -> str:
        own = _names(config)[key]
        then = [old for old in _names(earlier)[key] if old not in own] if earlier else []
        return next((old for old in then if unpinned(old) == name), pinned(name))

    if earlier is not None and earlier.game == config.game:
        config = with_policy_defaults(config, earlier.policy.model_dump(include=set(FORMAT_1)))
        if earlier.algorithm == config.algorithm:
            config = config.with_section_defaults(_non_default_values(earlier))
    return with_agents_renamed(config, rename)


def _non_default_values(run: Config) -> dict[str, Any]:
    """Return the values in the run's algorithm section that differ from the current defaults.

    Values that equal their defaults are left out, because a default may depend on a key that a grid
    varies.
    """
    defaults = run.section_class.defaults_for(run)
    return {
        key: value
        for key, value in run.section_values.items()
        if key not in defaults or value != defaults[key]
    }


def with_policy_defaults(config: Config, values: dict[str, Any]) -> Config:
    return config if config.start_from else config.with_defaults_in("policy", values)


def _names(config: Config) -> dict[str, list[str]]:
    return {
        "opponents": list(config.self_play.opponents),
        "against": config.evaluation.against,
        "start_from": [config.start_from] if config.start_from else [],
    }


def with_agents_renamed(config: Config, rename: Callable[[str, str], str]) -> Config:
    """Replace each agent's name in the config with `rename(name, config_key)`."""
    if config.opponents:
        weights: Counter[str] = Counter()
        for name, weight in config.self_play.opponents.items():
            weights.update({rename(name, "opponents"): weight})
        self_play = config.self_play.model_copy(update={"opponents": dict(weights)})
        config = config.model_copy(update={"self_play": self_play})
    against = [rename(name, "against") for name in config.evaluation.against]
    return config.model_copy(
        update={
            "evaluation": config.evaluation.model_copy(update={"against": against}),
            "start_from": config.start_from and rename(config.start_from, "start_from"),
        }
    )
