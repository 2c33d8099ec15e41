"""Policies whose every answer follows from their log-probabilities and values."""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy as Policy
from torch import Tensor

MASKED = -1e8
_OUTPUT_METHODS = "forward", "evaluate_actions", "get_distribution", "_get_action_dist_from_latent"


class LogitsPolicy(Policy):
    def logits_and_values(self, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
        """Logits `[n, actions]`, masked or not, and values `[n, heads]`, the mover's first."""
        raise NotImplementedError

    def policy_and_value(self, observations: Any, masks: Any = None) -> tuple[Tensor, Tensor]:
        """Log-probabilities `[n, actions]`, and values `[n, heads]`, the mover's first."""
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
    """Whether `policy_and_value` tells all, since the policy's class keeps the usual answers."""
    base = LogitsPolicy if isinstance(policy, LogitsPolicy) else Policy
    return all(getattr(type(policy), name) is getattr(base, name) for name in _OUTPUT_METHODS)


def unnarrowed(policy: type) -> type:
    """The class itself, or if it is a subclass that cuts the observation short, its base."""
    base: type = vars(policy).get("narrows", policy)
    return base


def masked_log_softmax(logits: Tensor, masks: Any) -> Tensor:
    if masks is not None:
        legal = torch.as_tensor(masks, device=logits.device).reshape(logits.shape).bool()
        logits = logits.where(legal, MASKED)
    return logits.log_softmax(1)


def policy_and_value(policy: Policy, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
    """Any policy's log-probabilities `[n, actions]` and values `[n, heads]`, the mover's first."""
    logits, values = logits_and_values(policy, observations, masks)
    return masked_log_softmax(logits, masks), values


def logits_and_values(policy: Policy, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
    """The same with the logits as the network gives them, so that they can serve as Q-values."""
    seen = torch.as_tensor(observations, device=policy.device)
    if isinstance(policy, LogitsPolicy):
        return policy.logits_and_values(seen, masks)
    if not is_plain(policy):
        distribution: Any = policy.get_distribution(seen, masks)
        return distribution.distribution.logits, policy.predict_values(seen)
    # Stable-Baselines3's distribution objects take as long as a small network does.
    features: Any = policy.extract_features(seen)
    if policy.share_features_extractor:
        actor, critic = policy.mlp_extractor(features)
    else:
        actor = policy.mlp_extractor.forward_actor(features[0])
        critic = policy.mlp_extractor.forward_critic(features[1])
    return policy.action_net(actor), policy.value_net(critic)


def value_errors(heads: Tensor, targets: Tensor, seats: Tensor) -> Tensor:
    """`[n, heads]`: each seat's squared error, from the mover's on. It is 0 for an absent seat.

    An opponent's head adds to an equal share of what the mover loses. `seats` is `[n, 1]`.
    """
    places = torch.arange(heads.shape[1], device=heads.device)
    values = heads - (places > 0) * heads[:, :1].detach() / (seats - 1).clamp(min=1)
    return ((values - targets[:, : len(places)]) * (places < seats)).square()


def log_prob_of(log_probs: Tensor, actions: Tensor) -> Tensor:
    return log_probs.gather(1, actions[:, None])[:, 0]


def entropy_of(log_probs: Tensor) -> Tensor:
    # softmax is far quicker than exp, which takes a slow path for masked moves' huge negatives.
    return -(log_probs.softmax(1) * log_probs).sum(1)


def sampled(log_probs: Tensor, uniforms: Tensor | None = None) -> Tensor:
    """The actions that uniform numbers in [0, 1) stand for. Rounding never picks a masked one."""
    uniforms = torch.rand(len(log_probs), device=log_probs.device) if uniforms is None else uniforms
    totals = log_probs.softmax(1).cumsum(1)
    targets = (1 - uniforms[:, None]).clamp_min(1e-7) * totals[:, -1:]
    return torch.searchsorted(totals, targets)[:, 0].clamp_max(totals.shape[1] - 1)
