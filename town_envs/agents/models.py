"""A live Stable-Baselines3 model as an agent, known by its methods so that torch is not needed."""

import importlib
from typing import Any

import numpy as np

from town_envs.agents.base import BatchedAgent
from town_envs.agents.user_players import FunctionPlayer
from town_envs.api.inspecting import ruleset_if_ours
from town_envs.checks import InputError
from town_envs.core.game import Ruleset


def is_model(player: object) -> bool:
    return hasattr(player, "predict") and hasattr(getattr(player, "policy", None), "action_space")


def model_agent(model: Any, *, sample: bool) -> BatchedAgent:
    """A policy of ours plays in compiled code, with its weights as they are now."""
    normaliser = model.get_vec_normalize_env()
    if any(weights.isnan().any() for weights in model.policy.parameters()):
        raise InputError("the model's weights are not all finite")
    if hasattr(model.policy, "as_agent") and not getattr(normaliser, "norm_obs", False):
        agent: BatchedAgent = model.policy.as_agent("model", sample=sample)
        return agent
    if hasattr(model.policy, "module_class") and not getattr(normaliser, "norm_obs", False):
        agent = importlib.import_module("town_training.policies.kinds").live_agent(
            model.policy, sample
        )
        return agent
    return _ModelPlayer(model.policy, normaliser, sample, ruleset_if_ours(model.env))


class _ModelPlayer(FunctionPlayer):
    def __init__(self, policy: Any, normaliser: Any, sample: bool, ruleset: Ruleset | None) -> None:
        super().__init__(self._predict)
        self.name, self._policy, self._normaliser = "model", policy, normaliser
        self._sample, self._ruleset = sample, ruleset

    @property
    def trained_on(self) -> Ruleset | None:
        return self._ruleset

    def check(self, ruleset: Ruleset) -> None:
        from town_envs.network.checkpoints import TrainedOn
        from town_envs.network.trained import check_can_play, fits

        policy = self._policy
        takes = *(policy.observation_space.shape or ()), getattr(policy.action_space, "n", None)
        if not fits(takes, ruleset):
            raise InputError(
                f"the model takes {policy.observation_space} and {policy.action_space}, but "
                f"{ruleset.game.id} has {ruleset.layout.size} numbers and "
                f"{ruleset.action_count} actions"
            )
        if "action_masks" not in policy.predict.__code__.co_varnames:
            raise InputError("the model takes no action masks: wrap it in a function that does")
        if own := self._ruleset:
            check_can_play(
                self.name,
                None,
                TrainedOn(own, policy.observation_space.shape[0], (own.num_players,)),
                ruleset,
            )

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        return {"sample": self._sample}

    def _predict(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        seen = observations[:, : self._policy.observation_space.shape[0]]
        if self._normaliser is not None:
            seen = self._normaliser.normalize_obs(seen)
        return self._policy.predict(seen, deterministic=not self._sample, action_masks=masks)[0]
