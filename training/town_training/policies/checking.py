"""Testing a policy before training, to report faults that would otherwise show only later."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from town_envs.checks import InputError
from town_envs.core.states import States
from town_envs.system.global_rng import seeded_globals
from town_training.policies.kinds import PolicySpec, optimizer_name
from town_training.policies.module_policy import ModulePolicy
from town_training.policies.outputs import Policy, policy_and_value
from town_training.policies.state_dicts import load_weights, optimizer_arrays, weights_of


def has_finite_weights(network: nn.Module, spec: PolicySpec) -> bool:
    """Check for NaN and infinite weights. A user's network may hold -inf, for use as a mask."""
    return all(
        (weights.isfinite() if spec.is_compiled else ~weights.isnan()).all()
        for weights in network.parameters()
    )


def dry_run(spec: PolicySpec, *, is_new: bool, calls_critic: bool) -> None:
    """Take one training step with a new policy, and check that the result can be saved.

    A resumed run, for which `is_new` is false, gets fewer checks.
    """
    policy = spec.policy()
    if spec.optimizer == "soap" and optimizer_name(policy.optimizer) != "soap":
        raise InputError(
            f"{type(policy).__name__} has its own optimizer: leave out soap in the config"
        )
    observations, masks, hidden_features = _positions(policy, spec)
    with seeded_globals(0):
        policy.set_training_mode(True)
        if isinstance(policy, ModulePolicy):
            outputs: Any = policy.try_every_method(observations, hidden_features, masks)
        else:
            outputs = policy.evaluate_actions(observations, masks.int().argmax(1), masks.float())
        total = torch.stack([each.sum() for each in outputs if each is not None]).sum()
        if not total.isfinite():
            raise InputError(f"the policy {spec.policy_settings.kind} gives NaN or infinity")
        total.backward()
        if is_new and isinstance(policy, ModulePolicy):
            if calls_critic:
                _check_critic_is_used(policy)
            _check_learns_from_one_row(policy, observations[:1], masks[:1])
        policy.optimizer.step()
    optimizer_arrays(policy.optimizer)
    spec.policy(weights_of(policy))
    if is_new:
        with torch.no_grad(), seeded_globals(0):
            # A layer of zeros would hide any difference in the layers before it.
            for weights in policy.parameters():
                if weights.requires_grad and not weights.any():
                    weights.normal_(std=0.1)
        check_reloads(policy, spec)


def check_reloads(policy: Policy, spec: PolicySpec) -> None:
    """Raise unless a new instance with the policy's weights gives the policy's outputs."""
    name = policy.module_class.__name__ if isinstance(policy, ModulePolicy) else "the policy"
    with seeded_globals(2**31 + 1):  # This seed differs from the seed of any network under test.
        reloaded = spec.new_policy().to(policy.device)
    try:
        load_weights(reloaded, weights_of(policy))
    except RuntimeError as error:
        settings = spec.policy_settings
        raise InputError(
            f"the weights of {name} could not be loaded again, into a new {settings.kind} with the "
            f"kwargs {settings.kwargs}: {str(error).splitlines()[-1].strip()[:300]}"
        ) from None
    if spec.is_compiled and spec.ruleset.hides_rules:  # `moves` cannot read such observations.
        return
    pairs = zip(_outputs(policy, spec), _outputs(reloaded, spec), strict=True)
    if not all(torch.allclose(*pair, rtol=1e-3, atol=1e-4) for pair in pairs):
        raise InputError(
            f"{name} gives other outputs after it is saved and loaded, so a checkpoint would not "
            f"play as it was trained. {_cause(policy, reloaded)}"
        )


def _cause(policy: nn.Module, reloaded: nn.Module) -> str:
    for (path, module), other in zip(policy.named_modules(), reloaded.modules(), strict=False):
        for key, value in vars(module).items():
            is_array = isinstance(value, Tensor | np.ndarray)
            if is_array and repr(value) != repr(getattr(other, key, None)):
                attribute = f"{path}.{key}".removeprefix("net.").removeprefix(".")
                return f"{attribute} is not in its state_dict: keep it with register_buffer"
    return (
        "Something that it uses is not in its state_dict: keep tensors with register_buffer, and "
        "layers in an nn.ModuleList, and give its constructor's arguments as kwargs"
    )


def _check_critic_is_used(policy: ModulePolicy) -> None:
    """Raise if a layer called `critic` got no gradient. Call this after a full backward pass."""
    layer = getattr(policy.net, "critic", None)
    weights = list(layer.parameters()) if isinstance(layer, nn.Module) else []
    learnt = [each for each in weights if each.requires_grad]
    if learnt and all(each.grad is None for each in learnt):
        raise InputError(
            f"{policy.module_class.__name__} has a layer called critic, which nothing uses. For a "
            "critic that sees the full state, give the layer another name, and call it in a "
            "method: def critic(self, states)"
        )


def _check_learns_from_one_row(policy: ModulePolicy, observations: Tensor, masks: Tensor) -> None:
    """Raise if a recurrent module cannot train on a batch with a single row.

    In backpropagation through time, the last time step may have only the longest sequence left.
    """
    layers = policy.modules() if policy.is_recurrent else []
    if any(isinstance(layer, nn.modules.batchnorm._BatchNorm) for layer in layers):
        try:
            policy.outputs(observations, masks, policy.initial_hidden(1))
        except ValueError as error:
            raise InputError(
                f"{policy.module_class.__name__} has both a memory and BatchNorm. A network with a "
                "memory learns one time step at a time, sometimes from a single row, and BatchNorm "
                "needs several rows: use LayerNorm"
            ) from error


def _positions(policy: Policy, spec: PolicySpec) -> list[Tensor]:
    """Return the observations, action masks and hidden features of three new games."""
    states, rows = States(spec.ruleset, 3), np.arange(3)
    states.deal(rows, rows.astype(np.uint64))
    observations, masks = states.observe(rows)
    columns = observations, masks.view(np.bool_), states.reveal(rows)[:, observations.shape[1] :]
    return [torch.as_tensor(column, device=policy.device) for column in columns]


def _outputs(policy: Policy, spec: PolicySpec) -> list[Tensor]:
    observations, masks, _ = _positions(policy, spec)
    with torch.no_grad(), seeded_globals(0), keeping_modes(policy):
        policy.eval()
        if not isinstance(policy, ModulePolicy):
            return list(policy_and_value(policy, observations, masks))
        first = policy.outputs(observations, masks, policy.initial_hidden(len(masks)))
        later = policy.outputs(observations, masks, first[2]) if policy.is_recurrent else ()
        return [each for each in (*first, *later) if each is not None]


@contextlib.contextmanager
def keeping_modes(network: nn.Module) -> Iterator[None]:
    """On leaving the block, restore each layer's training mode or evaluation mode."""
    modes = [(module, module.training) for module in network.modules()]
    try:
        yield
    finally:
        for module, mode in modes:
            module.training = mode
