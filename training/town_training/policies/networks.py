"""Converting between Stable-Baselines3 policies and the plain modules that algorithms use."""

from typing import Any

from torch import Tensor, nn

from town_envs.agents import BatchedAgent
from town_training.policies.kinds import PolicySpec
from town_training.policies.module_policy import ModulePolicy
from town_training.policies.outputs import Policy, logits_and_values
from town_training.policies.state_dicts import weights_of
from town_training.policies.torch_agents import torch_agent


class PolicyNetwork(nn.Module):
    """A Stable-Baselines3 policy, wrapped so that `forward` returns logits and values."""

    def __init__(self, policy: Any) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, observations: Tensor, action_masks: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = logits_and_values(self.policy, observations, action_masks)
        return logits, values[:, 0]


def as_network(policy: Policy) -> nn.Module:
    network: nn.Module = policy.net if isinstance(policy, ModulePolicy) else PolicyNetwork(policy)
    return network


def policy_of(network: nn.Module, spec: PolicySpec) -> Policy:
    """Return a Stable-Baselines3 policy that shares its weights with the network."""
    network = getattr(network, "_orig_mod", network)  # torch.compile wraps a module.
    if isinstance(network, PolicyNetwork):
        policy: Policy = network.policy
        return policy
    return ModulePolicy.around(network, spec.as_trained())


def agent_of(network: nn.Module, spec: PolicySpec, *, sample: bool) -> BatchedAgent:
    """Make an agent from a network. A plain module is switched to evaluation mode."""
    policy = policy_of(network, spec)
    if isinstance(policy, ModulePolicy):
        return torch_agent("network", policy.eval(), spec.trained_on, "", sample=sample)
    return spec.agent("network", weights_of(policy), sample=sample)
