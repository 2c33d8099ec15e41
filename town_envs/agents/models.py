"""A live Stable-Baselines3 model as an agent, known by its methods so that torch is not needed."""

from typing import Any

import numpy as np

from town_envs.agents.base import BatchedAgent
from town_envs.agents.outside import FunctionPlayer
from town_envs.core.game import Ruleset


def is_model(player: object) -> bool:
    return hasattr(player, "predict") and hasattr(getattr(player, "policy", None), "action_space")


def model_agent(model: Any, *, sample: bool) -> BatchedAgent:
    """A policy of ours plays in compiled code, with its weights as they are now."""
    normaliser = model.get_vec_normalize_env()
    if hasattr(model.policy, "as_agent") and not getattr(normaliser, "norm_obs", False):
        agent: BatchedAgent = model.policy.as_agent("model", sample=sample)
        return agent
    return _ModelPlayer(model.policy, normaliser, sample)


class _ModelPlayer(FunctionPlayer):
    def __init__(self, policy: Any, normaliser: Any, sample: bool) -> None:
        super().__init__(self._predict)
        self.name, self._policy, self._normaliser, self._sample = (
            "model",
            policy,
            normaliser,
            sample,
        )

    def check(self, ruleset: Ruleset) -> None:
        policy = self._policy
        takes = policy.observation_space.shape, getattr(policy.action_space, "n", None)
        if takes != ((ruleset.layout.size,), ruleset.action_count):
            raise ValueError(
                f"the model takes {policy.observation_space} and {policy.action_space}, but "
                f"{ruleset.game.id} has {ruleset.layout.size} numbers and "
                f"{ruleset.action_count} actions"
            )
        if "action_masks" not in policy.predict.__code__.co_varnames:
            raise ValueError("the model takes no action masks: wrap it in a function that does")

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        return {"sample": self._sample}

    def _predict(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        if self._normaliser is not None:
            observations = self._normaliser.normalize_obs(observations)
        deterministic = not self._sample
        return self._policy.predict(observations, deterministic=deterministic, action_masks=masks)[
            0
        ]
