"""The `moves` network in torch. `town_envs/network/scorer.py` describes the architecture."""

import itertools
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from town_envs.agents.evaluators import CompiledEvaluator
from town_envs.agents.networks import NetworkAgent
from town_envs.api.spaces import vector_space
from town_envs.checks import InputError
from town_envs.core.game import Ruleset
from town_envs.games import find_game
from town_envs.network.checkpoints import TrainedOn
from town_envs.network.features import describe_views, features_of, restored
from town_envs.network.policy_settings import PolicySettings
from town_envs.network.running import UNLISTED
from town_envs.network.scorer import LOGIT, SOLO_VALUE_SCALE, VALUE, head_count
from town_envs.network.trained import TrainedNetwork
from town_training.policies.outputs import LogitsPolicy, masked_log_softmax
from town_training.policies.state_dicts import weights_of


class MoveScorer(nn.Module):
    """The network that gives each move a logit and values, from the move's features."""

    def __init__(self, width: int, layers: list[int], heads: int) -> None:
        super().__init__()
        self.position = nn.Linear(width, layers[0])
        self.difference = nn.Linear(width, layers[0], bias=False)
        self.hidden = nn.ModuleList(nn.Linear(*sizes) for sizes in itertools.pairwise(layers))
        self.heads = nn.Linear(layers[-1], heads)
        with torch.no_grad():
            self.heads.weight *= 0.1
            self.heads.bias[VALUE + 1 :] = 0

    def forward(self, owners: Tensor, differences: Tensor, means: Tensor) -> Tensor:
        shared = self.position(means).index_select(0, owners)
        units = shared.addmm_(differences, self.difference.weight.T).relu_()
        for layer in self.hidden:
            units = layer(units).relu_()
        scores: Tensor = self.heads(units)
        return scores


class MovePolicy(LogitsPolicy):
    """The default policy, `moves`, as a Stable-Baselines3 policy.

    The policy rebuilds the visible position from an observation, and tries the legal moves with the
    game's compiled rules. Each resulting position is described by a vector of features, from which
    a small network computes a logit and a value for the move. The value of the current position is
    the mean of the moves' values, weighted by the moves' probabilities.

    `new_model` and `load_model` create this policy, and you find it in `model.policy`. The policy
    raises `ValueError` if it gets normalised observations, or an action mask that allows a move
    that is illegal under the policy's game options.

    Args:
        observation_space: The environment's observation space.
        action_space: The environment's action space.
        lr_schedule: A function from the remaining fraction of training to the learning rate.
        ruleset: The game that the policy plays, as `{"game": game_id, "options": {...}}`.
        features: The version of the move features.
        rival_values: Whether the network also predicts the values of the other seats.
        **settings: Further arguments for `MaskableActorCriticPolicy`, such as `net_arch`, which
            lists the widths of the hidden layers.
    """

    __module__ = "town_training"  # Saved models refer to the class by this module.

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        ruleset: dict[str, Any] | Ruleset,
        features: int = 0,
        rival_values: bool = False,
        **settings: Any,
    ) -> None:
        # A zip from an older release may pass a `Ruleset`, or a shorter observation space.
        if isinstance(ruleset, dict):
            ruleset = find_game(ruleset["game"]).ruleset(**ruleset["options"])
        self.ruleset, self.features, self.rival_values = ruleset, features, rival_values
        if observation_space.shape != (ruleset.layout.size,):
            observation_space = vector_space(ruleset.layout)
        super().__init__(observation_space, action_space, lr_schedule, **settings)

    def _build(self, lr_schedule: Schedule) -> None:
        width = features_of(self.ruleset.game, self.features).LAYOUT.size
        self.scorer = MoveScorer(
            width, self.policy_settings.net_arch, head_count(self.rival_values)
        )
        settings: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {"features": self.features, "rival_values": self.rival_values}
        return (
            super()._get_constructor_parameters() | own | {"ruleset": plain_ruleset(self.ruleset)}
        )

    @property
    def policy_settings(self) -> PolicySettings:
        """The `policy` section of a config that describes this network."""
        layers = self.net_arch if isinstance(self.net_arch, list) else self.net_arch["pi"]
        return PolicySettings(
            net_arch=layers, features=self.features, rival_values=self.rival_values
        )

    def compiled(self) -> TrainedNetwork:
        """Return a copy of the current weights, in the form that compiled code runs."""
        return TrainedNetwork.of(
            weights_of(self), self.policy_settings, TrainedOn.all_of(self.ruleset)
        )

    def as_agent(self, name: str, *, sample: bool = False) -> NetworkAgent:
        """Return an agent that plays with a copy of the current weights, without torch."""
        return NetworkAgent(CompiledEvaluator(name, self.compiled()), sample=sample)

    def logits_and_values(self, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
        """Return each move's logit, and the probability-weighted mean of the moves' values."""
        seen, ruleset = observations.detach().cpu().numpy(), self.ruleset
        views, counts = restored(ruleset, seen)
        count, width = len(seen), ruleset.action_count
        if masks is not None:
            masks = torch.as_tensor(masks, device=self.device).reshape(count, width) != 0
        self._require_our_rules(seen, views, masks)
        moves = describe_views(ruleset.game, self.features, views, counts)
        owners, actions, *features = (torch.as_tensor(part, device=self.device) for part in moves)
        heads, places = self.scorer(owners, *features), owners * width + actions
        logits = heads.new_full((count * width,), UNLISTED)
        logits = logits.index_copy_(0, places, heads[:, LOGIT]).view(count, width)
        log_probs = masked_log_softmax(logits.detach(), masks)
        weights = log_probs.view(-1).index_select(0, places).exp()
        values = heads.new_zeros(count, heads.shape[1] - VALUE)
        values.index_add_(0, owners, weights[:, None] * heads[:, VALUE:])
        return logits, (SOLO_VALUE_SCALE if ruleset.game.is_solo else 1) * values

    def _require_our_rules(self, seen: np.ndarray, views: np.ndarray, masks: Tensor | None) -> None:
        if seen.dtype != np.uint8 and not 0 <= seen.min(initial=0) <= seen.max(initial=0) <= 1:
            raise InputError(
                "the moves policy reads observations as the game gives them, from 0 to 1, but "
                "these observations are outside that range: leave out NormalizeObservation, "
                "VecNormalize and the like"
            )
        if masks is None:
            return
        words = np.ascontiguousarray(views["moves"], "<i8").view(np.uint8)
        legal = np.unpackbits(words, axis=1, count=masks.shape[1], bitorder="little")
        allowed = masks.cpu().numpy()
        # Stable-Baselines3 passes a mask that allows everything when it has no mask.
        if ((allowed > legal).any(axis=1) & ~allowed.all(axis=1)).any():
            raise InputError(
                "the action mask allows a move that is illegal under the options that this model "
                f"was loaded for, {self.ruleset.option_values()}: if the game has other options, "
                "pass its environment to load_model"
            )


def plain_ruleset(ruleset: Ruleset) -> dict[str, Any]:
    """Describe a ruleset in plain values, which a saved model can hold without pickling a class."""
    return {"game": ruleset.game.id, "options": ruleset.option_values()}
