"""Getting logits, log-probabilities and values from any policy."""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy as Policy
from torch import Tensor

MASKED = -1e8
_OUTPUT_METHODS = "forward", "evaluate_actions", "get_distribution", "_get_action_dist_from_latent"


class LogitsPolicy(Policy):
    """A policy that derives all of Stable-Baselines3's outputs from `logits_and_values`."""

    def logits_and_values(self, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
        """Return logits `[n, actions]`, which may be unmasked, and values `[n, heads]`.

        The first value head is for the current player.
        """
        raise NotImplementedError

    def policy_and_value(self, observations: Any, masks: Any = None) -> tuple[Tensor, Tensor]:
        """Return masked log-probabilities `[n, actions]` and values `[n, heads]`."""
        logits, values = self.logits_and_values(observations, masks)
        return masked_log_softmax(logits, masks), values

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self.policy_and_value(obs, action_masks)
        actions = log_probs.argmax(1) if deterministic else sampled(log_probs)
        return actions, values[:, :1], log_prob_of(log_probs, actions)

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self.policy_and_value(obs, action_masks)
        return values[:, :1], log_prob_of(log_probs, actions), entropy_of(log_probs)

    def get_distribution(
        self, obs: Any, action_masks: np.ndarray | None = None
    ) -> MaskableDistribution:
        distribution = self.action_dist.proba_distribution(
            self.policy_and_value(obs, action_masks)[0]
        )
        distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, obs: Any) -> Tensor:
        return self.policy_and_value(obs)[1][:, :1]


def is_plain(policy: Policy) -> bool:
    """Return whether the policy's class overrides none of the methods that compute its outputs.

    If so, `policy_and_value` gives the same results as those methods.
    """
    base = LogitsPolicy if isinstance(policy, LogitsPolicy) else Policy
    return all(getattr(type(policy), name) is getattr(base, name) for name in _OUTPUT_METHODS)


def unnarrowed(policy: type) -> type:
    """Return the original class of a subclass that `_narrowed` made, or else the class itself."""
    base: type = vars(policy).get("narrows", policy)
    return base


def masked_log_softmax(logits: Tensor, masks: Any) -> Tensor:
    if masks is not None:
        legal = torch.as_tensor(masks, device=logits.device).reshape(logits.shape).bool()
        logits = logits.where(legal, MASKED)
    return logits.log_softmax(1)


def policy_and_value(policy: Policy, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
    """Return any policy's masked log-probabilities `[n, actions]` and values `[n, heads]`.

    The first value head is for the current player.
    """
    logits, values = logits_and_values(policy, observations, masks)
    return masked_log_softmax(logits, masks), values


def logits_and_values(policy: Policy, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
    """Return any policy's logits and values. The logits are not normalised, so may be Q-values."""
    seen = torch.as_tensor(observations, device=policy.device)
    if isinstance(policy, LogitsPolicy):
        return policy.logits_and_values(seen, masks)
    if not is_plain(policy):
        distribution: Any = policy.get_distribution(seen, masks)
        return distribution.distribution.logits, policy.predict_values(seen)
    # Skip Stable-Baselines3's distribution objects, which take as long to build as a small network
    # takes to run.
    features: Any = policy.extract_features(seen)
    if policy.share_features_extractor:
        actor, critic = policy.mlp_extractor(features)
    else:
        actor = policy.mlp_extractor.forward_actor(features[0])
        critic = policy.mlp_extractor.forward_critic(features[1])
    return policy.action_net(actor), policy.value_net(critic)


def value_errors(heads: Tensor, targets: Tensor, seats: Tensor) -> Tensor:
    """Return each seat's squared value error as `[n, heads]`, starting with the current player.

    `seats` is `[n, 1]`, and holds the number of players. The error is 0 for a seat that the game
    does not have. An opponent's predicted value is the output of that opponent's head, minus an
    equal share of the value of the current player.
    """
    places = torch.arange(heads.shape[1], device=heads.device)
    values = heads - (places > 0) * heads[:, :1].detach() / (seats - 1).clamp(min=1)
    return ((values - targets[:, : len(places)]) * (places < seats)).square()


def log_prob_of(log_probs: Tensor, actions: Tensor) -> Tensor:
    return log_probs.gather(1, actions[:, None])[:, 0]


def entropy_of(log_probs: Tensor) -> Tensor:
    # `softmax` is much faster than `exp`, which is slow for the very negative values of masked
    # moves.
    return -(log_probs.softmax(1) * log_probs).sum(1)


def sampled(log_probs: Tensor, uniforms: Tensor | None = None) -> Tensor:
    """Sample an action for each row, from uniform numbers in [0, 1).

    Rounding errors never select a masked action.
    """
    uniforms = torch.rand(len(log_probs), device=log_probs.device) if uniforms is None else uniforms
    totals = log_probs.softmax(1).cumsum(1)
    targets = (1 - uniforms[:, None]).clamp_min(1e-7) * totals[:, -1:]
    return torch.searchsorted(totals, targets)[:, 0].clamp_max(totals.shape[1] - 1)
