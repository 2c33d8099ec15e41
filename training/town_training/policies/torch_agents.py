"""Policies that only torch can run, as agents."""

from typing import Any

import numpy as np
import torch

from town_envs.agents.array_networks import ArrayNetworkAgent, RecurrentAgent
from town_envs.core.game import Ruleset
from town_envs.network.checkpoints import TrainedOn
from town_envs.network.policy_settings import MOVES
from town_envs.network.trained import check_can_play
from town_training.policies.assessing import Policy, opinion
from town_training.policies.module_policy import ModulePolicy
from town_training.policies.move_policy import MovePolicy


def torch_agent(
    name: str, policy: Policy, origin: TrainedOn, checksum: str, **settings: Any
) -> "PolicyAgent":
    is_recurrent = isinstance(policy, ModulePolicy) and policy.is_recurrent
    agent = (_RecurrentPolicyAgent if is_recurrent else PolicyAgent)(
        name, origin, checksum, **settings
    )
    agent.policy = policy
    return agent


class PolicyAgent(ArrayNetworkAgent):
    policy: Any
    origin: TrainedOn

    def check(self, ruleset: Ruleset) -> None:
        kind = MOVES if isinstance(self.policy, MovePolicy) else None
        check_can_play(self.name, kind, self.origin, ruleset)

    def forward(self, ruleset: Ruleset, observations: np.ndarray, masks: np.ndarray) -> Any:
        if isinstance(self.policy, MovePolicy):
            self.policy.ruleset = ruleset
        else:
            observations = observations[:, : self.origin.observation_size]
        with torch.no_grad():
            log_probs, values = opinion(self.policy, observations, masks)
        return log_probs.cpu().numpy(), values[:, 0].cpu().numpy()


class _RecurrentPolicyAgent(RecurrentAgent, PolicyAgent):
    def first_hidden(self, count: int) -> np.ndarray:
        return np.asarray(self.policy.initial_hidden(count).detach().cpu().numpy().copy())

    def recur(self, observations: np.ndarray, masks: np.ndarray, hidden: np.ndarray) -> Any:
        given = (
            torch.as_tensor(each, device=self.policy.device)
            for each in (observations, masks, hidden)
        )
        with torch.no_grad():
            return [each.cpu().numpy() for each in self.policy.outputs(*given)]
