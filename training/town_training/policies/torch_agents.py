"""Making agents from policies that need torch, and from Stable-Baselines3 models in memory."""

import copy
import dataclasses
import functools
from typing import Any

import numpy as np
import torch

from town_envs.agents import BatchedAgent
from town_envs.agents.evaluators import ArrayEvaluator
from town_envs.agents.networks import NetworkAgent
from town_envs.agents.user_agents import FunctionAgent
from town_envs.api.inspecting import ruleset_if_ours
from town_envs.checks import InputError
from town_envs.core.game import Ruleset
from town_envs.network.checkpoints import TrainedOn, sha256
from town_envs.network.layers import Arrays
from town_envs.network.policy_settings import MOVES
from town_envs.system.signatures import signature_of
from town_training.policies.module_policy import ModulePolicy
from town_training.policies.move_policy import MovePolicy
from town_training.policies.outputs import Policy, policy_and_value, unnarrowed
from town_training.policies.state_dicts import weights_of


@dataclasses.dataclass(frozen=True)
class TorchForward:
    """Calls a policy as the `forward` of an `ArrayEvaluator`. `normaliser` is a `VecNormalize`."""

    policy: Any
    normaliser: Any = None

    @torch.no_grad()
    def __call__(
        self, ruleset: Ruleset, observations: np.ndarray, masks: np.ndarray, *hidden: np.ndarray
    ) -> list[np.ndarray]:
        policy = self.policy
        if policy.training:  # The model may have been trained further since its last move.
            policy.set_training_mode(False)
        if isinstance(policy, MovePolicy):
            policy.ruleset = ruleset
        if self.normaliser is not None:
            observations = self.normaliser.normalize_obs(observations)
        if hidden:
            arrays = observations, masks, *hidden
            outputs = policy.outputs(*(torch.as_tensor(each).to(policy.device) for each in arrays))
        else:
            log_probs, values = policy_and_value(policy, observations, masks)
            outputs = log_probs, values[:, 0]
        return [each.cpu().numpy() for each in outputs]

    @property
    def live_checksum(self) -> str:
        return weights_checksum(weights_of(self.policy))

    def initial_hidden(self, count: int) -> np.ndarray:
        return np.asarray(self.policy.initial_hidden(count).detach().cpu().numpy().copy())


def torch_agent(
    name: str, policy: Policy, origin: TrainedOn, checksum: str, **settings: Any
) -> NetworkAgent:
    """Make an agent from a policy. `settings` may have `NetworkAgent`'s `sample` and `seed`."""
    return NetworkAgent(_evaluator(name, TorchForward(policy), origin, checksum), **settings)


def weights_checksum(weights: Arrays) -> str:
    return sha256(b"".join(weights[key].tobytes() for key in sorted(weights)))


def model_agent(model: Any, *, sample: bool) -> BatchedAgent:
    """Make an agent from a Stable-Baselines3 model. `town_envs` finds this through an entry point.

    The agent gets a copy of the current weights if the policy is a `MovePolicy` or a `ModulePolicy`
    and the model does not normalise its observations. In all other cases the agent shares the
    model's weights, so further training changes the agent.
    """
    policy, normaliser = model.policy, model.get_vec_normalize_env()
    normaliser = normaliser if normaliser is not None and normaliser.norm_obs else None
    if any(weights.isnan().any() for weights in policy.parameters()):
        raise InputError("the model's weights are not all finite")
    if "action_masks" not in signature_of(policy.predict).parameters:
        raise InputError("the model takes no action masks: wrap it in a function that does")
    if isinstance(policy, MovePolicy) and normaliser is None:
        return policy.as_agent("model", sample=sample)
    if isinstance(policy, ModulePolicy) and normaliser is None:
        frozen, origin = copy.deepcopy(policy), TrainedOn.all_of(policy.ruleset)
        checksum = TorchForward(policy).live_checksum
        return torch_agent("model", frozen, origin, checksum, sample=sample)
    if not isinstance(policy, ModulePolicy) and _has_its_own_predict(policy):
        agent = FunctionAgent(functools.partial(_predict, policy, normaliser, sample))
        agent.name = "model"
        return agent
    shape, num_actions = policy.observation_space.shape, getattr(policy.action_space, "n", None)
    if len(shape or ()) != 1 or num_actions is None:
        raise InputError(
            f"the model takes {policy.observation_space} and {policy.action_space}, but these "
            "games have a vector observation and Discrete actions: wrap it in a function"
        )
    ruleset = ruleset_if_ours(model.env)
    evaluator = _evaluator(
        "model",
        TorchForward(policy, normaliser),
        TrainedOn(ruleset, shape[0], (ruleset.num_players,)) if ruleset else None,
        shape=(shape[0], int(num_actions)),
    )
    if unnarrowed(type(policy)) is Policy:
        # This model's checkpoint would play in compiled code, which has no tolerance for near ties.
        # Break ties in the same way here.
        evaluator.tie = 0.0
    return NetworkAgent(evaluator, sample=sample)


def _evaluator(
    name: str, forward: TorchForward, origin: TrainedOn | None, checksum: str = "", **more: Any
) -> ArrayEvaluator:
    policy = forward.policy
    if isinstance(policy, ModulePolicy) and policy.is_recurrent:
        more["new_hidden"] = forward.initial_hidden
    kind = MOVES if isinstance(policy, MovePolicy) else None
    return ArrayEvaluator(name, forward, origin, checksum, kind=kind, **more)


def _has_its_own_predict(policy: Any) -> bool:
    """Return whether the policy overrides `predict`, so its moves may ignore its logits."""
    kind = type(policy)
    return kind.predict is not Policy.predict or kind._predict is not Policy._predict


def _predict(
    policy: Any, normaliser: Any, sample: bool, observations: np.ndarray, masks: np.ndarray
) -> Any:
    seen = observations[:, : policy.observation_space.shape[0]]
    seen = seen if normaliser is None else normaliser.normalize_obs(seen)
    return policy.predict(seen, deterministic=not sample, action_masks=masks)[0]
