"""A run pins its players and its defaults, so that a later release cannot change them."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from town_envs.agents.registry import pinned, unpinned
from town_envs.network.policy_settings import FORMAT_1
from town_training.configs.ppo_defaults import KEYS_BY_POLICY
from town_training.configs.settings import Config

# Format 1 wrote these keys, and no `algorithm`.
_FORMAT_1_KEYS = {
    "options",
    "seed",
    "num_envs",
    "keep_checkpoints",
    "start_from",
    "anneal",
    "threads",
}


def as_written_by_a_run(config: Config) -> Config:
    """Only runs from before there were versions left a name bare, or the features unsaid."""
    policy = _with_policy(config, FORMAT_1)
    return _renamed(policy, lambda name, _: pinned(name, newest=0))


def with_versions(config: Config, run: Config | None = None) -> Config:
    """What is left unsaid gets the version that `run` has in its place, or else the newest."""

    def rename(name: str, key: str) -> str:
        own = _names(config)[key]
        then = [old for old in _names(run)[key] if old not in own] if run else []
        return next((old for old in then if unpinned(old) == name), pinned(name))

    if run is not None:
        config = _with_policy(config, run.policy.model_dump(include=set(FORMAT_1)))
        config = config.with_defaults_in("ppo", run.ppo.model_dump(include=KEYS_BY_POLICY))
    elif config.model_fields_set >= _FORMAT_1_KEYS and "algorithm" not in config.model_fields_set:
        config = as_written_by_a_run(config)
    return _renamed(config, rename)


def _with_policy(config: Config, values: dict[str, Any]) -> Config:
    return config if config.start_from else config.with_defaults_in("policy", values)


def _names(config: Config) -> dict[str, list[str]]:
    return {
        "opponents": list(config.self_play.opponents),
        "against": config.evaluation.against,
        "start_from": [config.start_from] if config.start_from else [],
    }


def _renamed(config: Config, rename: Callable[[str, str], str]) -> Config:
    if config.algorithm == "ppo" and not config.tables[0].game.is_solo:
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
