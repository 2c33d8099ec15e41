"""The policy that scores each legal move by where it leads, and the choice between policies."""

import itertools
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from town_envs.agents.move_features import feature_width, move_features
from town_envs.api.spaces import Discrete, vector_space
from town_envs.core.game import Ruleset
from town_training.configs.settings import PolicySettings

Policy = MaskableActorCriticPolicy
Design = PolicySettings | type[Policy]  # one of ours, or a user's own class

_UNLISTED, _MASKED = -1e4, -1e8
# Moves differ far less from each other than positions do.
_DIFFERENCE_GAIN = 3.0
# A solo game's returns are counts of tiles, not numbers between -1 and 1.
_SOLO_VALUE_SCALE = 6.0


class MoveScorer(nn.Module):
    """One small network for all moves. It gives each a logit, and the value of making it."""

    def __init__(self, width: int, layers: list[int]) -> None:
        super().__init__()
        self.position = nn.Linear(width, layers[0])
        self.difference = nn.Linear(width, layers[0], bias=False)
        self.hidden = nn.ModuleList(nn.Linear(*sizes) for sizes in itertools.pairwise(layers))
        self.heads = nn.Linear(layers[-1], 2)
        with torch.no_grad():
            self.heads.weight *= 0.1

    def forward(self, owners: Tensor, differences: Tensor, means: Tensor) -> Tensor:
        shared = self.position(means).index_select(0, owners)
        units = shared.addmm_(differences, self.difference.weight.T, alpha=_DIFFERENCE_GAIN).relu_()
        for layer in self.hidden:
            units = layer(units).relu_()
        scores: Tensor = self.heads(units)
        return scores


class MovePolicy(Policy):
    """Sees only observations and masks; the game's own compiled rules say where each move leads.

    A position's value is the mean of its moves' values, weighted by their probabilities.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        ruleset: Ruleset,
        **settings: Any,
    ) -> None:
        self.ruleset = ruleset
        super().__init__(observation_space, action_space, lr_schedule, **settings)

    def _build(self, lr_schedule: Schedule) -> None:
        layers = self.net_arch if isinstance(self.net_arch, list) else self.net_arch["pi"]
        self.scorer = MoveScorer(feature_width(self.ruleset.game), layers)
        settings: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"ruleset": self.ruleset}

    def judge(self, observations: Any, masks: Any = None) -> tuple[Tensor, Tensor]:
        """Log-probabilities `[n, actions]` and values `[n, 1]`."""
        moves = move_features(self.ruleset, observations.detach().cpu().numpy())
        owners, actions, *features = (torch.as_tensor(part, device=self.device) for part in moves)
        move_logits, move_values = self.scorer(owners, *features).unbind(1)
        count, width = len(observations), self.ruleset.action_count
        places = owners * width + actions
        logits = move_logits.new_full((count * width,), _UNLISTED)
        logits = logits.index_copy_(0, places, move_logits).view(count, width)
        if masks is not None:
            allowed = torch.as_tensor(masks, device=self.device).reshape(count, width) != 0
            logits = logits.where(allowed, _MASKED)
        log_probabilities = logits.log_softmax(1)
        weights = log_probabilities.detach().view(-1).index_select(0, places).exp()
        values = move_values.new_zeros(count).index_add_(0, owners, weights * move_values)
        scale = _SOLO_VALUE_SCALE if self.ruleset.num_players == 1 else 1
        return log_probabilities, scale * values[:, None]

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probabilities, values = self.judge(obs, action_masks)
        if deterministic:
            actions = log_probabilities.argmax(1)
        else:
            chances = torch.rand(len(obs), device=self.device)
            actions = sampled(log_probabilities, chances)
        return actions, values, log_probabilities.gather(1, actions[:, None])[:, 0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probabilities, values = self.judge(obs, action_masks)
        entropy = -(_probabilities(log_probabilities) * log_probabilities).sum(1)
        return values, log_probabilities.gather(1, actions[:, None])[:, 0], entropy

    def get_distribution(
        self, obs: Any, action_masks: np.ndarray | None = None
    ) -> MaskableDistribution:
        distribution = self.action_dist.proba_distribution(self.judge(obs, action_masks)[0])
        distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, obs: Any) -> Tensor:
        return self.judge(obs)[1]


def _probabilities(log_probabilities: Tensor) -> Tensor:
    # Far quicker than exp(), which takes a slow path for the masked moves' huge negatives.
    return log_probabilities.softmax(1)


def sampled(log_probabilities: Tensor, chances: Tensor) -> Tensor:
    """The actions that uniform numbers in [0, 1) stand for. Rounding never picks a masked one."""
    totals = _probabilities(log_probabilities).cumsum(1)
    targets = (1 - chances[:, None]).clamp_min(1e-7) * totals[:, -1:]
    return torch.searchsorted(totals, targets)[:, 0]


def judge(policy: Policy, observations: np.ndarray, masks: np.ndarray) -> tuple[Tensor, Tensor]:
    """Any policy's log-probabilities `[n, actions]` and values `[n]`, on the CPU."""
    with torch.no_grad():
        seen = torch.as_tensor(observations, device=policy.device)
        if isinstance(policy, MovePolicy):
            log_probabilities, values = policy.judge(seen, masks)
        else:
            distribution: Any = policy.get_distribution(seen, masks)
            log_probabilities, values = (
                distribution.distribution.logits,
                policy.predict_values(seen),
            )
    return log_probabilities.cpu(), values.cpu().flatten()


def policy_recipe(design: Design, ruleset: Ruleset) -> tuple[type[Policy], dict[str, Any]]:
    """The `policy` and `policy_kwargs` of a `MaskablePPO`."""
    arguments: dict[str, Any] = {}
    if isinstance(design, PolicySettings):
        chosen = MovePolicy if design.kind == "moves" else Policy
        arguments["net_arch"] = list(design.net_arch)
    elif isinstance(design, type) and issubclass(design, Policy):
        chosen = design
    else:
        raise ValueError(f"policy must be a subclass of {Policy.__name__}, not {design!r}")
    if issubclass(chosen, MovePolicy):
        feature_width(ruleset.game)
        arguments["ruleset"] = ruleset
    return chosen, arguments


def new_policy(design: Design, ruleset: Ruleset) -> Policy:
    """A policy to load weights into. Making it leaves torch's random stream as it was."""
    chosen, arguments = policy_recipe(design, ruleset)
    spaces = vector_space(ruleset.layout), Discrete(ruleset.action_count)
    with torch.random.fork_rng(devices=[]):
        policy = chosen(*spaces, lambda _: 0.0, **arguments)
    policy.set_training_mode(False)
    return policy
